"""Decides which of a container's files belong to a change. The container is not trusted."""

import io
import tarfile
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from sandbox.checkpoint import EXECUTABLE, REGULAR, SYMLINK, File
from sandbox.errors import SandboxError, TooLarge
from sandbox.limits import MAX_SNAPSHOT_BYTES, MB

# Tools rewrite these as they run. They are never part of a change, even where they are tracked.
CACHES = (
    "__pycache__", "*.py[co]", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis",
    ".tox", ".nox", "*.egg-info", ".eggs", ".coverage", ".coverage.*", ".nyc_output",
    ".eslintcache", "*.tsbuildinfo", ".DS_Store",
)  # fmt: skip

# These names may also be source, so they are left out only where the repository has no such path.
_OUTPUT_DIRECTORIES = (
    "node_modules", "htmlcov", ".venv", ".cache", ".next", ".turbo", ".tap", ".gradle", ".kotlin",
)  # fmt: skip
_OUTPUT_FILES = ("*.o", "*.so", "*.class", "*.orig", "*.rej", "*.swp", "nohup.out", "coverage.xml")
# These are output only at the top of a project. Elsewhere, as in tests/coverage, they are source.
_TOP_OUTPUT_DIRECTORIES = ("build", "dist", "target", "coverage", "venv")
_PROJECT_FILES = (
    "pyproject.toml", "setup.py", "requirements.txt", "package.json", "Cargo.toml", "pom.xml",
    "build.gradle", "build.gradle.kts", "Makefile", "CMakeLists.txt",
)  # fmt: skip


def worth_keeping(paths: Iterable[str], tracked: Collection[str]) -> list[str]:
    """Return the paths that are neither unsafe, nor caches, nor build output."""
    known = {*tracked, *directories_of(tracked)}
    return sorted({path for path in paths if is_safe(path) and not _is_output(path, known)})


def directories_of(paths: Iterable[str]) -> set[str]:
    return {path[:at] for path in paths for at in _slashes(path)}


def is_safe(path: str) -> bool:
    return all(part.lower() not in ("", ".", "..", ".git") for part in path.split("/"))


def is_cache(path: str) -> bool:
    return any(fnmatchcase(part, pattern) for part in path.split("/") for pattern in CACHES)


def _is_output(path: str, known: Collection[str]) -> bool:
    if is_cache(path):
        return True
    if path in known:
        return False
    new_directories = (path[:at] for at in _slashes(path) if path[:at] not in known)
    if any(_holds_output(directory, known) for directory in new_directories):
        return True
    return any(fnmatchcase(path.rpartition("/")[2], pattern) for pattern in _OUTPUT_FILES)


def _holds_output(directory: str, known: Collection[str]) -> bool:
    parent, _, name = directory.rpartition("/")
    if name in _TOP_OUTPUT_DIRECTORIES:
        return not parent or any(f"{parent}/{file}" in known for file in _PROJECT_FILES)
    return name in _OUTPUT_DIRECTORIES


def _slashes(path: str) -> Iterable[int]:
    at = path.find("/")
    while at != -1:
        yield at
        at = path.find("/", at + 1)


def large_files(listed: Iterable[str], limit: int, in_lfs: Collection[int]) -> dict[str, int]:
    """Takes each file as "SIZE PATH". One with the size of a Git LFS file may become a pointer."""
    records = (record.partition(" ") for record in listed)
    sizes = {path: int(size[:20]) for size, _, path in records if size.isdecimal()}
    return {path: size for path, size in sizes.items() if size > limit and size not in in_lfs}


def read_archive(archive: bytes, wanted: Collection[str]) -> dict[str, File | None]:
    """Read the wanted paths from a tar archive in memory. A path that is not a file gets None."""
    found: dict[str, File | None] = dict.fromkeys(wanted)
    room = MAX_SNAPSHOT_BYTES
    try:
        with tarfile.open(fileobj=io.BytesIO(archive), mode="r:") as tar:
            for member in tar:
                if member.name in found and (file := _file(tar, member, room)):
                    found[member.name] = file
                    room -= len(file.data)
    except (tarfile.TarError, KeyError, ValueError, RecursionError) as error:
        raise SandboxError(f"The container sent a broken archive: {error}") from error
    # A path below a symlink was read through it, and is not in the tree.
    return {
        path: None if any(found.get(path[:at]) for at in _slashes(path)) else file
        for path, file in found.items()
    }


def _file(tar: tarfile.TarFile, member: tarfile.TarInfo, room: int) -> File | None:
    if member.issym():
        return File(member.linkname.encode(errors="surrogateescape"), SYMLINK)
    stream = tar.extractfile(member) if member.isfile() or member.islnk() else None
    if stream is None:
        return None
    # Sparse files and hard links expand to more than the archive's size.
    data = stream.read(room + 1)
    if len(data) > room:
        raise TooLarge(f"The changed files are larger than {MAX_SNAPSHOT_BYTES // MB} MB.")
    return File(data, EXECUTABLE if member.mode & 0o100 else REGULAR)
