"""Reads Rust source as nested items, and tells which of them exist only for tests."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from verifier.languages.syntax_tree import Node, parse_tree

GRAMMAR = "tree_sitter_rust:language"

_LISTS = ("declaration_list", "enum_variant_list", "field_declaration_list")
_BRACKETS = frozenset("{}()[]")
_MAX_DEPTH = 40
_TEST_ATTRIBUTE = re.compile(
    r"#\[(\w+::)*(test|bench|\w+_test|rstest|test_(case|matrix)|quickcheck|proptest)[(\]]"
)
_NAME = re.compile(
    r"\b(?:fn|struct|enum|union|trait|type|mod|static(?: mut)?|const(?! (?:unsafe |async )*fn)"
    r"|macro_rules!) (?:r#)?\$?\w+"
)
# The names of files that `Language.test_names` takes for tests, whatever their declaration says.
_TEST_MODULE = re.compile(r"mod (\w+_)?tests")


@dataclass(eq=False)
class Item:
    # The comments and attributes before it. An attribute inside a macro is several nodes.
    lead: list[Sequence[Node]] = field(default_factory=list)
    # Empty for the file, and for the `//!` comments and `#![...]` attributes that open a list.
    body: list[Node] = field(default_factory=list)
    # Such as "fn parse", or else its first words.
    name: str = ""
    children: list["Item"] = field(default_factory=list)
    # Where a first child would go. None for an item that has no list of items.
    opening: int | None = None
    is_test: bool = False

    @property
    def start(self) -> int:
        return (self.lead[0] if self.lead else self.body)[0].start

    @property
    def end(self) -> int:
        return (self.body or self.lead[-1])[-1].end

    @property
    def attributes(self) -> list[str]:
        """Without spaces."""
        texts = ("".join("".join(node.text for node in each).split()) for each in self.lead)
        return [text for text in texts if text.startswith("#")]

    @property
    def docs(self) -> list[Sequence[Node]]:
        return [each for each in self.lead if _is_doc(each)]

    def walk(self) -> Iterator["Item"]:
        """Everything in it, but not what is inside a test item."""
        for child in self.children:
            yield child
            yield from () if child.is_test else child.walk()


def read_items(source: bytes) -> Item | None:
    root = parse_tree(GRAMMAR, source)
    return items_of(root) if root else None


@lru_cache(maxsize=8)
def items_of(root: Node) -> Item:
    file = Item(children=_children(root.children, 0), opening=0)
    if _is_gated(file):
        for child in file.children:
            child.is_test = True
    items = [item for item in file.walk() if item.body]
    makers = {item.name.partition(" ")[2] for item in items if _only_makes_tests(item)}
    for item in items if makers else ():
        called = re.match(r"macro_rules! (\w+)|(\w+)!", item.name)
        item.is_test = item.is_test or bool(called and (called[1] or called[2]) in makers)
    return file


def _only_makes_tests(macro: Item) -> bool:
    if not macro.name.startswith("macro_rules! "):
        return False
    text = "".join(node.text for node in macro.body)
    tests = len(_TEST_ATTRIBUTE.findall(text))
    return tests > 0 and tests >= len(re.findall(r"\b(fn|impl|struct|enum|trait|pub)\b", text))


def is_only_for_tests(condition: str) -> bool:
    """Whether a `cfg` condition, written without spaces, is false in every other build."""
    stack: list[tuple[str, list[bool]]] = [("all", [])]
    for word in re.findall(r'\w+="[^"]*"|\w+\(?|\)', condition):
        if word.endswith("("):
            stack.append((word[:-1], []))
        elif word != ")":
            stack[-1][1].append(word in ("test", "doctest"))
        elif len(stack) > 1:
            name, parts = stack.pop()
            stack[-1][1].append(any(parts) and (name == "all" or (name == "any" and all(parts))))
    return any(stack[0][1])


def _children(nodes: Sequence[Node], depth: int) -> list[Item]:
    items = _grouped(nodes)
    for item in items:
        item.name = _name(item)
        if depth < _MAX_DEPTH and (inner := _list_in(item)):
            brackets = [child for child in inner.children if child.type in _BRACKETS]
            if len(brackets) > 1:
                between = inner.children[brackets[0].index + 1 : brackets[-1].index]
                item.children, item.opening = _children(between, depth + 1), brackets[0].end
        item.is_test = _is_test(item)
    return items


def _grouped(nodes: Sequence[Node]) -> list[Item]:
    """A macro's input is only tokens. An item there ends with a `;` or a block."""
    items, inner, item, at = [], Item(), Item(), 0
    while at < len(nodes):
        node, size = nodes[at], _size_of_lead(nodes[at : at + 3])
        if size and not item.body:
            item.lead.append(nodes[at : at + size])
            at += size
            if _starts_inner(item.lead[-1]):
                inner.lead += item.lead
                item = Item()
            continue
        if item.body or node.type not in (",", ";"):
            item.body.append(node)
            if _ends_item(node):
                items.append(item)
                item = Item()
        at += 1
    return [each for each in (inner, *items) if each.lead or each.body] + [item] * bool(item.body)


