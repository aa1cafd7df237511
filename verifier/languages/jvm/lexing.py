"""Tells code from comments and strings in Java, Kotlin and Groovy, without a syntax tree."""

import re

_NOT_CODE = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|\"\"\".*?(?:\"{3,}|\Z)|'''.*?(?:'''|\Z)"""
    r"""|"(?:\\.|\$\{[^{}\n]{0,200}\}|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?|`[^`\n]*`""",
    re.DOTALL,
)


def code_only(text: str) -> str:
    """The text at the same length, with spaces for comments and `_` for strings and `names`."""

    def blank(found: re.Match[str]) -> str:
        return re.sub(r"[^\n]", " " if found[0].startswith("/") else "_", found[0])

    return _NOT_CODE.sub(blank, text)


def without_comments(text: str) -> str:
    return _NOT_CODE.sub(lambda found: "" if found[0].startswith("/") else found[0], text)
