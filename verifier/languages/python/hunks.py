"""Whether a hunk alters a Python module's code. Only the code around it is parsed again."""

import ast
import io
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from verifier.languages.python.changes import same_statements
from verifier.languages.python.syntax import parse_both, parse_python
from verifier.patch.diff import DiffHunk, FileDiff

# A statement, an item, or a key and its value.
_Nodes = Sequence[ast.stmt | ast.expr | ast.keyword]


class _Series(NamedTuple):
    """A block's statements, or the items in a pair of brackets."""

    lines: range
    parts: list["_Part"]
    # With these around them, some of its lines parse alone.
    opening: bytes
    closing: bytes = b""


class _Part(NamedTuple):
    first: int
    last: int
    inside: list[_Series]


def is_code_hunk(file: FileDiff, hunk: DiffHunk) -> bool | None:
    content = file.new_content or b""
    if not file.path.endswith(".py") or (module := _outline(content)) is None:
        return None
    old, new = _lines(file.old_content or b""), _lines(content)
    restored = old[hunk.old_start - 1 : hunk.old_lines.stop - 1]
    # Some lines cannot stand alone, such as an `elif`. Then the next larger run is read.
    for lines, series in reversed(list(_surroundings(module, hunk.new_lines))):
        above = [series.opening, *new[lines.start - 1 : hunk.new_start - 1]]
        below = [*new[hunk.new_lines.stop - 1 : lines.stop - 1], series.closing]
        now, undone = (
            parse_python(b"".join([*above, *middle, *below]))
            for middle in (new[hunk.new_start - 1 : hunk.new_lines.stop - 1], restored)
        )
        # Among items, the old lines may only have lacked a last comma.
        if now and (undone or not series.closing):
            return not (undone and same_statements(undone, now))
    both = parse_both(file.without(hunk), content)
    return not (both and same_statements(*both))


def _surroundings(module: _Series, hunk: range) -> Iterator[tuple[range, _Series]]:
    """Ever smaller runs of whole parts around the hunk."""
    series: _Series | None = module
    while series:
        start = bisect_left(series.parts, hunk.start, key=lambda part: part.last)
        stop = bisect_left(series.parts, hunk.stop, key=lambda part: part.first)
        if not (touched := series.parts[start:stop]):
            yield hunk, series
            return
        yield range(min(hunk.start, touched[0].first), max(hunk.stop, touched[-1].last + 1)), series
        holding = (s for s in touched[0].inside if s.lines.start <= hunk.start)
        series = next((each for each in holding if hunk.stop <= each.lines.stop), None)


@lru_cache(maxsize=4)
def _outline(content: bytes) -> _Series | None:
    """None if it does not parse, or if Python would count its lines otherwise than git."""
    if re.search(rb"\r(?!\n)", content) or not (module := parse_python(content)):
        return None
    text = _lines(content)
    outline = _Series(range(1, len(text) + 1), [], b"")
    pending: list[tuple[_Series, Sequence[_Nodes]]] = [(outline, [[n] for n in module.body])]
    while pending:
        series, members = pending.pop()
        for nodes in members:
            found = [each for node in nodes for each in _series_in(node, text)]
            series.parts.append(_Part(_first(nodes[0]), _last(nodes[-1]), [s for s, _ in found]))
            pending += found
    return outline


def _series_in(top: ast.AST, text: list[bytes]) -> Iterator[tuple[_Series, Sequence[_Nodes]]]:
    """The outermost ones, each still empty and with the nodes of its parts."""
    pending = [top]
    while pending:
        node = pending.pop()
        if found := _bracketed(node):
            yield found
            continue
        for _, value in ast.iter_fields(node):
            if isinstance(value, list) and value and isinstance(value[0], ast.stmt):
                lines = range(_first(value[0]), _last(value[-1]) + 1)
                line = text[lines.start - 1]
                indent = line[: len(line) - len(line.lstrip())]
                opening = b"if 1:\n%bpass\n" % indent if indent else b""
                yield _Series(lines, [], opening), [[each] for each in value]
            else:
                values = value if isinstance(value, list) else [value]
                # An f-string's parts are text too, and older versions misplace them.
                pending += [v for v in values if isinstance(v, ast.AST) and not _is_text(v)]


def _bracketed(node: ast.AST) -> tuple[_Series, Sequence[_Nodes]] | None:
    """Each closing adds an item, so that a comma after the last real one matters."""
    if not isinstance(node, ast.List | ast.Tuple | ast.Set | ast.Dict | ast.Call):
        return None
    members: Sequence[_Nodes]
    first, opening, closing = node.lineno, b"[\n", b"0]"
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        members, opening, closing = [[k or v, v] for k, v in pairs], b"{\n", b"0: 0}"
    elif isinstance(node, ast.Call):
        arguments: _Nodes = [*node.args, *node.keywords]
        members = [[each] for each in sorted(arguments, key=_first)]
        first, opening, closing = _last(node.func), b"f(\n", b"_=0)"
    else:
        members = [[each] for each in node.elts]
    return _Series(range(first + 1, _last(node)), [], opening, closing), members


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.JoinedStr)


def _first(node: ast.stmt | ast.expr | ast.keyword) -> int:
    return min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])


def _last(node: ast.stmt | ast.expr | ast.keyword) -> int:
    return node.end_lineno or node.lineno


@lru_cache(maxsize=8)
def _lines(content: bytes) -> list[bytes]:
    return io.BytesIO(content).readlines()
