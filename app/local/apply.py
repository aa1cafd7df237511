"""Puts a verified change into a person's work tree: all of it, or none of it."""

import os
import stat
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath

from app.errors import ExplainedError
from app.local.repository import LocalRepository, run_git
from sandbox.checkpoint import EXECUTABLE, SUBMODULE, SYMLINK, Change
from templates.wording import some

# Settings under which an index of our own would write to .git, run hooks or overlook edits.
_PLAIN_INDEX = (
    "core.splitIndex=false",
    "core.ignoreStat=false",
    "core.sparseCheckout=false",
    f"core.hooksPath={os.devnull}",
)


class CannotApply(ExplainedError):
    """The change cannot be applied, and the work tree was left as it was."""


def check_applies(repository: LocalRepository, tree: str) -> None:
    """Raise CannotApply unless the change fits without overwriting any work. Nothing is written."""
    root, checkpoint = repository.root, repository.checkpoint
    if _git(root, "rev-parse", "--is-inside-work-tree") != "true\n":
        raise CannotApply(f"{root} has no work tree.")
    if _git(root, "rev-parse", "HEAD^{tree}").strip() != checkpoint.tree_of(repository.head):
        raise CannotApply(
            f"HEAD has moved from {repository.head[:12]}, "
            "so the result would not be the tree that was verified."
        )
    changes = checkpoint.changes(repository.head, tree)
    entries = [entry for change in changes for entry in (change.old, change.new) if entry]
    if submodules := {entry.path for entry in entries if entry.mode == SUBMODULE}:
        raise CannotApply(f"The change touches a submodule: {some(sorted(submodules), 5)}.")
    if edited := _edited(repository, changes):
        raise CannotApply(f"There are uncommitted changes in {some(sorted(edited), 5)}.")
    if others := _in_the_way(root, changes):
        raise CannotApply(f"An untracked or ignored file is in the way: {some(sorted(others), 5)}.")


def apply_change(repository: LocalRepository, tree: str) -> None:
    """Write the change to the work tree, and nothing to .git. Call it `uninterrupted`."""
    root, changes = repository.root, repository.checkpoint.changes(repository.head, tree)
    try:
        # Inside the work tree, since only a rename within one file system cannot fail halfway.
        with tempfile.TemporaryDirectory(prefix=".proofpatch-", dir=root) as name:
            scratch = Path(name)
            with _own_index(repository, tree) as env:
                paths = "".join(f"{change.path}\0" for change in changes if change.new)
                prefix = f"--prefix={scratch}/new/"
                _git(root, "checkout-index", prefix, "-z", "--stdin", stdin=paths, env=env)
            check_applies(repository, tree)
            _swap(root, scratch, changes)
    except OSError as error:
        path = error.filename2 or error.filename or root
        raise CannotApply(f"Cannot change {path}: {error.strerror}.") from error


def _edited(repository: LocalRepository, changes: Sequence[Change]) -> set[str]:
    root = repository.root
    names = ("--name-only", "-z", "--no-renames", "--ignore-submodules")
    staged = _git(root, "diff-index", "--cached", *names, "HEAD", "--")
    # An index of our own also sees edits that assume-unchanged or skip-worktree hide.
    old = repository.checkpoint.overlay(None, {c.path: c.old for c in changes if c.old})
    with _own_index(repository, old) as env:
        _git(root, "update-index", "-q", "--refresh", env=env)
        unstaged = _git(root, "diff-files", *names, env=env)
    return {change.path for change in changes}.intersection((staged + unstaged).split("\0"))


def _in_the_way(root: Path, changes: Sequence[Change]) -> set[str]:
    leaving = {change.path for change in changes if change.old}
    found: set[str] = set()
    for path in (change.path for change in changes if change.old is None):
        parents = [str(parent) for parent in reversed(PurePosixPath(path).parents[:-1])]
        first_other = next((name for name in parents if not _is_directory(root / name)), path)
        found.update(_files_at(root, first_other))
    return found - leaving


def _files_at(root: Path, name: str) -> Iterator[str]:
    if _is_directory(root / name):
        for child in (root / name).iterdir():
            yield from _files_at(root, f"{name}/{child.name}")
    elif os.path.lexists(root / name):
        yield name


def _swap(root: Path, scratch: Path, changes: Sequence[Change]) -> None:
    with ExitStack() as undo:
        for number, change in enumerate(changes):
            path, aside = root / change.path, scratch / str(number)
            if change.old:
                _keep_permissions(change, path, scratch / "new" / change.path)
                path.rename(aside)
                undo.callback(aside.rename, path)
        for change in (change for change in changes if change.new):
            path = root / change.path
            if _is_directory(path):  # by now it holds no file
                for directory, _, _ in os.walk(path, topdown=False):
                    Path(directory).rmdir()
                    undo.callback(Path(directory).mkdir)
            for parent in reversed(path.parents):
                if not parent.is_dir():
                    parent.mkdir()
                    undo.callback(parent.rmdir)
            (scratch / "new" / change.path).rename(path)
            undo.callback(path.unlink)
        undo.pop_all()
    for change in (change for change in changes if change.new is None):
        _remove_emptied_parents(root, change.path)


def _keep_permissions(change: Change, old: Path, new: Path) -> None:
    """Give the new file the old one's mode, of which git records only the executable bit."""
    if not (change.old and change.new) or SYMLINK in (change.old.mode, change.new.mode):
        return
    mode = stat.S_IMODE(old.stat().st_mode)
    if change.old.mode != change.new.mode:
        mode = mode | (mode & 0o444) >> 2 if change.new.mode == EXECUTABLE else mode & ~0o111
    new.chmod(mode)


def _remove_emptied_parents(root: Path, path: str) -> None:
    with suppress(OSError):  # the first one that is not empty
        for parent in PurePosixPath(path).parents[:-1]:
            if root / parent != Path.cwd():
                (root / parent).rmdir()


def _is_directory(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


@contextmanager
def _own_index(repository: LocalRepository, tree: str) -> Iterator[Mapping[str, str]]:
    """Yield variables that make git use our index and objects, with the user's own settings."""
    with repository.checkpoint.scratch() as scratch:
        objects = repository.checkpoint.path / "objects"
        env = {"GIT_INDEX_FILE": str(scratch / "index"), "GIT_OBJECT_DIRECTORY": str(objects)}
        _git(repository.root, "read-tree", tree, env=env)
        yield env


def _git(root: Path, *arguments: str, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
    settings = [part for setting in _PLAIN_INDEX for part in ("-c", setting)] if env else []
    done = run_git(root, *settings, *arguments, stdin=os.fsencode(stdin), env=env)
    if done.returncode:
        raise CannotApply(f"git {arguments[0]} failed: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout)
