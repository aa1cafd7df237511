"""A repository on the user's disk, as the local commands see it. It is never written to."""

import hashlib
import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from app.local.cache import cache_directory
from app.local.clone_sources import CloneSources
from app.local.exits import CommandError
from app.local.input_files import load_config, with_home
from app.local.terminal import say
from app.policy import Policy, read_policy
from sandbox.checkpoint import Checkpoint
from sandbox.errors import FetchFailed
from templates.wording import some

# Set when we are started from a git hook, and they would point git at another repository.
_GIT_LOCATIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


@dataclass(frozen=True)
class LocalRepository:
    root: Path
    subdirectory: str  # where --repo pointed, from the root; "" for the root itself
    checkpoint: Checkpoint
    head: str
    # Environments, and so the base's results in them, are shared only within a scope.
    scope: str
    # The images that this command has used for it, and that hold nothing of a patch.
    images: set[str] = field(default_factory=set, compare=False)

    def commit(self, revision: str) -> str:
        """Resolve a branch, tag or id, and bring its commit into the checkpoint."""
        return _copy(self.root, self.checkpoint, self._resolve(revision))

    def merge_base(self, revision: str) -> str:
        """The merge base of HEAD and `revision`, brought into the checkpoint."""
        if base := _git(self.root, "merge-base", self._resolve(revision), self.head):
            return self.commit(base)
        raise CommandError(f"HEAD and {revision} have no common history.{self.shallow_hint()}")

    def mention_uncommitted(self, *ignoring: Path | None) -> None:
        if left_out := uncommitted_paths(self.root, *ignoring):
            say(f"Uncommitted work is left out: {some(left_out, 3)}.")

    def policy(self, config: Path | None, commit: str | None = None) -> Policy:
        """`--config` if given; otherwise the policy committed at `commit`, or at HEAD."""
        return load_config(config) if config else read_policy(self.checkpoint, commit or self.head)

    def _resolve(self, revision: str) -> str:
        wanted = f"{revision}^{{commit}}"
        if commit := _git(self.root, "rev-parse", "--verify", "-q", "--end-of-options", wanted):
            return commit
        raise CommandError(f"{self.root} has no commit {revision!r}.{self.shallow_hint()}")

    def shallow_hint(self) -> str:
        shallow = _git(self.root, "rev-parse", "--is-shallow-repository") == "true"
        return " The clone is shallow: try `git fetch --unshallow`." if shallow else ""


def uncommitted_paths(directory: Path, *ignoring: Path | None) -> list[str]:
    """The changed and untracked files. `ignoring` has the command's own inputs."""
    status = _git(directory, "status", "--porcelain", "-z", "--no-renames", "-uall") or ""
    root = Path(_git(directory, "rev-parse", "--show-toplevel") or directory)
    inputs = {path.resolve() for path in ignoring if path}
    names = (record[3:] for record in status.split("\0") if record)
    return [name for name in names if root / name not in inputs]


def storage_of(directory: Path) -> Path:
    """The git directory that a repository shares with its worktrees."""
    if not directory.is_dir():
        raise CommandError(f"{directory} is not a directory.")
    found = run_git(directory, "rev-parse", "--git-common-dir")
    if found.returncode:
        said = os.fsdecode(found.stderr).strip().removeprefix("fatal: ")
        if said.startswith("not a git repository"):
            raise CommandError(f"{directory} is not in a git repository.")
        raise CommandError(f"Git cannot read {directory}: {said}")
    return (directory / os.fsdecode(found.stdout).removesuffix("\n")).resolve()


def open_repository(directory: Path) -> LocalRepository:
    """Copy HEAD into a checkpoint that is cached for this repository and its worktrees."""
    directory = with_home(directory).resolve()
    storage = storage_of(directory)
    root = Path(_git(directory, "rev-parse", "--show-toplevel") or storage)
    head = _git(root, "rev-parse", "--verify", "-q", "HEAD^{commit}")
    if not head:
        raise CommandError(f"{root} has no commit yet. Commit your files first.")
    if len(head) != 40:
        raise CommandError(f"{root} uses SHA-256 object names, which are not supported.")
    name = hashlib.sha256(os.fsencode(storage)).hexdigest()[:16]
    checkpoint = Checkpoint(cache_directory() / "checkpoints" / f"{name}.git")
    subdirectory = (_git(directory, "rev-parse", "--show-prefix") or "").rstrip("/")
    checkpoint.tidy()  # first, so that refusing a huge file does not wait for its packing
    head = _copy(root, checkpoint, head)
    checkpoint.deepen(root, head)
    checkpoint.fetch_tags(root)
    checkpoint.sources = CloneSources(checkpoint, head, root, storage)
    return LocalRepository(root, subdirectory, checkpoint, head, scope_of(root))


def _copy(root: Path, checkpoint: Checkpoint, commit: str) -> str:
    try:
        return checkpoint.fetch(root, commit)
    except FetchFailed as error:
        if not _git(root, "config", "--get-regexp", r"^remote\..*\.promisor$"):
            raise
        raise CommandError(
            f"{root} is a partial clone, and lacks files of its history. "
            "Get them with `git fetch --refetch --no-filter`."
        ) from error


def scope_of(clone: Path) -> str:
    """Return an id for this clone and its worktrees, which no later clone at its path has.

    A commit would not do, since a fork has the same ones. Git writes `description` once, when it
    makes a repository, and nothing in a clone or an archive can choose that file's change time.
    """
    storage = (clone / (_git(clone, "rev-parse", "--git-common-dir") or "")).resolve()
    description = storage / "description"
    made_at = description.stat().st_ctime_ns if description.exists() else storage.stat().st_ino
    facts = (str(storage), made_at, _git(clone, "config", "--local", "remote.origin.url"))
    return f"clone/{hashlib.sha256(ascii(facts).encode()).hexdigest()}"


def _git(directory: Path, *arguments: str) -> str | None:
    done = run_git(directory, *arguments)
    return None if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")


def run_git(
    directory: Path, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    """Git in the user's repository, with the user's configuration."""
    inherited = {name: value for name, value in os.environ.items() if name not in _GIT_LOCATIONS}
    try:
        return subprocess.run(
            ["git", "--no-optional-locks", "-c", "core.fsmonitor=", "-C", directory, *arguments],
            env={**inherited, **(env or {}), "LC_ALL": "C"},
            input=stdin,
            capture_output=True,
            check=False,
        )
    except FileNotFoundError as error:
        raise CommandError("Git is not installed, or not on PATH.") from error
