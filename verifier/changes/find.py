"""Finds the changed code in each file of a diff."""

from collections.abc import Iterable

from verifier.changes import python, tokens
from verifier.patch import paths
from verifier.patch.changed_code import WHOLE_FILE, ChangedCode
from verifier.patch.diff import DiffHunk, FileDiff
from verifier.screening.syntax import parse_python


def changed_code(files: Iterable[FileDiff]) -> list[ChangedCode]:
    """`files` are the patch's side of the product: neither tests nor test configuration."""
    files = [file for file in files if not paths.is_docs(file.path) and _differs(file)]
    modules = {
        file.path: (old, new)
        for file in files
        if file.path.endswith(".py") and file.new
        if (old := parse_python(file.old_content or b""))
        and (new := parse_python(file.new_content))
    }
    fresh = {name for old, new in modules.values() for name in python.new_definitions(old, new)}
    found = []
    for file in files:
        if file.path in modules:
            found.append(python.changed_code(file.path, *modules[file.path], fresh))
        elif paths.is_code(file.path):
            found.append(tokens.changed_code(file))
        else:
            found.append(ChangedCode(file.path, on_load=frozenset([WHOLE_FILE])))
    return found


def is_code_hunk(file: FileDiff, hunk: DiffHunk) -> bool:
    return not _same_code(file.path, file.without(hunk), file.new_content or b"")


def _differs(file: FileDiff) -> bool:
    if file.status != "modified" or file.old_mode != file.new_mode:
        return True
    return not _same_code(file.path, file.old_content or b"", file.new_content or b"")


def _same_code(path: str, one: bytes, other: bytes) -> bool:
    if path.endswith(".py") and (old := parse_python(one)) and (new := parse_python(other)):
        return python.same_code(old, new)
    if paths.is_code(path):
        return tokens.same_code(path, one, other)
    return one == other
