"""Puts a throw-away clone into a container: a commit, its history, submodules and Git LFS files."""

import io
import os
import re
import shlex
import tarfile
from collections.abc import Iterable, Mapping
from importlib.resources import files

from sandbox.checkpoint import Checkpoint
from sandbox.content import Content, content_of
from sandbox.footprint import Footprint, in_pages
from sandbox.history import History
from sandbox.limits import Limits
from sandbox.recipe import WORKSPACE
from sandbox.shell import Shell

# Line endings follow .gitattributes, as in any checkout. Every other conversion is switched off.
_ONLY_LINE_ENDINGS = "* -ident -filter -working-tree-encoding\n"

_UNPACK = "tar -x -m --no-same-owner -f -"
_EMPTY_WORKSPACE = f"""set -e; mkdir -p {WORKSPACE}; cd {WORKSPACE}
chmod -R u+rwX . 2>/dev/null || :
rm -rf -- * .[!.]* ..?*"""

_INDEX_BYTES_PER_FILE = 80
# HEAD, config and their like.
_SMALL_GIT_FILES = 16

_CONFIG = """\
[core]
repositoryformatversion = 0
filemode = true
[user]
name = Proofpatch
email = proofpatch@localhost
"""

_LFS_CONFIG = """\
[filter "large"]
smudge = sh .git/large/filter.sh smudge
clean = sh .git/large/filter.sh clean
"""


def measure_clone(checkpoint: Checkpoint, commit: str, limits: Limits) -> Footprint:
    """Return the room that a clone of the commit takes. Raise TooLarge if there is not as much."""
    repositories = _repositories(content_of(checkpoint, commit), commit).values()
    files = sum((_checked_out(content) for content, _ in repositories), Footprint())
    files.check(limits)  # from the listings alone, before a history is packed in vain
    whole = files + Footprint(git=sum(_git_bytes(*each) for each in repositories))
    whole.check(limits)
    return whole


def send_clone(shell: Shell, checkpoint: Checkpoint, commit: str, tree: str) -> Content:
    """Replace the workspace: HEAD is `commit`, and the files are `tree`."""
    content = content_of(checkpoint, tree)
    repositories = _repositories(content, commit)
    submodules = [path for path in repositories if path != "."]
    for path, (each, head) in repositories.items():
        git_dir = shlex.quote(f"{WORKSPACE}/{path}/.git")
        # The history is most of the bytes, so it is sent as it is stored and never copied.
        with History(each.checkpoint, head).stream() as history:
            shell.script(
                f"{_EMPTY_WORKSPACE if path == '.' else ''}\n"
                f"mkdir -p {git_dir} && {_UNPACK} -C {git_dir}",
                stdin=history,
            )
    with checkpoint.scratch() as scratch, (scratch / "clone.tar").open("w+b") as stream:
        with tarfile.open(fileobj=stream, mode="w") as archive:
            for path, (each, head) in repositories.items():
                _add_repository(archive, f"{path}/.git", each, head)
            # For freeze.sh, which keeps what set-up generates in them.
            listing = os.fsencode("".join(f"{path}\0" for path in submodules))
            add_files(archive, {".git/submodule-paths": listing})
        checkouts = "\n".join(
            f"git -C {shlex.quote(path)} read-tree -u --reset HEAD" for path in submodules
        )
        shell.script(
            f"set -e; cd {WORKSPACE}; {_UNPACK}\ngit read-tree -u --reset {tree}\n{checkouts}",
            stdin=stream,
        )
    return content


def add_files(archive: tarfile.TarFile, files: Mapping[str, bytes]) -> None:
    for name, data in files.items():
        member = tarfile.TarInfo(name)
        member.size, member.mode = len(data), 0o755 if data.startswith(b"#!") else 0o644
        archive.addfile(member, io.BytesIO(data))


def tar_of(files: Mapping[str, bytes]) -> bytes:
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as tar:
        add_files(tar, files)
    return stream.getvalue()


def tar_of_links(paths: Iterable[str], target: str, directories: Iterable[str] = ()) -> bytes:
    """Each path links to the same path under `target`. `tar -r` can add to the archive."""
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for path in directories:
            member = tarfile.TarInfo(path)
            member.type, member.mode = tarfile.DIRTYPE, 0o755
            archive.addfile(member)
        for path in paths:
            member = tarfile.TarInfo(path)
            member.type, member.linkname = tarfile.SYMTYPE, f"{target}/{path}"
            archive.addfile(member)
    return stream.getvalue()


def _repositories(content: Content, commit: str) -> dict[str, tuple[Content, str]]:
    """The clone and each submodule in it, with its HEAD, by path. The clone comes first."""
    return {".": (content, commit)} | {p: (each, each.revision) for p, each in content.nested()}


def _checked_out(content: Content) -> Footprint:
    entries = content.checkpoint.entries(content.revision)
    large = {path: each.file.stat().st_size for path, each in content.lfs.items()}
    return Footprint.of_files(large.get(path, entry.size) for path, entry in entries.items())


def _git_bytes(content: Content, commit: str) -> int:
    with History(content.checkpoint, commit).archive() as history:
        sizes = [member.size for member in history]
    for large in {large.oid: large for large in content.lfs.values()}.values():
        sizes += [large.file.stat().st_size, len(large.pointer)]
    paths = content.checkpoint.entries(content.revision)
    index = sum(_INDEX_BYTES_PER_FILE + len(path) for path in paths)
    # Git writes a new index beside the old one.
    return sum(map(in_pages, [*sizes, index, index])) + _SMALL_GIT_FILES * in_pages(1)


def _add_repository(archive: tarfile.TarFile, git_dir: str, content: Content, commit: str) -> None:
    rules = "".join(f"{_pattern(path)} filter=large\n" for path in content.lfs)
    metadata = {
        "HEAD": b"ref: refs/heads/main\n",
        "refs/heads/main": f"{commit}\n".encode(),
        "config": (_CONFIG + (_LFS_CONFIG if content.lfs else "")).encode(),
        "info/attributes": os.fsencode(_ONLY_LINE_ENDINGS + rules),
    }
    if content.lfs:
        metadata["large/filter.sh"] = files("sandbox").joinpath("lfs_filter.sh").read_bytes()
    for large in {large.oid: large for large in content.lfs.values()}.values():
        metadata[f"large/{large.oid}.pointer"] = large.pointer
        archive.add(large.file, f"{git_dir}/large/{large.oid}")
    add_files(archive, {f"{git_dir}/{name}": data for name, data in metadata.items()})
    if content.revision != commit:
        with content.checkpoint.scratch() as scratch:
            content.checkpoint.pack(content.revision, commit, scratch)
            for pack in scratch.glob("pack-*"):
                archive.add(pack, f"{git_dir}/objects/pack/{pack.name}")


def _pattern(path: str) -> str:
    """A pattern for .gitattributes that matches this path alone."""
    glob = re.sub(r"[\\*?\[]", r"\\\g<0>", path)
    return '"/' + re.sub(r'["\\\n]', lambda found: f"\\{ord(found[0]):03o}", glob) + '"'
