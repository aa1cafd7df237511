"""Reads the source of a compiled language by its grammar: what changed, and what can be cut out."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from verifier.languages.language import Position
from verifier.languages.syntax_tree import Node, parse_tree, parse_versions
from verifier.languages.words import Words, alters_words, flat, words_on
from verifier.patch.changed_code import WHOLE_FILE, ChangedCode
from verifier.patch.diff import DiffHunk, FileDiff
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

    def same_code(self, file: FileDiff) -> bool | None:
        syntax = self.by_suffix.get(suffix_of(file.path))
        if not (syntax and (versions := _versions(file, syntax))):
            return None
        return flat(versions[0].words) == flat(versions[1].words)

    def is_code_hunk(self, file: FileDiff, hunk: DiffHunk) -> bool | None:
        syntax = self.by_suffix.get(suffix_of(file.path))
        if not (syntax and (versions := _versions(file, syntax))):
            return None
        return alters_words(file, hunk, versions[0].words, versions[1].words)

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


class _Version(NamedTuple):
    """One version of a file. Lines are by number, and a token is on each line that it spans."""

    words: Words
    tokens: Mapping[int, list[Node]]
    # Each token in a function, with its statement. A signature counts as its whole function.
    statements: Mapping[Node, Node]
    # The nodes that are outside all functions and imports.
    declaring: frozenset[Node]
    outermost_functions: Sequence[range]


def _versions(file: FileDiff, syntax: Syntax) -> tuple[_Version, _Version] | None:
    trees = parse_versions(syntax.grammar, file)
    return (_read(trees[0], syntax), _read(trees[1], syntax)) if trees else None


@lru_cache(maxsize=8)
def _read(root: Node, syntax: Syntax) -> _Version:
    words: dict[int, list[str]] = defaultdict(list)
    tokens = defaultdict(list)
    for token in _tokens(root, syntax):
        for number, part in zip(token.lines, token.text.split("\n"), strict=False):
            words[number].append(part)
            tokens[number].append(token)
    statements: dict[Node, Node] = {}
    declaring, outermost = {root}, []
    for node in root.walk():  # a parent comes first, so no node has to look further up
        if not (parent := node.parent):
            continue
        if node.type in syntax.functions:
            statements[node] = node
            outermost += [] if parent in statements else [node.lines]
        elif parent in statements:
            statements[node] = node if parent.type in syntax.blocks else statements[parent]
        elif parent in declaring and node.type not in syntax.imports:
            declaring.add(node)
    return _Version(words, tokens, statements, frozenset(declaring), outermost)


def _changed(file: FileDiff, syntax: Syntax) -> ChangedCode | None:
    if not (versions := _versions(file, syntax)):
        return None
    if file.new is None:
        return ChangedCode(file.path)
    old, new = versions
    statements: set[range] = set()
    deletions: set[int] = set()
    declares = False
    for hunk in file.hunks:
        if words_on(hunk.old_lines, old.words) == words_on(hunk.new_lines, new.words):
            continue
        removed = _on(hunk.old_lines, old)
        added = [token for token in _on(hunk.new_lines, new) if token.type not in _PUNCTUATION]
        statements.update(s.lines for token in added if (s := new.statements.get(token)))
        declares |= not (old.declaring.isdisjoint(removed) and new.declaring.isdisjoint(added))
        if not added:
            deletions.add(hunk.new_start)
    # Any line of the function around a deletion may have followed it.
    around = {n for f in new.outermost_functions if not deletions.isdisjoint(f) for n in f}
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


def _on(lines: range, version: _Version) -> list[Node]:
    return [token for number in lines for token in version.tokens.get(number, ())]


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
