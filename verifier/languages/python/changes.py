"""Compares two versions of a Python module statement by statement."""

import ast
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import zip_longest

from verifier.languages.python.syntax import parse_both
from verifier.patch.changed_code import ChangedCode
from verifier.patch.diff import FileDiff

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_BLOCKS = ("body", "orelse", "handlers", "finalbody", "cases")


@dataclass(frozen=True)
class _Statement:
    """A simple statement, or the header of a compound one."""

    node: ast.AST
    # The blocks that lead to it.
    place: str
    scope: tuple[str, ...]
    # The innermost function that holds it.
    function: tuple[str, ...] | None

    @cached_property
    def key(self) -> str:
        """The same for two statements that say the same thing in the same place."""
        header = [_dump(value) for value in self._header]
        return f"{self.scope}{self.place} {type(self.node).__name__} {header}"

    @cached_property
    def lines(self) -> range:
        return _lines(self.node, self._header)

    @property
    def _header(self) -> list[object]:
        return [value for name, value in ast.iter_fields(self.node) if name not in _BLOCKS]

    @property
    def defines(self) -> tuple[str, ...] | None:
        return (*self.scope, self.node.name) if isinstance(self.node, _Definition) else None


def same_code(path: str, one: bytes, other: bytes) -> bool | None:
    if not (modules := path.endswith(".py") and parse_both(one, other)):
        return None
    pairs = zip_longest(*map(_statements, modules))
    return all(old and new and old.key == new.key for old, new in pairs)


def changed_code(files: Sequence[FileDiff]) -> list[ChangedCode]:
    modules = {file.path: both for file in files if file.new and (both := _modules(file))}
    fresh = {name for old, new in modules.values() for name in _new_definitions(old, new)}
    return [_changed_code(path, old, new, fresh) for path, (old, new) in modules.items()]


def edited_tests(file: FileDiff) -> set[str]:
    if not (modules := _modules(file)):
        return set()
    differing = _functions(modules[0]).items() - _functions(modules[1]).items()
    return {"::".join([file.path, *name]) for name, _ in differing}


def _modules(file: FileDiff) -> tuple[ast.Module, ast.Module] | None:
    return parse_both(file.old_content, file.new_content) if file.path.endswith(".py") else None


def _new_definitions(old: ast.Module, new: ast.Module) -> set[str]:
    """The names that only the new version defines, imports aside."""
    statements = (s for s in _statements(new) if not s.function)
    own = (s for s in statements if not isinstance(s.node, ast.Import | ast.ImportFrom))
    return {name for statement in own for name in _bound(statement.node)} - _names(old)


def _functions(module: ast.Module) -> dict[tuple[str, ...], str]:
    """Each function's code, by its qualified name."""
    found: dict[tuple[str, ...], str] = {}
    for statement in _statements(module):
        owner = statement.defines if isinstance(statement.node, _Function) else None
        if name := statement.function or owner:
            found[name] = found.get(name, "") + statement.key
    return found


def _changed_code(
    path: str, old: ast.Module, new: ast.Module, fresh: Collection[str]
) -> ChangedCode:
    """`fresh` holds the names that the patch defines anew, in any file."""
    before, after = list(_statements(old)), list(_statements(new))
    added, removed = _difference(before, after)
    known, defined = _names(old), {statement.defines for statement in before}
    in_functions: set[int] = set()
    on_load: set[int] = set()

    def whole(function: tuple[str, ...]) -> Iterator[int]:
        return (n for s in after if s.function == function for n in s.lines)

    for statement in added:
        if statement.function:
            in_functions.update(statement.lines if _runs(statement) else whole(statement.function))
        elif statement.defines:
            if statement.defines in defined:
                on_load.update(statement.lines)
                in_functions.update(whole(statement.defines))
        elif not statement.scope or statement.scope in defined:
            in_functions.update(statement.lines)  # for a lambda in it
            if statement.scope or not _only_adds_names(statement.node, path, known, fresh):
                on_load.update(statement.lines)
    for statement in removed:
        if statement.function:
            in_functions.update(whole(statement.function))
        else:
            on_load.update(line for s in after[:1] for line in s.lines)
    return ChangedCode(
        path,
        statements=tuple(s.lines for s in added if _runs(s) and "TYPE_CHECKING" not in s.scope),
        in_functions=frozenset(in_functions),
        on_load=frozenset(on_load),
        new_names=frozenset(_new_definitions(old, new)),
    )


