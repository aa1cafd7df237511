"""A file's syntax tree as plain values, from the process in which tree-sitter runs."""

import json
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from verifier.languages.grammars import ask_worker
from verifier.languages.language import MAX_PARSED_BYTES
from verifier.patch.diff import FileDiff


@dataclass(eq=False, slots=True)
class Node:
    """Punctuation and keywords are nodes too, and their type is their text."""

    source: bytes = field(repr=False)
    type: str
    # What it is to its parent, such as "name" or "body".
    role: str | None
    start: int
    end: int
    first_line: int
    last_line: int
    parent: "Node | None" = field(repr=False)
    # Its place among its parent's children.
    index: int
    children: list["Node"] = field(default_factory=list, repr=False)
    # The tree's root, or None for the root itself.
    top: "Node | None" = field(default=None, repr=False)

    @property
    def text(self) -> str:
        return self.source[self.start : self.end].decode(errors="replace")

    @property
    def lines(self) -> range:
        return range(self.first_line, self.last_line + 1)

    def child(self, role: str) -> "Node | None":
        return next((child for child in self.children if child.role == role), None)

    def sibling(self, step: int) -> "Node | None":
        siblings, index = self.parent.children if self.parent else [], self.index + step
        return siblings[index] if 0 <= index < len(siblings) else None

    def lineage(self) -> Iterator["Node"]:
        """Itself, and then each node around it."""
        node: Node | None = self
        while node:
            yield node
            node = node.parent

    def walk(self, is_whole: Callable[["Node"], bool] = lambda _: False) -> Iterator["Node"]:
        """Itself and all in it, in the order of the text, but not what is inside a whole node."""
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += [] if is_whole(node) else reversed(node.children)


@dataclass(frozen=True)
class _Request:
    grammar: str
    source: bytes
    stop_if_cancelled: Callable[[], None] = field(compare=False)


def parse_tree(
    grammar: str, source: bytes, stop_if_cancelled: Callable[[], None] = lambda: None
) -> Node | None:
    """None if the text is too large, or crashed or stalled the parser."""
    if len(source) > MAX_PARSED_BYTES:
        return None
    return _tree(_Request(grammar, source, stop_if_cancelled))


def parse_versions(grammar: str, file: FileDiff) -> tuple[Node, Node] | None:
    """The old tree and the new. A version that does not exist is empty."""
    texts = file.old_content or b"", file.new_content or b""
    old, new = (parse_tree(grammar, text, file.stop_if_cancelled) for text in texts)
    return (old, new) if old and new else None


# A patch's files are gone through several times, and each parse starts a process. Trees are too
# large to keep many of, so the answers that they are built from are kept instead.
@lru_cache(maxsize=128)
def _compressed_rows(request: _Request) -> bytes:
    sources = [(request.grammar, request.source)]
    answers, _ = ask_worker("flatten", sources, request.stop_if_cancelled)
    return zlib.compress(answers[0] if answers else b"[]", 1)


@lru_cache(maxsize=8)
def _tree(request: _Request) -> Node | None:
    source, rows = request.source, json.loads(zlib.decompress(_compressed_rows(request)))
    nodes: list[Node] = []
    for kind, role, start, end, first, last, above in rows:
        parent = nodes[above] if above >= 0 else None
        siblings = parent.children if parent else []
        nodes.append(Node(source, kind, role, start, end, first, last, parent, len(siblings)))
        siblings.append(nodes[-1])
        nodes[-1].top = nodes[0] if parent else None
    return nodes[0] if nodes else None
