"""What .gitattributes says of a file: its line endings, and whether Git LFS holds its content."""

from collections.abc import Mapping

from sandbox.checkpoint import SYMLINK, Checkpoint, File

_LFS_POINTER = b"version https://git-lfs"
_LFS_POINTER_BYTES = 1024


def commit_as_git_would(checkpoint: Checkpoint, tree: str, files: Mapping[str, File | None]) -> str:
    """`tree` with these files of a checkout, their line endings converted as `git add` does."""
    exact = checkpoint.overlay(tree, files)
    with_crlf = {
        path: file
        for path, file in files.items()
        if file and file.mode != SYMLINK and b"\r\n" in file.data
    }
    converted = {}
    for path, attributes in checkpoint.attributes(exact, with_crlf, "text", "eol").items():
        file = with_crlf[path]
        data = _as_stored(file.data, checkpoint.read(tree, path) or b"", attributes)
        if data != file.data:
            converted[path] = File(data, file.mode)
    return checkpoint.overlay(exact, converted) if converted else exact


def lfs_pointers(checkpoint: Checkpoint, tree: str) -> list[str]:
    """The files for which the tree holds only a pointer."""
    entries = checkpoint.entries(tree)
    rules = [e.sha for path, e in entries.items() if path.endswith(".gitattributes") and e.size]
    if not rules or not any(b"filter=lfs" in text for text in checkpoint.objects(rules)):
        return []
    small = [path for path, e in entries.items() if len(_LFS_POINTER) < e.size < _LFS_POINTER_BYTES]
    found = checkpoint.attributes(tree, small, "filter")
    marked = [path for path, attributes in found.items() if attributes["filter"] == "lfs"]
    # One of each size is read, since there may be thousands. Pointers have only a few sizes.
    samples = {entries[path].size: entries[path].sha for path in marked}
    sizes = {size for size, sha in samples.items() if checkpoint.blob(sha).startswith(_LFS_POINTER)}
    return [path for path in marked if entries[path].size in sizes]


def _as_stored(data: bytes, stored: bytes, attributes: Mapping[str, str]) -> bytes:
    text, has_eol = attributes["text"], attributes["eol"] in ("lf", "crlf")
    plain = data.replace(b"\r\n", b"\n")
    if text == "auto":
        is_binary = b"\0" in data or b"\r" in plain
        return data if is_binary or b"\r\n" in stored else plain
    if text == "set" or (text == "unspecified" and has_eol):
        # A file that was committed before the rule, and is not edited, is no part of the change.
        return stored if stored.replace(b"\r\n", b"\n") == plain else plain
    return data
