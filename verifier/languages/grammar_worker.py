"""The process that grammars.py starts. It answers each text with one line of JSON."""

import json
import resource
import sys
from contextlib import suppress
from importlib import import_module

from tree_sitter import Language, Node, Parser

_MEMORY_BYTES = 2 << 30


def describe(root: Node) -> tuple[int, int | None, int]:
    lines, open_brackets = [], 0
    pending = [root] if root.has_error else []
    while pending:
        node = pending.pop()
        if node.is_error or node.is_missing or (node.has_error and not node.child_count):
            lines.append(_line_of(node))
        # A part with no error in it is balanced, apart from what its grammar allows.
        for child in node.children:
            if child.has_error:
                pending.append(child)
            if not (child.is_named or child.is_missing or child.child_count):
                opened, closed = (sum(map(child.type.count, side)) for side in ("([{", ")]}"))
                open_brackets += opened - closed
    return len(lines) or int(root.has_error), min(lines, default=None), open_brackets


def _line_of(error: Node) -> int:
    """An error may begin with whole statements that the parser could not attach to anything."""
    loose = (child for child in error.children if not child.is_named or child.has_error)
    return next(loose, error).start_point[0] + 1


def flatten(root: Node) -> list[tuple[str, str | None, int, int, int, int, int]]:
    """Each node in the order of the text, ending with the place of its parent in the list."""
    rows: list[tuple[str, str | None, int, int, int, int, int]] = []
    cursor, parents = root.walk(), [-1]
    while node := cursor.node:
        lines = (node.start_point[0] + 1, node.end_point[0] + 1)
        rows.append(
            (node.type, cursor.field_name, node.start_byte, node.end_byte, *lines, parents[-1])
        )
        if cursor.goto_first_child():
            parents.append(len(rows) - 1)
            continue
        while not cursor.goto_next_sibling():
            if not cursor.goto_parent():
                return rows
            parents.pop()
    return rows


def main() -> None:
    with suppress(ValueError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
    answer = flatten if sys.argv[1] == "flatten" else describe
    while header := sys.stdin.buffer.readline():
        grammar, size = header.decode().split()
        module, function = grammar.split(":")
        parser = Parser(Language(getattr(import_module(module), function)()))
        tree = parser.parse(sys.stdin.buffer.read(int(size)))
        print(json.dumps(answer(tree.root_node)), flush=True)


if __name__ == "__main__":
    main()
