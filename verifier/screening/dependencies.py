"""Whether a patch changes what gets installed, or only a manifest's settings and metadata."""

import configparser

from sandbox.checkpoint import SUBMODULE
from verifier.languages.file_kinds import declares_dependencies, is_test
from verifier.languages.registry import LANGUAGES
from verifier.patch.diff import Diff, FileDiff


def changes_dependencies(diff: Diff) -> list[str]:
    """The files whose change alters what gets installed. A new version number does not."""
    return sorted(
        file.path
        for file in diff.files
        if _alters_dependencies(file) or SUBMODULE in (file.old_mode, file.new_mode)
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
