"""A journal that is kept in memory."""

from datetime import UTC, datetime
from threading import Lock

from agent.journal import Entry


class MemoryJournal:
    def __init__(self, entries=()):
        self._entries = list(entries)
        self._lock = Lock()

    def entries(self):
        return tuple(self._entries)

    def append(self, kind, data):
        with self._lock:
            self._entries.append(Entry(len(self._entries) + 1, kind, data, datetime.now(UTC)))
