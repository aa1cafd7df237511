"""A model's Markdown as HTML: paragraphs, lists, bold and code. Never a link, an image or a tag."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from markupsafe import Markup

from templates.wording import head

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_MAX_CHARACTERS = 20_000


def prose(text: str) -> Markup:
    return Markup(_markdown().render(head(text, _MAX_CHARACTERS)))


def phrase(text: str) -> Markup:
    """Render text that stands inside a sentence or a list item."""
    return Markup(_markdown().renderInline(head(text, _MAX_CHARACTERS)))


@cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    rules = ["list", "fence", "backticks", "emphasis", "newline"]
    markdown = MarkdownIt("zero", {"breaks": True}).enable(rules)
    for rule in ("em_open", "em_close", "strong_open", "strong_close"):
        markdown.add_render_rule(rule, _emphasis)
    return markdown


def _emphasis(_renderer: object, tokens: Sequence["Token"], index: int, *_: object) -> str:
    """Render only `**` as bold, so that `__init__.py` and `*args` read as they were written."""
    token = tokens[index]
    if token.markup != "**":
        return token.markup
    return "<strong>" if token.nesting > 0 else "</strong>"
