"""Whether a patch changes what gets installed, or only a manifest's settings and metadata."""

import configparser
import posixpath
import re
from collections.abc import Collection

from sandbox.checkpoint import SUBMODULE
from verifier.evidence.document import PatchWarning
from verifier.languages.file_kinds import declares_dependencies, is_lock_file, is_test
from verifier.languages.registry import LANGUAGES
from verifier.patch.diff import Diff, FileDiff
from verifier.patch.paths import printable


def changes_dependencies(diff: Diff) -> list[str]:
    """The files whose change alters what gets installed. A new version number does not."""
    if diff.only_listed:
        return []
    return sorted(
        file.path
        for file in diff.files
        if _alters_dependencies(file) or SUBMODULE in (file.old_mode, file.new_mode)
    )


def stale_locks(diff: Diff, lock_files: Collection[str]) -> list[PatchWarning]:
    """The project's lock files that stay as they were, though a manifest beside them moves on."""
    manifests = [path for path in changes_dependencies(diff) if not is_lock_file(path)]
    return [
        PatchWarning(
            kind="stale_lock",
            path=printable(path),
            message=f"{printable(path)} changes dependencies, and {lock} is not updated.",
        )
        for lock in lock_files
        if lock not in diff.paths
        for path in manifests
        if posixpath.dirname(path) == posixpath.dirname(lock) and _same_language(path, lock)
    ]


def _same_language(manifest: str, lock: str) -> bool:
    name, lock_name = posixpath.basename(manifest), posixpath.basename(lock).lower()
    return any(
        name in language.shared_files and re.fullmatch(language.lock_files, lock_name)
        for language in LANGUAGES
    )


def _alters_dependencies(file: FileDiff) -> bool:
    """A manifest that cannot be understood is taken to alter them."""
    readers = (language.dependency_reader(file.path) for language in LANGUAGES)
    read = next(filter(None, readers), None)
    if not ((read and not is_test(file.path)) or any(map(declares_dependencies, file.paths))):
        return False
    if read is None or file.status == "renamed":
        return True
    try:
        return read(file.old_content or b"") != read(file.new_content or b"")
    except (ValueError, RecursionError, configparser.Error):
        return True
