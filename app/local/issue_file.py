"""An issue, as people save one in a file."""

import codecs
import re
from pathlib import Path

from app.local.repository import read_input

_LONGEST_TITLE = 256


def read_issue(path: Path) -> tuple[str, str]:
    data = read_input(path, "issue")
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return split_issue(data.decode("utf-16" if is_wide else "utf-8-sig", errors="replace"))


def split_issue(text: str) -> tuple[str, str]:
    """The first line is the title and the rest the body. One that is no title stays in the body."""
    text = re.sub(r"\r\n?", "\n", text).replace("\0", "").strip()
    first, _, rest = text.partition("\n")
    if len(first) > _LONGEST_TITLE or "<!--" in first or first.startswith("```"):
        return "", text
    return re.sub(r"^#+\s+", "", first).strip(), rest.strip()
