"""Text on its way to and from GitHub: cleaning, size limits and our hidden markers."""

import re

BODY_BYTES = 60_000

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_MARKER = re.compile(r"<!-- proofpatch:([^\s<>]+) -->\r?\n?")
_ELLIPSIS = "…"


def clean(text: str | None) -> str:
    """Replace NUL and lone surrogates, which neither Postgres nor UTF-8 will take."""
    return _UNSTORABLE.sub("\ufffd", text or "")


def cut(text: str, limit: int = BODY_BYTES) -> str:
    """Fit `text` into `limit` bytes of UTF-8, ending on a whole character."""
    text = clean(text)
    data = text.encode()
    if len(data) <= limit:
        return text
    return data[: limit - len(_ELLIPSIS.encode())].decode(errors="ignore") + _ELLIPSIS


def shorten(text: str, characters: int) -> str:
    text = clean(text)
    return text if len(text) <= characters else text[: characters - 1] + _ELLIPSIS


def mark(key: str, text: str) -> str:
    """Prefix `text` with a hidden marker. It is first, so quoted text cannot fake or hide it."""
    marker = f"<!-- proofpatch:{key} -->\n"
    if not _MARKER.fullmatch(marker):
        raise ValueError(f"A comment's key cannot be empty or hold spaces, < or >: {key!r}")
    return cut(marker + text).rstrip()


def unmark(body: str) -> tuple[str | None, str]:
    """Return the key and the text that `mark` was given. The key is None if there is no marker."""
    marker = _MARKER.match(body)
    return (marker[1], body[marker.end() :]) if marker else (None, body)
