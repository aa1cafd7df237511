"""Holds the head and tail of a stream of any length."""


class Output:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._head = bytearray()
        self._tail = bytearray()
        self.total = 0

    def add(self, data: bytes) -> None:
        self.total += len(data)
        room = max(self._limit // 2 - len(self._head), 0)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[: max(len(self._head) + len(self._tail) - self._limit, 0)]

    @property
    def truncated(self) -> bool:
        return self.total > self._limit

    @property
    def data(self) -> bytes:
        return bytes(self._head + self._tail)

    @property
    def text(self) -> str:
        """The output as valid UTF-8 without NUL, so that it can go in a prompt or a database."""
        gap = f"\n[... {self.total - self._limit:,} bytes left out ...]\n" if self.truncated else ""
        joined = self._head + gap.encode() + self._tail
        return joined.decode(errors="replace").replace("\0", "\ufffd")
