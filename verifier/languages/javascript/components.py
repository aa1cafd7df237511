"""Finds the script in a Vue, Svelte or Astro component."""

import re

from verifier.patch.paths import suffix_of

_SCRIPT = re.compile(rb"""(?ms)^<script((?:\s(?:"[^"]*"|'[^']*'|[^>"'])*)?)>(.*?)</script>""")
_FRONT_MATTER = re.compile(rb"(?s)\A\s*---()(.*?)\n---")
_DIALECT = re.compile(rb"""\b(?:lang|type)=["']?([\w/+-]+)""")
_SUFFIXES = {b"js": ".jsx", b"jsx": ".jsx", b"module": ".jsx", b"ts": ".ts", b"tsx": ".tsx"}


def script_of(path: str, content: bytes) -> tuple[str, bytes] | None:
    """The script's suffix, and its text on the lines that it has in the component."""
    if suffix_of(path) not in (".vue", ".svelte", ".astro"):
        return None
    is_astro = suffix_of(path) == ".astro"
    suffix, text = ".ts" if is_astro else ".jsx", b""
    for block in (_FRONT_MATTER if is_astro else _SCRIPT).finditer(content):
        if dialect := _DIALECT.search(block[1]):
            if dialect[1] not in _SUFFIXES:
                continue
            suffix = _SUFFIXES[dialect[1]]
        text += b"\n" * (content.count(b"\n", 0, block.start(2)) - text.count(b"\n")) + block[2]
    return suffix, text
