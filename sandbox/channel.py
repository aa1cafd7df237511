"""Sends commands to a container's supervisor.sh over one stream, since `docker exec` is slow."""

import io
import os
import secrets
import shlex
import socket
import struct
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO

from sandbox.errors import ContainerLost, SandboxError, raise_if
from sandbox.limits import MAX_OUTPUT_BYTES
from sandbox.output import Output

_POLL_SECONDS = 0.2
_CHUNK = 256 * 1024
_FRAME_HEADER = struct.Struct(">BxxxL")
_STDOUT = 1


@dataclass(frozen=True)
class SupervisorReply:
    status: int
    stdout: Output
    stderr: Output
    out_of_memory: bool
    out_of_processes: bool
    # Whether the caller's `on_stderr` ended the command.
    stopped: bool = False


class MarkedStream:
    """Collects output up to a marker, then the rest of the marker's line."""

    def __init__(self, marker: bytes, limit: int) -> None:
        self.output = Output(limit)
        self.trailer: bytes | None = None
        self._marker = marker
        self._pending = b""

    def add(self, data: bytes) -> None:
        before, marker, after = (self._pending + data).partition(self._marker)
        if marker:
            self.output.add(before)
            self._pending = marker + after[:100]
            if b"\n" in after:
                self.trailer = after.partition(b"\n")[0]
        else:
            # The marker may be split between two frames.
            self.output.add(before[: -len(self._marker)])
            self._pending = before[-len(self._marker) :]


class Channel:
    def __init__(
        self,
        connection: socket.socket,
        cancelled: threading.Event,
        *,
        interrupt: Callable[[], None],
        explain_loss: Callable[[], SandboxError],
    ) -> None:
        connection.settimeout(_POLL_SECONDS)
        self._connection = connection
        self._cancelled = cancelled
        self._interrupt = interrupt
        self._explain_loss = explain_loss
        self._received = bytearray()
        self._enforced = (0, 0)
        self._deadline = 0.0
        self._on_stderr: Callable[[bytes], bool] | None = None
        self._stopped = False

    def wait_until_ready(self, timeout: float) -> str | None:
        """Wait for the supervisor's first line. If it did not start, return the runtime's error."""
        self._deadline = time.monotonic() + timeout
        error_text = Output(4000)
        while self._receive(_FRAME_HEADER.size):
            stream, data = self._frame()
            if stream == _STDOUT:
                return None
            error_text.add(data)
        if not error_text.total:
            raise self._explain_loss()
        return error_text.text.strip()

    def call(
        self,
        script: str,
        *,
        timeout: float,
        limit: int,
        stdin: bytes | IO[bytes] = b"",
        on_stderr: Callable[[bytes], bool] | None = None,
        keep_children: bool = False,
    ) -> SupervisorReply:
        """Run a script. Raise `ContainerLost` if there is no reply within `timeout`.

        `on_stderr` is also called, with nothing, while the script is silent. True kills the script.
        Every other process in the container is killed afterwards, unless `keep_children` is set.
        """
        self._on_stderr, self._stopped = on_stderr, False
        self._deadline = time.monotonic() + timeout
        source = io.BytesIO(stdin) if isinstance(stdin, bytes) else stdin
        size = source.seek(0, os.SEEK_END)
        source.seek(0)
        marker = secrets.token_hex(16)
        one_line = shlex.quote(script).replace("\n", "'\"$NL\"'")
        keep = " keep" if keep_children else ""
        self._send(f"request {marker} {size} {one_line}{keep}\n".encode(errors="surrogateescape"))
        while chunk := source.read(_CHUNK):
            self._send(chunk)
        return self._reply(marker.encode(), limit)

    def _reply(self, marker: bytes, limit: int) -> SupervisorReply:
        stdout, stderr = MarkedStream(marker, limit), MarkedStream(marker, 4000)
        flooded = False
        while stdout.trailer is None or stderr.trailer is None:
            stream, data = self._frame()
            (stdout if stream == _STDOUT else stderr).add(data)
            self._tell(b"" if stream == _STDOUT else data)
            if not flooded and stdout.output.total > max(limit, MAX_OUTPUT_BYTES):
                flooded = True
                self._interrupt()
        try:
            status, memory, processes = map(int, stdout.trailer.split())
        except ValueError:
            raise ContainerLost("A command broke the container's output stream.") from None
        before, self._enforced = self._enforced, (memory, processes)
        hit_limits = memory > before[0], processes > before[1]
        return SupervisorReply(status, stdout.output, stderr.output, *hit_limits, self._stopped)

    def _tell(self, data: bytes) -> None:
        if self._on_stderr and not self._stopped and self._on_stderr(data):
            self._stopped = True
            self._interrupt()

    def _send(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            self._check()
            try:
                rest = rest[self._connection.send(rest) :]
            except TimeoutError:
                continue
            except OSError:
                raise self._explain_loss() from None

    def _frame(self) -> tuple[int, bytes]:
        stream, length = _FRAME_HEADER.unpack(self._take(_FRAME_HEADER.size))
        return stream, self._take(length)

    def _take(self, count: int) -> bytes:
        if not self._receive(count):
            raise self._explain_loss()
        taken = bytes(self._received[:count])
        del self._received[:count]
        return taken

    def _receive(self, count: int) -> bool:
        """Read until `count` bytes are buffered. Return False if the stream ends first."""
        while len(self._received) < count:
            self._check()
            try:
                data = self._connection.recv(_CHUNK)
            except TimeoutError:
                self._tell(b"")
                continue
            except OSError:
                data = b""
            if not data:
                return False
            self._received += data
        return True

    def _check(self) -> None:
        raise_if(self._cancelled)
        if time.monotonic() > self._deadline:
            raise ContainerLost("The container stopped answering.")
