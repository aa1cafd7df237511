"""A run's records as plain files in one directory."""

import json
import os
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from agent.journal import JSON, Entry
from app.runs.host import Records

TRACE = "trace.jsonl"


class DirectoryRecords(Records):
    """Stores a run's records, and calls `watch` with each entry once it is on disk."""

    def __init__(self, directory: Path, watch: Callable[[Entry], None] = lambda _: None) -> None:
        directory.mkdir(parents=True, mode=0o700)  # a trace quotes the repository's code
        (directory / TRACE).touch()
        self.directory = directory
        self._watch = watch
        self._entries: list[Entry] = []
        self._lock = threading.Lock()

    def entries(self) -> Sequence[Entry]:
        with self._lock:
            return tuple(self._entries)

    def append(self, kind: str, data: JSON) -> None:
        with self._lock:
            entry = Entry(len(self._entries) + 1, kind, data, datetime.now(UTC))
            line = {"seq": entry.seq, "at": entry.at.isoformat(), "kind": kind, "data": data}
            with (self.directory / TRACE).open("a", encoding="utf-8") as trace:
                trace.write(json.dumps(line) + "\n")
            self._entries.append(entry)
            self._watch(entry)

    def keep(self, name: str, data: bytes) -> None:
        write_whole(self.directory / name, data)

    def kept(self, name: str) -> bytes | None:
        path = self.directory / name
        return path.read_bytes() if path.exists() else None


def new_directory(data_dir: Path, run_id: str = "") -> Path:
    """Where a command that starts now keeps its records."""
    return data_dir / "runs" / f"{time.strftime('%Y%m%d-%H%M%S')}-{run_id or secrets.token_hex(6)}"


def write_whole(path: Path, data: bytes) -> None:
    """Write a file atomically: an interruption leaves the old content or the new."""
    partial = path.with_name(f"{path.name}.{os.getpid()}.part")
    partial.write_bytes(data)
    partial.replace(path)
