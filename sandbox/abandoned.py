"""Tells which containers were left by a process that could not clean up, as after a SIGKILL."""

import hashlib
import os
import socket
import uuid
from functools import cache
from pathlib import Path

PROCESS_LABEL = "dev.proofpatch.process"
# Far longer than any live process lets a container wait for its start.
NEVER_STARTED_SECONDS = 3600


def this_process() -> str:
    return f"{_process_table()}/{os.getpid()}"


def has_ended(process: str) -> bool:
    """False where we cannot know: machines, and containers on one, may share an engine."""
    table, _, pid = process.partition("/")
    if table != _process_table() or not pid.isdecimal():
        return False
    try:
        os.kill(int(pid), 0)  # sends nothing
    except (PermissionError, OverflowError):
        return False
    except ProcessLookupError:
        return True
    return False


@cache
def _process_table() -> str:
    """An id for the place in which a process id means what it means to us."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
        place = f"{boot} {Path('/proc/self/ns/pid').readlink()}"
    except OSError:  # not Linux
        place = str(uuid.getnode())
    return hashlib.sha256(os.fsencode(f"{socket.gethostname()} {place}")).hexdigest()[:16]
