"""Reads a clone's uncommitted work into the checkpoint, as the tree that a commit of it would have.

The person's own git does the reading, so their line endings, filters and ignore rules apply. It is
given a copy of the index and the checkpoint's object store, so it writes to neither of theirs.
"""

import os
import shutil
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from app.local.exits import CommandError
from app.local.input_files import with_home
from app.local.repository import LocalRepository, run_git
from sandbox.checkpoint import SUBMODULE
from sandbox.git import git
from sandbox.limits import MAX_CHANGED_FILE_BYTES, MAX_SNAPSHOT_BYTES, MAX_SNAPSHOT_FILES, MB
from sandbox.snapshot import is_cache, worth_keeping
from templates.wording import plural, some

_SETTINGS = (
    # A split index would write its shared half into their repository, and an index hook would fire.
    "core.splitIndex=false",
    f"core.hooksPath={os.devnull}",
    # With any of these the other way, git can overlook a file that has changed.
    "core.ignoreStat=false",
    "core.sparseCheckout=false",
    "core.trustctime=true",
    "core.checkStat=default",
    # A file that is too large to judge goes straight into a pack, and is not worth compressing.
    f"core.bigFileThreshold={MAX_CHANGED_FILE_BYTES}",
    "pack.compression=0",
)
_PLAINLY = tuple(word for setting in _SETTINGS for word in ("-c", setting))


class WorkingTree(NamedTuple):
    tree: str
    # Untracked paths that are not in the tree: build output, other repositories and inputs.
    left_out: list[str]


def read_working_tree(repository: LocalRepository, inputs: Iterable[Path | None]) -> WorkingTree:
    """`inputs` are the command's own files. They are no part of the work unless git tracks them."""
    root, checkpoint = repository.root, repository.checkpoint
    if _git(root, "rev-parse", "--is-inside-work-tree").strip() != b"true":
        raise CommandError(f"{root} has no working tree, so nothing in it is uncommitted.")
    _refuse_what_is_unfinished(root)

    staged = [record.split("\t", 1) for record in _records(root, "ls-files", "--stage")]
    untracked = _records(root, "ls-files", "--others", "--exclude-standard")
    own = {with_home(path).resolve() for path in inputs if path}
    kept = worth_keeping(untracked, [path for _, path in staged])
    new = [path for path in kept if root / path not in own]
    _refuse_too_much(root, new)
    _copy_staged_files(repository, [facts.split()[:2] for facts, _ in staged])

    index = root / os.fsdecode(_git(root, "rev-parse", "--git-path", "index")).removesuffix("\n")
    with checkpoint.scratch() as scratch:
        with suppress(FileNotFoundError):
            # With its time, from which git knows whether a file's recorded state can be trusted.
            shutil.copy2(index, scratch / "index")
        env = {
            "GIT_INDEX_FILE": str(scratch / "index"),
            "GIT_OBJECT_DIRECTORY": str(checkpoint.path / "objects"),
        }
        _stop_overlooking(root, env)
        _git(root, *_PLAINLY, "add", "--update", env=env)
        listing = os.fsencode("".join(f"{path}\0" for path in new))
        adding = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        _git(root, *_PLAINLY, *adding, stdin=listing, env=env)
        tree = _git(root, *_PLAINLY, "write-tree", env=env).decode().strip()
    return WorkingTree(tree, sorted(p for p in {*untracked} - {*new} if not is_cache(p)))


def _stop_overlooking(root: Path, env: Mapping[str, str]) -> None:
    """Enter each assume-unchanged or skip-worktree file afresh, so that git reads it from disk.

    A skip-worktree file that is absent keeps its mark: a sparse checkout has not deleted it.
    """
    entries = []
    for record in _records(root, *_PLAINLY, "ls-files", "--stage", "-v", env=env):
        mark, entry = record.split(" ", 1)
        path = root / entry.partition("\t")[2]
        if mark == "h" or (mark in "Ss" and os.path.lexists(path)):
            entries.append(f"{entry}\0")
    listing = os.fsencode("".join(entries))
    _git(root, *_PLAINLY, "update-index", "-z", "--index-info", stdin=listing, env=env)


def _refuse_what_is_unfinished(root: Path) -> None:
    unmerged = _records(root, "ls-files", "--unmerged")
    if conflicts := sorted({record.partition("\t")[2] for record in unmerged}):
        raise CommandError(
            f"A merge is unresolved in {some(conflicts, 3)}. "
            "Resolve each conflict and `git add` the file, or abort the merge."
        )
    status = ("status", "--porcelain=v2", "--no-renames", "-uno", "--ignore-submodules=untracked")
    changes = (record.split(" ", 8) for record in _records(root, *status))
    # The third field reads S.M. for a submodule whose own files are modified.
    if dirty := [fields[8] for fields in changes if fields[0] == "1" and fields[2][2] == "M"]:
        raise CommandError(
            f"There is uncommitted work inside the submodule {some(dirty, 3)}, "
            "which no check would see. Commit it there first."
        )


def _refuse_too_much(root: Path, new: Collection[str]) -> None:
    sizes = {path: (root / path).lstat().st_size for path in new}
    if len(sizes) > MAX_SNAPSHOT_FILES or sum(sizes.values()) > MAX_SNAPSHOT_BYTES:
        raise CommandError(
            f"Too much is untracked: {plural(len(sizes), 'file')} of {sum(sizes.values()) // MB} "
            f"MB, the largest being {max(sizes, key=sizes.__getitem__)}. "
            "Put what is no part of the change in .gitignore, and `git add` the rest."
        )


def _copy_staged_files(repository: LocalRepository, staged: Iterable[list[str]]) -> None:
    """Git does not read a file again once it is staged, so its content must be brought over."""
    checkpoint = repository.checkpoint
    committed = {entry.sha for entry in checkpoint.entries(repository.head).values()}
    if wanted := {sha for mode, sha in staged if mode != SUBMODULE} - committed:
        listing = "".join(f"{sha}\n" for sha in wanted).encode()
        packing = ("pack-objects", "--quiet", "--stdout", "--window=0", "--compression=0")
        pack = _git(repository.root, *packing, stdin=listing)
        git(checkpoint.path, "unpack-objects", "-q", stdin=pack)


def _records(root: Path, *arguments: str, env: Mapping[str, str] | None = None) -> list[str]:
    return os.fsdecode(_git(root, *arguments, "-z", env=env)).split("\0")[:-1]


def _git(
    root: Path, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> bytes:
    done = run_git(root, *arguments, stdin=stdin, env=env)
    if done.returncode:
        raise CommandError(f"Git cannot read the working tree: {os.fsdecode(done.stderr).strip()}")
    return done.stdout
