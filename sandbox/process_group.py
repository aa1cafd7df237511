"""Runs a command on the host so that none of the processes that it starts can outlive it."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from sandbox.errors import Cancelled

_POLL_SECONDS = 0.1
# Time for git to remove its lock files after SIGTERM.
_GRACE_SECONDS = 1.0
# The group's leader. It ends the group when its input closes, which happens even if we are killed.
_WATCHDOG = ("/bin/sh", "-c", "read -r line; kill -TERM 0")


def run_in_group(
    command: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    cancelled: threading.Event,
) -> subprocess.CompletedProcess[bytes]:
    """Like `subprocess.run`, but a timeout or a cancellation also kills the command's children."""
    deadline = time.monotonic() + timeout
    with _started(command, cwd, env) as process:
        while not cancelled.is_set():
            with suppress(subprocess.TimeoutExpired):
                output, errors = process.communicate(timeout=_POLL_SECONDS)
                return subprocess.CompletedProcess(command, process.returncode, output, errors)
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(command, timeout)
    raise Cancelled()


@contextmanager
def _started(
    command: Sequence[str], cwd: Path, env: Mapping[str, str]
) -> Iterator[subprocess.Popen[bytes]]:
    with (
        subprocess.Popen(_WATCHDOG, stdin=subprocess.PIPE, env={}, process_group=0) as leader,
        subprocess.Popen(
            command,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            process_group=leader.pid,
        ) as process,
    ):
        try:
            yield process
        finally:
            # The leader is not yet waited for, so its id cannot have gone to another group.
            _signal(leader.pid, signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                process.wait(_GRACE_SECONDS)
            _signal(leader.pid, signal.SIGKILL)


def _signal(group: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS gives the latter for a dead group
        os.killpg(group, number)
