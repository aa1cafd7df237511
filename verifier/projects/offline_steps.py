"""The part of a policy's set-up that can be repeated on each tree, with no network."""

import re

_INSTALLS = re.compile(
    r"\b(apt(-get)?|apk|curl|wget|git clone|npm (ci|i)|uv sync|go (get|mod)|cargo fetch"
    r"|(pip3?|npm|pnpm|yarn|poetry|pipenv|pdm|bundle|gem|composer|conda|mamba|cargo|go)"
    r"( -\S+)* (install|add))\b"
)
_DOES_NOT_GENERATE = re.compile(rf"{_INSTALLS.pattern}|^\s*(cd|export|true|set)\b")


def without_installs(command: str) -> list[str]:
    """What is left of a set-up command when the parts that need the network are taken out."""
    # The separators are kept, and so is a word such as `then`, so that the rest still parses.
    pieces = re.split(r"(&&|\|\||;|(?<!\\)\n)", command)
    if not any(part.strip() and not _DOES_NOT_GENERATE.search(part) for part in pieces[::2]):
        return []
    return ["".join(_emptied(piece) if _INSTALLS.search(piece) else piece for piece in pieces)]


def _emptied(part: str) -> str:
    opening = re.findall(r"^\s*(?:(?:if|then|else|do|\{)\s+|\(\s*)*", part)[0]
    closes = part.count(")") - part.count("(") + opening.count("(")
    return f"{opening}:{')' * closes} "
