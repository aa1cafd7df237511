"""The probe's options from the verifier, and its events in return: one JSON object a line."""

from __future__ import annotations

import json
import os
import re
from functools import lru_cache
from os import write
from typing import Any

DIRECTORY = os.environ["PROOFPATCH_PROBE"]
ROOT = "/workspace/"
# Bound now, because tests replace these with mocks.
_encode = json.JSONEncoder().encode
_open, _close = os.open, os.close

with open(f"{DIRECTORY}/options.json", encoding="utf-8") as _stream:  # noqa: PTH123
    OPTIONS: dict[str, Any] = json.load(_stream)


def emit(event: str, **facts: Any) -> None:
    # Opened each time: tests close descriptors and fork.
    descriptor = _open(f"{DIRECTORY}/events", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    try:
        write(descriptor, (_encode({"event": event, **facts}) + "\n").encode())
    finally:
        _close(descriptor)


def emit_skipped_file(file: str, reason: str) -> None:
    """A file that skips itself is never collected, so its tests are counted from its text."""
    try:
        with open(ROOT + file, encoding="utf-8", errors="replace") as stream:  # noqa: PTH123
            names = re.findall(r"\bdef (test\w*)", stream.read())
    except OSError:
        names = []
    for name in (f"{file}::{name}" for name in names or ["(the file)"]):
        emit("test", id=name, function=name, file=file, status="skipped", message=shorten(reason))


@lru_cache(maxsize=None)  # noqa: UP033
def in_repository(filename: str) -> str | None:
    """The file's path from the repository's root, or None if it is elsewhere."""
    if filename.startswith("<"):
        return None
    real = os.path.realpath(filename)
    return real[len(ROOT) :] if real.startswith(ROOT) else None


def is_named(test_id: str) -> bool:
    """Whether the agent asked for this test. Unlike the verifier, it may give only a title."""
    file, separator, rest = test_id.partition("::")
    return any(
        (name["files"] is None or file in name["files"])
        and re.search(name["pattern"], rest if separator else file)
        for name in OPTIONS["named"]
    )


def shorten(message: str) -> str:
    return message if len(message) <= 2000 else f"{message[:600]}\n...\n{message[-1400:]}"
