"""Small pieces of English, and ways to shorten text."""

import re
from collections.abc import Sequence


def plural(count: int, noun: str, several: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else several or noun + 's'}"


def some(names: Sequence[str], limit: int) -> str:
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def duration(seconds: float) -> str:
    if seconds < 9.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def sentence(text: str) -> str:
    text = text.strip()
    return text if not text or text[-1] in ".!?…" else f"{text}."


def spaces_shown(text: str) -> str:
    """Mark the spaces that Markdown would drop, since they may be all that differs."""
    return re.sub(r"^ +| +$|  +", lambda run: "␣" * len(run[0]), text)


def head(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[:limit].rstrip() + "…"


def tail(text: str, limit: int) -> str:
    """Return the end of a log, from the start of a line where there is one."""
    if len(text) <= limit:
        return text
    kept = text[len(text) - limit :]
    kept = kept.partition("\n")[2].strip("\n") or kept
    return f"[{plural(len(text) - len(kept), 'character')} cut]\n{kept}"
