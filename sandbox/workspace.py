"""A workspace: a tree from the checkpoint, checked out in a hardened container."""

import hashlib
import os
import posixpath
import shlex
from collections.abc import Mapping
from dataclasses import replace

from sandbox.attributes import commit_as_git_would
from sandbox.build_cache import BUILD_ARCHIVE
from sandbox.channel import Channel
from sandbox.checkpoint import SUBMODULE, Checkpoint, Entry, File
from sandbox.clone import send_clone
from sandbox.content import Content
from sandbox.errors import TooLarge
from sandbox.home import HOME_ARCHIVE
from sandbox.limits import MAX_SNAPSHOT_BYTES, MAX_SNAPSHOT_FILES, MB
from sandbox.profile import HOME, STATE
from sandbox.recipe import BUILD_CACHE, TOOLS, WORKSPACE, Recipe
from sandbox.shell import Result, Shell
from sandbox.snapshot import CACHES, directories_of, large_files, read_archive, worth_keeping

__all__ = ["Result", "Workspace"]

_PREPARE_SECONDS = 900

# Git with a second index of our own, which a command that changes the clone's .git cannot affect.
_OUR_GIT = f"git --git-dir={STATE}/git --work-tree={WORKSPACE}"

# A copy of node_modules can be written to, but each container pays for it in time and memory.
# It may also take no more than a quarter of the room that is left.
_COPIED_MODULES_MB = 300

# This script passes its arguments to tar. Where a generated file clashes, the tree's file wins.
_RESTORE_SETUP_OUTPUT = f"""set -e; cd {WORKSPACE}
unpack() {{ LC_ALL=C tar -x --skip-old-files --no-same-owner --anchored --no-wildcards "$@"; }}
read -r kb _ <{TOOLS}/modules.size
errors=$(exec 2>&1; set +e
  unpack "$@" -f {TOOLS}/carried.tar
  room=$(($(stat -f -c '%a * %S' .) / 4096))
  if [ "$kb" -le {_COPIED_MODULES_MB * 1024} ] && [ "$kb" -le "$room" ]; then
    tar -c -b 512 -C {TOOLS}/modules --null -T {TOOLS}/modules.list -f - | unpack "$@" -b 512 -f -
  else
    unpack "$@" -f {TOOLS}/links.tar
  fi
  [ ! -f {BUILD_ARCHIVE} ] || unpack -C {BUILD_CACHE} -f {BUILD_ARCHIVE}
  unpack -C {HOME} -f {HOME_ARCHIVE}) || :
case $errors in
  *'No space left'* | *'Wrote only'*) echo No space left on device >&2; exit 1
esac"""

_REMEMBER_FILES = f"""set -e; cd {WORKSPACE}
rm -rf {STATE}/git; mkdir -p {STATE}/git/objects {STATE}/git/refs {STATE}/git/info
cp -p .git/HEAD .git/index .git/config {STATE}/git
cp .git/info/attributes {STATE}/git/info
printf '%s\\n' {shlex.join(CACHES)} >.git/info/exclude
git ls-files -z --others --exclude-standard --directory"""

_LIST_SIZES = f"cd {WORKSPACE} && xargs -0 stat --printf '%s %n\\0' -- 2>/dev/null || :"

# A missing file counts as deleted, so an unreadable file must be an error and not be left out.
_SEND_FILES = f"""set -e; cd {WORKSPACE}; exec 3>&1
errors=$(LC_ALL=C tar -c --no-recursion --ignore-failed-read --null -T - -f - 2>&1 >&3)
case $errors in *': Permission denied'*) printf '%s\\n' "$errors" >&2; exit 1; esac"""


