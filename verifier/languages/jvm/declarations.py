"""What a change does to the methods and types that a Java or Kotlin file declares."""

from collections import defaultdict
from collections.abc import Iterator

from verifier.languages.jvm.syntax import READER
from verifier.languages.syntax_tree import Node, parse_versions
from verifier.patch.diff import FileDiff
from verifier.patch.paths import names, suffix_of

_METHODS = names("method_declaration function_declaration")
_TYPES = names("""class_declaration interface_declaration enum_declaration record_declaration
    annotation_type_declaration object_declaration""")


def edited_tests(file: FileDiff) -> set[str]:
    """Named as the probe names them: without the class after which the file is called."""
    if not (trees := _trees(file)):
        return set()
    old, new = map(_methods, trees)
    stem = file.path.rpartition("/")[2].rpartition(".")[0]
    edited = (name for name, code in old.items() if new.get(name) != code)
    return {"::".join([file.path, *name[name[0] == stem :]]) for name in edited}


def removed_names(file: FileDiff) -> set[str] | None:
    if not (trees := _trees(file)):
        return None
    is_kotlin = suffix_of(file.path) != ".java"
    old, new = (
        {name for name, node in _declared(tree) if _is_public(node, by_default=is_kotlin)}
        for tree in trees
    )
    gone = old - new
    return {".".join(name) for name in gone if name[:-1] not in gone}


def _trees(file: FileDiff) -> tuple[Node, Node] | None:
    grammar = READER.grammars.get(suffix_of(file.path))
    return parse_versions(grammar, file) if grammar else None


def _methods(root: Node) -> dict[tuple[str, ...], list[str]]:
    """The tokens of all the methods that have each name."""
    found: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for name, node in _declared(root):
        if node.type in _METHODS:
            leaves = (each for each in node.walk() if not each.children)
            found[name] += [leaf.text for leaf in leaves if "comment" not in leaf.type]
    return found


def _declared(root: Node) -> Iterator[tuple[tuple[str, ...], Node]]:
    """Each type and method outside any code, with its name after those of the types around it."""
    for node in root.walk(lambda each: each.type in _METHODS or each.role == "value"):
        if node.type in _METHODS | _TYPES:
            owners = (each.child("name") for each in _with_owners(node))
            if name := tuple(each.text.strip("`") for each in owners if each)[::-1]:
                yield name, node


def _with_owners(node: Node) -> list[Node]:
    return [each for each in node.lineage() if each is node or each.type in _TYPES]


def _is_public(node: Node, *, by_default: bool) -> bool:
    def is_open(each: Node) -> bool:
        words = {n.text for c in each.children if c.type == "modifiers" for n in c.children}
        in_interface = each.parent is not None and each.parent.type == "interface_body"
        is_shown = by_default or in_interface or bool(words & {"public", "protected"})
        return is_shown and not words & {"private", "internal"}

    return all(map(is_open, _with_owners(node)))
