"""Reads what a process prints, and passes it on as it comes."""

import os
import select
import subprocess
from collections.abc import Iterator
from typing import IO, BinaryIO


def lines_of(process: "subprocess.Popen[bytes]", pipe: IO[bytes], echo: BinaryIO) -> Iterator[str]:
    """It ends with the process, though a server that a test left running may keep the pipe open."""
    pending = b""
    while True:
        has_ended = process.poll() is not None
        if not select.select([pipe], [], [], 0 if has_ended else 0.1)[0]:
            if has_ended:
                return
            continue
        if not (data := os.read(pipe.fileno(), 1 << 16)):
            return
        echo.write(data)
        echo.flush()
        *lines, pending = (pending + data).split(b"\n")
        yield from (line.decode(errors="replace").rstrip("\r") for line in lines)
