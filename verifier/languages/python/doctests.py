"""Moves doctests between two versions of a module, since they are tests that live in source."""

import ast
from collections.abc import Iterator

from verifier.languages.python.syntax import parse_python

_Owner = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef


def is_doctest(file: str, function: str) -> bool:
    """A doctest is named after its module: pkg/calc.py::pkg.calc.add."""
    module = file.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]
    return file.endswith(".py") and module in function.partition("::")[2].split(".")


def with_doctests_of(source: bytes, donor: bytes) -> bytes:
    """`source`, with the donor's docstring wherever either has examples."""
    ours, theirs = parse_python(source), parse_python(donor)
    if not (ours and theirs):
        return source
    wanted = {name: ast.get_docstring(owner, clean=False) or "" for name, owner in _owners(theirs)}
    lines = source.splitlines(keepends=True)
    for name, owner in sorted(_owners(ours), key=lambda found: -found[1].body[0].lineno):
        text = ast.get_docstring(owner, clean=False)
        if name not in wanted or wanted[name] == text or ">>>" not in f"{text}{wanted[name]}":
            continue
        first, literal = owner.body[0], ascii(wanted[name]).encode()
        start = min(node.lineno for node in [first, *getattr(first, "decorator_list", [])]) - 1
        indent = lines[start][: first.col_offset]
        if text is not None:
            end = first.end_lineno or first.lineno
            lines[start:end] = [indent + literal + lines[end - 1][first.end_col_offset :]]
        elif not indent.strip():
            lines.insert(start, indent + literal + b"\n")
    return b"".join(lines)


def _owners(owner: _Owner, name: str = "") -> Iterator[tuple[str, _Owner]]:
    if owner.body:
        yield name, owner
    for node in owner.body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            # A property's getter and setter share a name.
            decorated = [
                ast.unparse(d) for d in node.decorator_list if isinstance(d, ast.Attribute)
            ]
            yield from _owners(node, f"{name}.{node.name}{decorated}")
