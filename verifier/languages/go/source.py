"""Reads Go source by its grammar."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache

from verifier.languages.compiled import Reader, Syntax
from verifier.languages.language import Position
from verifier.languages.syntax_tree import Node, parse_tree, parse_versions
from verifier.patch.diff import FileDiff
from verifier.patch.paths import names

_GRAMMAR = "tree_sitter_go:language"
_DIRECTIVE = re.compile(r"//(go:|line |export |\s*\+build )|/\*line ")
_DECLARATIONS = names("""function_declaration method_declaration import_declaration
    const_declaration type_declaration var_declaration""")
# A constant is not among these, since cutting one out would renumber those after it.
_IN_A_GROUP = names("import_spec var_spec type_spec type_alias")


def _is_ignored(node: Node) -> bool:
    """Directives are code, and so is the C in the comments above `import "C"`."""
    if node.type != "comment" or _DIRECTIVE.match(node.text):
        return False
    return not (node.parent and node in _above_import_c(node.parent))


@lru_cache(maxsize=8)
def _above_import_c(parent: Node) -> frozenset[Node]:
    found, is_above = [], False
    for node in reversed(parent.children):
        if node.type == "comment":
            found += [node] * is_above
        elif text := node.source[node.start : min(node.end, node.start + 1000)].strip():
            is_above = bool(re.fullmatch(rb'(import\s*+\(?\s*+)?"C"\s*\)?', text))
    return frozenset(found)


def _is_removable(node: Node) -> bool:
    if node.type in _IN_A_GROUP and node.parent:
        return any(sibling.type == "(" for sibling in node.parent.children[:2])
    return node.type in _DECLARATIONS


READER = Reader(
    {
        ".go": Syntax(
            _GRAMMAR,
            functions=names("function_declaration method_declaration func_literal"),
            blocks=names("block statement_list"),
            imports=names("import_declaration"),
            is_ignored=_is_ignored,
            is_removable=_is_removable,
        )
    }
)


def prune(path: str, source: bytes, errors: Collection[Position]) -> bytes:
    """Go refuses an unused import, so those that the cut leaves idle go too. That saves a run."""
    pruned = READER.prune(path, source, errors)
    before, after = parse_tree(_GRAMMAR, source), parse_tree(_GRAMMAR, pruned)
    if not (before and after):
        return pruned
    idle = _qualifiers(before) - _qualifiers(after)
    imports = (node for node in after.walk() if node.type == "import_spec")
    places = [
        Position(node.first_line, node.start - pruned.rfind(b"\n", 0, node.start))
        for node in imports
        if (node.child("name") or node).text.strip('"`').rpartition("/")[2] in idle
    ]
    return READER.prune(path, pruned, places)


def edited_tests(file: FileDiff) -> set[str]:
    if not (file.path.endswith("_test.go") and (trees := parse_versions(_GRAMMAR, file))):
        return set()
    old, new = (dict(_functions(tree)) for tree in trees)
    return {f"{file.path}::{name}" for name, code in old.items() if new.get(name) != code}


def removed_names(file: FileDiff) -> set[str] | None:
    """No other module can import a command, or a package below `internal`."""
    if not (trees := parse_versions(_GRAMMAR, file)):
        return None
    clauses = (node.text.split() for node in trees[0].children if node.type == "package_clause")
    if "internal" in file.path.split("/")[:-1] or ["package", "main"] in clauses:
        return set()
    return set(_exported(trees[0])) - set(_exported(trees[1]))


def _qualifiers(root: Node) -> set[str]:
    """The names that stand before a dot."""
    dotted = (n for n in root.walk() if n.type in ("selector_expression", "qualified_type"))
    return {node.children[0].text for node in dotted}


def _functions(root: Node) -> Iterator[tuple[str, list[str]]]:
    """Each with its code. An example's comments say what it must print."""
    for node in root.children:
        if node.type == "function_declaration" and (name := node.child("name")):
            leaves = (leaf for leaf in node.walk() if not leaf.children)
            kept = (n for n in leaves if n.type != "comment" or name.text.startswith("Example"))
            yield name.text, [leaf.text for leaf in kept if leaf.text.strip()]


def _exported(root: Node) -> Iterator[str]:
    def is_named(node: Node) -> bool:
        return node.child("name") is not None

    for node in filter(is_named, root.walk(is_named)):
        receiver = node.child("receiver")
        owner = [n.text for n in receiver.walk() if n.type == "type_identifier"] if receiver else []
        for name in (child.text for child in node.children if child.role == "name"):
            if all(part[:1].isupper() for part in (*owner[:1], name)):
                yield ".".join([*owner[:1], name])