def _difference(
    before: list[_Statement], after: list[_Statement]
) -> tuple[list[_Statement], list[_Statement]]:
    """What is new or altered, and what is gone with nothing in its place."""
    added, removed = [], []
    keys = [s.key for s in before], [s.key for s in after]
    for tag, start, end, new_start, new_end in SequenceMatcher(None, *keys, False).get_opcodes():
        if tag != "equal":
            replacements = after[new_start:new_end]
            added += replacements
            scopes = {statement.scope for statement in replacements}
            removed += [s for s in before[start:end] if s.scope not in scopes]
    return added, removed


def _statements(
    parent: ast.AST,
    scope: tuple[str, ...] = (),
    function: tuple[str, ...] | None = None,
    place: str = "",
) -> Iterator[_Statement]:
    for block in _BLOCKS:
        children = getattr(parent, block, None)
        for node in children if isinstance(children, list) else ():
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                continue  # a docstring
            where = f"{place}/{block}"
            yield _Statement(node, where, scope, function)
            inner = (*scope, node.name) if isinstance(node, _Definition) else scope
            if isinstance(node, ast.If) and "TYPE_CHECKING" in _names(node.test):
                inner = (*scope, "TYPE_CHECKING")
            yield from _statements(
                node,
                inner,
                inner if isinstance(node, _Function) else function,
                f"{where}/{type(node).__name__}",
            )


def _dump(value: object) -> str:
    if isinstance(value, list):
        return str([_dump(item) for item in value])
    try:
        return ast.dump(value) if isinstance(value, ast.AST) else repr(value)
    except (RecursionError, ValueError):  # a vast expression or number: take it as changed
        return str(id(value))


def _lines(node: ast.AST, header: list[object]) -> range:
    parts = [p for value in header for p in (value if isinstance(value, list) else [value])]
    inner = [n for part in parts if isinstance(part, ast.AST) for n in ast.walk(part)]
    compound = any(isinstance(getattr(node, block, None), list) for block in _BLOCKS)
    starts = [n.lineno for n in (node, *inner) if hasattr(n, "lineno")]
    ends = [getattr(n, "end_lineno", 0) for n in (inner if compound else [node])]
    return range(min(starts), max(starts + ends) + 1)


def _runs(statement: _Statement) -> bool:
    """Whether a tracer sees it at all."""
    node = statement.node
    declares = isinstance(node, ast.AnnAssign) and node.value is None and statement.function
    return not (declares or isinstance(node, ast.Global | ast.Nonlocal))


def _only_adds_names(node: ast.AST, path: str, known: set[str], fresh: Collection[str]) -> bool:
    """Whether a statement only binds names that no old code mentions, and so changes nothing."""
    bound = _bound(node)
    if bound == {"__all__"}:
        return any(getattr(item, "value", None) in fresh for item in ast.walk(node) if _text(item))
    if isinstance(node, ast.ImportFrom):
        new = bound - known
        # A package that now exports something which it already had has changed.
        return bool(new) and (new <= set(fresh) or not path.endswith("__init__.py"))
    if isinstance(node, ast.Import):
        return "." not in node.names[0].name and bound.isdisjoint(known)
    return bool(bound) and bound.isdisjoint(known)


def _text(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _bound(node: ast.AST) -> set[str]:
    if isinstance(node, _Definition):
        return {node.name}
    if isinstance(node, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).partition(".")[0] for alias in node.names}
    targets = getattr(node, "targets", [getattr(node, "target", None)])
    if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign):
        return {target.id for target in targets if isinstance(target, ast.Name)}
    return set()


def _names(tree: ast.AST) -> set[str]:
    """Every name that is bound or used."""
    nodes = list(ast.walk(tree))
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    return used.union(*(_bound(node) for node in nodes if isinstance(node, ast.stmt)))
