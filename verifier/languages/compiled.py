"""Reads the source of a compiled language by its grammar: what changed, and what can be cut out."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from verifier.languages.language import Position
from verifier.languages.syntax_tree import Node, parse_tree
from verifier.patch.changed_code import WHOLE_FILE, ChangedCode
from verifier.patch.diff import FileDiff, Line
from verifier.patch.paths import suffix_of

_PUNCTUATION = frozenset("{}()[];,")


@dataclass(frozen=True)
class Syntax:
    """What a grammar's nodes mean to us. The sets hold types of node."""

    # As "module:function".
    grammar: str
    # Code that coverage follows, and the nodes in it whose children are statements.
    functions: frozenset[str]
    blocks: frozenset[str]
    imports: frozenset[str]
    # What cannot alter the product: most comments, and tests that live in the source.
    is_ignored: Callable[[Node], bool]
    # A declaration that can be cut out of a test file, and leave one that parses.
    is_removable: Callable[[Node], bool]
    # What stands before a declaration and goes with it, such as an attribute.
    attached: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Reader:
    """Its methods are the `Language` fields of the same names."""

    by_suffix: Mapping[str, Syntax]

    @property
    def grammars(self) -> dict[str, str]:
        return {suffix: syntax.grammar for suffix, syntax in self.by_suffix.items()}

    def same_code(self, path: str, one: bytes, other: bytes) -> bool | None:
        syntax = self.by_suffix.get(suffix_of(path))
        first, second = (syntax and parse_tree(syntax.grammar, text) for text in (one, other))
        if not (syntax and first and second):
            return None
        return [t.text for t in _tokens(first, syntax)] == [t.text for t in _tokens(second, syntax)]

    def changed_code(self, files: Sequence[FileDiff]) -> list[ChangedCode]:
        known = ((file, self.by_suffix.get(suffix_of(file.path))) for file in files)
        return [found for file, syntax in known if syntax and (found := _changed(file, syntax))]

    def prune(self, path: str, source: bytes, errors: Collection[Position]) -> bytes:
        syntax = self.by_suffix.get(suffix_of(path))
        if not (syntax and (root := parse_tree(syntax.grammar, source))):
            return source
        pruned = bytearray(source)
        for node in filter(None, (_declaration_at(root, error, syntax) for error in errors)):
            first, last = node, node
            while (before := first.sibling(-1)) and before.type in syntax.attached:
                first = before
            if (after := node.sibling(1)) and after.type in (",", ";"):
                last = after
            # Every other line keeps its number.
            pruned[first.start : last.end] = re.sub(rb"[^\n]", b" ", source[first.start : last.end])
        return bytes(pruned)


def _changed(file: FileDiff, syntax: Syntax) -> ChangedCode | None:
    old, new = (parse_tree(syntax.grammar, t or b"") for t in (file.old_content, file.new_content))
    if not (old and new):
        return None
    if file.new is None:
        return ChangedCode(file.path)
    before, after = _by_line(old, syntax), _by_line(new, syntax)
    functions = [node for node in new.walk() if node.type in syntax.functions]
    statements: set[range] = set()
    around: set[int] = set()
    declares = False
    for hunk in file.hunks:
        removed, added = _on(hunk.removed, before), _on(hunk.added, after)
        if [token.text for token in removed] == [token.text for token in added]:
            continue
        words = [token for token in added if token.type not in _PUNCTUATION]
        statements.update(s.lines for token in words if (s := _statement_of(token, syntax)))
        declares = declares or any(_is_declaration(token, syntax) for token in removed + words)
        if not words:  # a deletion, which any line of the function around it may have followed
            around.update(n for f in functions if hunk.new_start in f.lines for n in f.lines)
    inside = frozenset(around.union(*statements))
    return ChangedCode(
        file.path,
        statements=tuple(sorted(statements, key=lambda lines: (lines.start, lines.stop))),
        in_functions=inside,
        # No line runs for a type or a constant. It takes effect by being compiled into the test.
        on_load=frozenset([WHOLE_FILE] if declares or not inside else []),
    )


def _tokens(root: Node, syntax: Syntax) -> Iterator[Node]:
    """The layout inside a string is part of it."""

    def is_whole(node: Node) -> bool:
        return not node.children or "string" in node.type or syntax.is_ignored(node)

    leaves = filter(is_whole, root.walk(is_whole))
    return (node for node in leaves if node.text.strip() and not syntax.is_ignored(node))


def _by_line(root: Node, syntax: Syntax) -> Mapping[int, list[Node]]:
    found = defaultdict(list)
    for token in _tokens(root, syntax):
        for number in token.lines:
            found[number].append(token)
    return found


def _on(lines: Sequence[Line], tokens: Mapping[int, list[Node]]) -> list[Node]:
    return list(dict.fromkeys(token for line in lines for token in tokens.get(line.number, ())))


def _statement_of(token: Node, syntax: Syntax) -> Node | None:
    """A signature counts as its whole function. None outside any function."""
    if not any(node.type in syntax.functions for node in token.lineage()):
        return None
    return next(
        node
        for node in token.lineage()
        if node.type in syntax.functions or (node.parent and node.parent.type in syntax.blocks)
    )


def _is_declaration(token: Node, syntax: Syntax) -> bool:
    return not any(n.type in syntax.functions or n.type in syntax.imports for n in token.lineage())


def _declaration_at(root: Node, error: Position, syntax: Syntax) -> Node | None:
    """The smallest that holds the position. A function goes whole, or what is left could lie."""
    lines = root.source.split(b"\n")
    if not 0 < error.line <= len(lines):
        return None
    text = lines[error.line - 1]
    column = min(max(error.column - 1, len(text) - len(text.lstrip())), len(text) - 1)
    offset = sum(len(line) + 1 for line in lines[: error.line - 1]) + column
    found, node = None, root
    while node.type not in syntax.functions and (
        inner := next((child for child in node.children if child.start <= offset < child.end), None)
    ):
        node = inner
        while node.type in syntax.attached and (following := node.sibling(1)):
            node = following
        found = node if syntax.is_removable(node) else found
    return found
