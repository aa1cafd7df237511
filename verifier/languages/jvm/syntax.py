"""What the nodes of the Java and Kotlin grammars mean to us."""

from verifier.languages.compiled import Reader, Syntax
from verifier.languages.syntax_tree import Node
from verifier.patch.paths import names

_COMMENTS = names("line_comment block_comment")
# Whatever is directly in one of these is a declaration, an import or an initialiser.
_BODIES = names("""program source_file class_body interface_body enum_body_declarations
    annotation_type_body enum_class_body""")
_NEEDED = names("package_declaration package_header enum_entry { } ; ,")


def _is_comment(node: Node) -> bool:
    return node.type in _COMMENTS


def _is_removable(node: Node) -> bool:
    if not (body := node.parent) or body.type not in _BODIES or node.type in _NEEDED:
        return False
    # An anonymous class that lost a method would still compile, and might behave otherwise.
    return not any(
        n.type in ("object_creation_expression", "object_literal") for n in body.lineage()
    )


JAVA = Syntax(
    grammar="tree_sitter_java:language",
    functions=names("""method_declaration constructor_declaration compact_constructor_declaration
        static_initializer lambda_expression"""),
    blocks=names("block constructor_body switch_block_statement_group switch_rule"),
    imports=names("import_declaration"),
    is_ignored=_is_comment,
    is_removable=_is_removable,
)

KOTLIN = Syntax(
    grammar="tree_sitter_kotlin:language",
    functions=names("""function_declaration secondary_constructor anonymous_initializer getter
        setter lambda_literal anonymous_function"""),
    blocks=names("block lambda_literal when_expression"),
    imports=names("import"),
    is_ignored=_is_comment,
    is_removable=_is_removable,
)

READER = Reader({".java": JAVA, ".kt": KOTLIN, ".kts": KOTLIN})
