"""A bare git copy of each repository, fetched incrementally. It is only a cache."""

import shutil
import threading
import time
from dataclasses import replace
from pathlib import Path

from app.github.repository import Repository
from sandbox.checkpoint import Checkpoint, FetchInProgress
from sandbox.errors import FetchFailed, GitError, TooLarge
from sandbox.git import FetchLimits

_GONE = ("not our ref", "couldn't find remote ref", "unadvertised object")
# A run that waits longer than this for another run's fetch is requeued, which frees its slot.
_LOCK_SECONDS = 5


class Mirrors:
    def __init__(self, directory: Path, largest_mb: int) -> None:
        self._directory = directory
        self._largest_mb = largest_mb
        self.limits = FetchLimits(lock_seconds=_LOCK_SECONDS)
        self._repairing: dict[int, threading.Lock] = {}
        self._repaired_at: dict[int, float] = {}

    def open(
        self,
        repository_id: int,
        cancelled: threading.Event | None = None,
        seconds: float | None = None,
    ) -> Checkpoint:
        """Open a mirror whose fetches end when `cancelled` is set or, by default, at shutdown."""
        limits = replace(
            self.limits,
            cancelled=cancelled or self.limits.cancelled,
            overall_seconds=seconds or self.limits.overall_seconds,
        )
        checkpoint = Checkpoint(self._directory / f"{repository_id}.git", limits)
        checkpoint.path.touch()  # tells the sweep that it is in use
        return checkpoint

    def stop_fetching(self) -> None:
        """End the fetches of the mirrors that were opened without a `cancelled` event."""
        self.limits.cancelled.set()

    def repair(self, repository_id: int, since: float) -> bool:
        """Delete the mirror if it is damaged. True if that happened after `since` (monotonic)."""
        path = self._directory / f"{repository_id}.git"
        with self._repairing.setdefault(repository_id, threading.Lock()):
            if path.exists() and not _is_sound(path):
                shutil.rmtree(path, ignore_errors=True)
                self._repaired_at[repository_id] = time.monotonic()
            return self._repaired_at.get(repository_id, since) > since

    def fetch(self, checkpoint: Checkpoint, repository: Repository, *commits: str) -> None:
        if not (missing := [commit for commit in commits if not checkpoint.is_fetched(commit)]):
            return
        info = repository.info()
        if (size_mb := info.size_kb // 1024) > self._largest_mb:
            raise TooLarge(
                f"The repository is {size_mb:,} MB, and this server's limit is "
                f"{self._largest_mb:,} MB (PROOFPATCH_REPOSITORY_MB)."
            )
        token = repository.read_token()
        for commit in missing:
            try:
                checkpoint.fetch(info.clone_url, commit, token)
            except FetchFailed as error:
                if any(sign in str(error) for sign in _GONE):
                    raise GitError(f"Commit {commit[:12]} is no longer on GitHub.") from error
                raise
        checkpoint.fetch_tags(info.clone_url, token)
        checkpoint.tidy()


def _is_sound(path: Path) -> bool:
    try:
        Checkpoint(path, FetchLimits(lock_seconds=_LOCK_SECONDS)).check()
    except FetchInProgress:
        return True  # if it is damaged, the fetch that is under way will fail and ask again
    except GitError:
        return False
    return True
