"""What Rust's grammar means to us: which code is the product's, and what may be cut out."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache

from verifier.languages.compiled import Reader, Syntax
from verifier.languages.language import Position
from verifier.languages.rust.items import GRAMMAR, items_of
from verifier.languages.syntax_tree import Node

# With everything configured out, rustc only parses. Each edition takes some words as keywords.
PARSE_COMMAND = """text=$(cat); command -v rustc >/dev/null || exit 127
for edition in 2024 2015 2021; do
  said=$(printf '#![cfg(any())] %s\\n' "$text" |
    rustc - --edition $edition --crate-type lib --emit dep-info=/dev/null --error-format short 2>&1
  ) && exit 0
done
printf '%s\\n' "$said" | sed 's/^<anon>:\\([0-9]*\\):[0-9]*/line \\1/; /aborting due/d'; exit 1"""

_TEST_FILE = re.compile(r"(^|/)tests?/|(^|[/_])tests\.rs$")


@lru_cache(maxsize=8)
def _nodes_of_tests(root: Node) -> frozenset[Node]:
    """Documentation counts too, since all that it can alter is a doctest."""
    nodes: list[Node] = []
    for item in items_of(root).walk():
        nodes += [node for each in (item.lead if item.is_test else item.docs) for node in each]
        nodes += item.body if item.is_test else []
    return frozenset(nodes)


def _is_ignored(node: Node) -> bool:
    return node.type.endswith("comment") or node in _nodes_of_tests(node.top or node)


def _is_declaration(node: Node) -> bool:
    above = node.parent.type if node.parent else ""
    if above == "use_list":
        return node.type not in ("{", "}", ",")
    # Without one of its methods, the implementation of a trait would mean something else.
    owner = node.parent.parent if node.parent else None
    return above in ("source_file", "declaration_list") and not (owner and owner.child("trait"))


def _is_test_declaration(node: Node) -> bool:
    *_, root = lineage = list(node.lineage())
    return _is_declaration(node) and not _nodes_of_tests(root).isdisjoint(lineage)


_SOURCE = Syntax(
    grammar=GRAMMAR,
    functions=frozenset(["function_item"]),
    blocks=frozenset(["block", "match_block"]),
    imports=frozenset(["use_declaration", "extern_crate_declaration"]),
    is_ignored=_is_ignored,
    is_removable=_is_test_declaration,
    attached=frozenset(["attribute_item", "line_comment", "block_comment"]),
)
READER = Reader({".rs": _SOURCE})
_TEST_READER = Reader({".rs": replace(_SOURCE, is_removable=_is_declaration)})


def prune(path: str, source: bytes, errors: Collection[Position]) -> bytes:
    """A doctest is compiled by itself, so one that fails to need not go."""
    lines = source.split(b"\n")
    in_code = [
        e for e in errors if not b"".join(lines[e.line - 1 : e.line]).lstrip().startswith(b"//")
    ]
    return (_TEST_READER if _TEST_FILE.search(path) else READER).prune(path, source, in_code)
