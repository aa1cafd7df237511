"""Runs git on the host, without the user's git configuration or the secrets in our environment."""

import os
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from sandbox.errors import EngineUnavailable, GitError
from sandbox.process_group import run_in_group

TIMEOUT_SECONDS = 900
_SLOWEST_BYTES_PER_SECOND = 1000

_INHERITED = {
    "PATH", "HOME", "TMPDIR", "XDG_CONFIG_HOME", "SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO",
    "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "ALL_PROXY",
}  # fmt: skip

_FIXED = {
    "LC_ALL": "C",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    # A fixed identity and date make a commit's id a function of its content.
    **{
        f"GIT_{role}_{field}": value
        for role in ("AUTHOR", "COMMITTER")
        for field, value in (
            ("NAME", "Proofpatch"),
            ("EMAIL", "proofpatch@localhost"),
            ("DATE", "2020-01-01T00:00:00Z"),
        )
    },
}


_Run = Callable[..., subprocess.CompletedProcess[Any]]


@dataclass(frozen=True)
class FetchLimits:
    """The time limits of a fetch, and the event that cancels it."""

    # How long an HTTP transfer may stay below the slowest accepted speed.
    stall_seconds: int = 60
    overall_seconds: float = TIMEOUT_SECONDS
    # How long to wait for somebody else's fetch into the same repository.
    lock_seconds: float = TIMEOUT_SECONDS
    cancelled: threading.Event = field(default_factory=threading.Event)


def git(
    repository: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> bytes:
    """Run a command in one of our own bare repositories and return its output."""
    run: _Run = partial(subprocess.run, input=stdin, capture_output=True, timeout=TIMEOUT_SECONDS)
    return _output(run, repository, args, env or {})


def diff_texts(old: bytes, new: bytes) -> str:
    """Git's hunks, with no context, between two texts that are in no repository."""

    def run(*args: Any, **options: Any) -> subprocess.CompletedProcess[bytes]:
        done = subprocess.run(
            *args, **options, capture_output=True, timeout=TIMEOUT_SECONDS, check=False
        )
        # Its status is 1 both when the texts differ and when it fails.
        done.returncode = 0 if done.returncode == 1 and done.stdout else done.returncode
        return done

    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "old").write_bytes(old)
        Path(directory, "new").write_bytes(new)
        arguments = ("diff", "--no-index", "--unified=0", "--no-indent-heuristic", "old", "new")
        return _output(run, Path(directory), arguments, {}).decode(errors="replace")


def git_fetch(repository: Path, *args: str, env: Mapping[str, str], limits: FetchLimits) -> None:
    stall_limit = {
        "GIT_HTTP_LOW_SPEED_LIMIT": str(_SLOWEST_BYTES_PER_SECOND),
        "GIT_HTTP_LOW_SPEED_TIME": str(limits.stall_seconds),
    }
    git_in_group(repository, "fetch", *args, env={**env, **stall_limit}, limits=limits)


def git_in_group(
    repository: Path, *args: str, env: Mapping[str, str] | None = None, limits: FetchLimits
) -> None:
    """Run git in a process group, so that a timeout or a cancel also ends its helper processes."""
    run = partial(run_in_group, timeout=limits.overall_seconds, cancelled=limits.cancelled)
    _output(run, repository, args, env or {})


def _output(run: _Run, repository: Path, args: tuple[str, ...], env: Mapping[str, str]) -> bytes:
    inherited = {name: value for name, value in os.environ.items() if name.upper() in _INHERITED}
    try:
        done = run(
            ["git", "--git-dir=.", *args], cwd=repository, env={**inherited, **_FIXED, **env}
        )
    except FileNotFoundError as error:
        raise GitError(f"Cannot run git: {error.filename} was not found.") from error
    except subprocess.TimeoutExpired as error:
        raise GitError(f"git {args[0]} took over {error.timeout:g} seconds.") from error
    if done.returncode == 0:
        return bytes(done.stdout)
    message = done.stderr.decode(errors="replace").strip()
    if "No space left on device" in message:
        raise EngineUnavailable("The disk is full.")
    raise GitError(message or f"git {args[0]} exited with status {done.returncode}.")