def _size_of_lead(nodes: Sequence[Node]) -> int:
    types = [node.type for node in nodes]
    if types[0].endswith(("comment", "attribute_item")):
        return 1
    return next((n for n in (2, 3) if types[:n] == ["#", *"!" * (n - 2), "token_tree"]), 0)


def _starts_inner(nodes: Sequence[Node]) -> bool:
    return "".join(node.text[:3] for node in nodes).startswith(("//!", "/*!", "#!"))


def _ends_item(node: Node) -> bool:
    if node.parent and node.parent.type not in ("token_tree", "token_repetition"):
        return True
    if node.type == "token_tree":
        following = node.sibling(1)
        return node.children[0].type == "{" and not (following and following.type == ";")
    return node.type in (";", "token_repetition")


def _list_in(item: Item) -> Node | None:
    """Nothing inside a function is an item to us, so all of it stays with the source."""
    if not item.body or item.name.startswith(("fn ", "use ", "const ", "static ")):
        return None
    node = item.body[-1] if item.body[-1].type != ";" else item.body[-2]
    while node.type in ("expression_statement", "macro_invocation", "macro_rule"):
        node = next(child for child in reversed(node.children) if child.type != ";")
    if node.type in ("macro_definition", "token_tree", "token_repetition"):
        return node
    body = node.child("body")
    return body if body and body.type in _LISTS else None


def _name(item: Item) -> str:
    if not item.body:
        return ""
    text = item.body[0].source[item.body[0].start : item.end][:400].decode(errors="replace")
    words = " ".join(text.split())
    if (named := item.body[0].child("name")) and not item.body[0].type.endswith(("item", "tion")):
        return named.text
    if re.match(r"(pub\S* )?use ", words):
        return words.removeprefix("pub ")
    # An `impl` is the same one whatever its bounds.
    head = re.split(r"[{;]| where ", words)[0].strip()
    head = re.sub(r"^((?:unsafe )?impl) ?<(?:->|[^<>]|<(?:->|[^<>]|<[^<>]*>)*+>)*+>", r"\1", head)
    found = None if re.match(r"(unsafe )?impl\b|[\w:]+(?<!_rules)!", head) else _NAME.search(head)
    return found[0] if found else head


def _is_test(item: Item) -> bool:
    if not item.body:
        return False
    attributes = item.attributes
    if any(map(_TEST_ATTRIBUTE.match, attributes)) or _has_condition(attributes, "#[cfg("):
        return True
    if item.name.startswith("mod "):
        return _is_gated(item) or (item.opening is None and bool(_TEST_MODULE.fullmatch(item.name)))
    # As `proptest! { #[test] fn ... }` is.
    real = [child for child in item.children if child.body]
    is_call = item.body[0].type in ("macro_invocation", "expression_statement")
    return is_call and bool(real) and all(child.is_test for child in real)


def _is_gated(item: Item) -> bool:
    return any(_has_condition(child.attributes, "#![cfg(") for child in item.children)


def _has_condition(attributes: Sequence[str], start: str) -> bool:
    return any(a.startswith(start) and is_only_for_tests(a[len(start) : -2]) for a in attributes)


def _is_doc(lead: Sequence[Node]) -> bool:
    text = "".join(node.text for node in lead)
    return bool(
        re.match(r"///(?!/)|//!|/\*\*(?![*/])|/\*!|#!?\[\s*(cfg_attr\([^]]*?,\s*)?doc\s*=", text)
    )
