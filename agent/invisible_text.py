"""Remove what a reader of rendered Markdown would not see, so the model reads what people read."""

import re
import unicodedata

from markdown_it import MarkdownIt

# Drawn as nothing, although Unicode files them as letters, marks or symbols.
_BLANKS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0000-\U000e0fff]"
)
# Persian, Indic scripts and emoji need these to be spelled correctly.
_JOINERS = "\u200c\u200d\ufe0f"
_UNUSUAL = re.compile(r"[^\t\n -~]")
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_LINE_BREAK = re.compile("\r\n?|[\x85\u2028\u2029]")

_HIDDEN_BLOCK = re.compile(
    r"<!--(?:-?>|.*?(?:-->|\Z))|<\?.*?(?:>|\Z)|<!\[CDATA\[.*?(?:>|\Z)|<![a-z].*?(?:>|\Z)",
    re.DOTALL | re.IGNORECASE,
)
_INLINE_MARK = re.compile(r"\\.|`+|<!--", re.DOTALL)


def visible_text(markdown: str) -> str:
    # Comments go first: an invisible character can decide whether a line opens a code block.
    text = _without_hidden_markup(re.sub("\r\n?", "\n", markdown.removeprefix("\ufeff")))
    return without_invisible(text).strip()


def without_invisible(text: str) -> str:
    text = _LINE_BREAK.sub("\n", _COLOUR_CODE.sub("", text))
    return _UNUSUAL.sub(lambda found: "" if _is_invisible(text, found.start()) else found[0], text)


def invisible_characters(text: str) -> list[str]:
    """The distinct invisible characters, as U+XXXX: a report may be about one of them."""
    text = _LINE_BREAK.sub("\n", _COLOUR_CODE.sub("", text.removeprefix("\ufeff")))
    found = {mark[0] for mark in _UNUSUAL.finditer(text) if _is_invisible(text, mark.start())}
    return [f"U+{ord(character):04X}" for character in sorted(found)]


def _is_invisible(text: str, index: int) -> bool:
    character = text[index]
    if character in _JOINERS and index > 0:
        before = text[index - 1]
        if before == "\ufe0f" and character == "\u200d":
            return _is_invisible(text, index - 1)
        return before.isascii() or before in _JOINERS or _is_invisible(text, index - 1)
    return unicodedata.category(character) in ("Cc", "Cf", "Cs") or bool(_BLANKS.match(character))


def _without_hidden_markup(text: str) -> str:
    """Drop HTML comments and unused link definitions, except in code, where they show."""
    lines = [f"{line}\n" for line in text.split("\n")]
    lowered = text.lower()
    for token in (
        MarkdownIt("commonmark", {"inline_definitions": True}).disable("inline").parse(text)
    ):
        if token.map is None:
            continue
        start, end = token.map
        block = "".join(lines[start:end])
        if token.type == "html_block":
            block = _HIDDEN_BLOCK.sub("", block)
        elif token.type == "inline":
            block = _without_inline_comments(block)
        elif token.type == "definition":
            label = f"[{token.meta['label']}]"
            used = lowered.count(label.lower()) > lowered.count(f"{label.lower()}:")
            block = f"{label}: {token.meta['url']}\n" if used else ""
        else:
            continue
        lines[start:end] = [block] + [""] * (end - start - 1)
    return "".join(lines)


def _without_inline_comments(paragraph: str) -> str:
    kept = []
    start = position = 0
    while mark := _INLINE_MARK.search(paragraph, position):
        position = mark.end()
        if mark[0] == "<!--":
            end = paragraph.find("-->", mark.start() + 2)
            if end < 0:
                break
            kept.append(paragraph[start : mark.start()])
            start = position = end + 3
        elif mark[0].startswith("`"):
            closing = re.compile(f"(?<!`){mark[0]}(?!`)").search(paragraph, position)
            position = closing.end() if closing else position
    return "".join(kept) + paragraph[start:]