class Workspace(Shell):
    def __init__(
        self, channel: Channel, recipe: Recipe, checkpoint: Checkpoint, commit: str
    ) -> None:
        super().__init__(channel, recipe)
        self._checkpoint = checkpoint
        self._commit = commit
        self._tree = ""
        self._content = Content(checkpoint, commit)
        # The recipe's `prepare` step that failed on the loaded tree, if one did.
        self.failed_preparation: Result | None = None
        # The size of each file that the last snapshot found too large.
        self.left_out: dict[str, int] = {}

    def load(self, tree: str) -> None:
        """Make the files those of `tree`, with what set-up generated and nothing else."""
        self._tree = tree
        self._content = send_clone(self, self._checkpoint, self._commit, tree)
        # A generated file must not bring back a package that the tree has removed.
        skipped = shlex.join(f"--exclude={path}" for path in self._removed_directories())
        restore = f"set -- {skipped}\n{_RESTORE_SETUP_OUTPUT}"
        if self.recipe.prepare:
            self.script(restore)
            results = (self.run(step, timeout=_PREPARE_SECONDS) for step in self.recipe.prepare)
            self.failed_preparation = next((each for each in results if each.exit_code), None)
            # Edits that `prepare` made to tracked files must not count as part of the change.
            self._ignore(self.script(_REMEMBER_FILES, limit=10 * MB), f"{_OUR_GIT} add --update")
        elif generated := self.script(f"{restore}\n{_REMEMBER_FILES}", limit=10 * MB):
            self._ignore(generated)

    def snapshot(self, largest_file: int | None = None) -> str:
        """Store the current files as a tree in the checkpoint, and return its id.

        A changed file of over `largest_file` bytes is not sent, and is listed in `left_out`.
        """
        touched = self._list(
            f"{_OUR_GIT} ls-files -z --modified --others --exclude-standard "
            + " ".join(f"--exclude={shlex.quote(pattern)}" for pattern in CACHES)
        )
        tracked = self._checkpoint.entries(self._tree)
        # A new file that .gitignore hides counts once it is added to the clone by force.
        forced = self._list(f"git diff --cached -z --name-only --no-renames {self._tree} || :")
        touched += [path for path in forced if path not in tracked]
        paths = (
            worth_keeping(self._outside_submodules(touched, tracked), tracked) if touched else []
        )
        if len(paths) > MAX_SNAPSHOT_FILES:
            raise TooLarge(f"{len(paths):,} files changed; the limit is {MAX_SNAPSHOT_FILES:,}.")
        self.left_out = self._larger_than(largest_file, paths) if largest_file and paths else {}
        if not (paths := [path for path in paths if path not in self.left_out]):
            return self._checkpoint.tree_of(self._tree)
        archive = self.script(_SEND_FILES, stdin=_listing(paths), limit=MAX_SNAPSHOT_BYTES)
        files = self._as_pointers(read_archive(archive, paths))
        return commit_as_git_would(self._checkpoint, self._tree, files)

    def _larger_than(self, limit: int, paths: list[str]) -> dict[str, int]:
        sizes = self.script(_LIST_SIZES, stdin=_listing(paths), limit=20 * MB)
        in_lfs = {large.file.stat().st_size for large in self._content.lfs.values()}
        return large_files(_paths(sizes), limit, in_lfs)

    def _ignore(self, listing: bytes, afterwards: str = ":") -> None:
        self.script(
            f"cd {WORKSPACE} && tee -a .git/info/exclude >{STATE}/git/info/exclude && {afterwards}",
            stdin=os.fsencode("".join(map(_ignore_rule, _paths(listing)))),
        )

    def _outside_submodules(self, paths: list[str], tracked: Mapping[str, Entry]) -> list[str]:
        """A submodule can be removed, but what is done inside one is no part of a change."""
        submodules = [path for path, entry in tracked.items() if entry.mode == SUBMODULE]
        if not submodules:
            return paths
        present = self._list(
            f'for path in {shlex.join(submodules)}; do [ -L "$path" ] || [ ! -d "$path" ] || '
            "printf '%s/\\0' \"$path\"; done"
        )
        return [path for path in paths if not f"{path}/".startswith(tuple(present))]

    def _as_pointers(self, files: dict[str, File | None]) -> dict[str, File | None]:
        """Git LFS content stays a pointer, even if it was moved or copied."""
        pointers = {large.oid: large.pointer for large in self._content.lfs.values()}
        for path, file in files.items() if pointers else ():
            if file and (pointer := pointers.get(hashlib.sha256(file.data).hexdigest())):
                files[path] = replace(file, data=pointer)
        return files

    def _removed_directories(self) -> list[str]:
        """Return the outermost directories that the commit has and the tree lacks."""
        before, after = map(self._checkpoint.entries, (self._commit, self._tree))
        removed = directories_of(before.keys() - after.keys())
        if removed:
            removed -= directories_of(after)
        return sorted(path for path in removed if posixpath.dirname(path) not in removed)

    def _list(self, command: str) -> list[str]:
        return _paths(self.script(f"cd {WORKSPACE} && {{ {command}; }}", limit=20 * MB))


def _listing(paths: list[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))


def _paths(listing: bytes) -> list[str]:
    return os.fsdecode(listing).split("\0")[:-1]


def _ignore_rule(path: str) -> str:
    escaped = "".join(f"\\{char}" if char in "\\*?[ " else char for char in path)
    return "/" + escaped.replace("\n", "?") + "\n"
