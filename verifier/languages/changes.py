"""Finds the changed code in each file of a diff, by asking the file's language."""

from collections.abc import Iterable

from sandbox.checkpoint import SUBMODULE, SYMLINK
from verifier.languages.file_kinds import is_code, is_docs
from verifier.languages.registry import LANGUAGES, language_of
from verifier.languages.words import alters_words, flat, words_of
from verifier.patch.changed_code import WHOLE_FILE, ChangedCode
from verifier.patch.diff import DiffHunk, FileDiff

_NOT_FILES = (SYMLINK, SUBMODULE)


def changed_code(files: Iterable[FileDiff]) -> list[ChangedCode]:
    """`files` must be neither tests nor test settings. Changed comments and layout do not count."""
    files = with_changed_code(files)
    regular = [file for file in files if {file.old_mode, file.new_mode}.isdisjoint(_NOT_FILES)]
    read = {
        change.path: change
        for language in LANGUAGES
        for change in language.changed_code([f for f in regular if language_of(f.path) is language])
    }
    return [read.get(file.path) or _unread(file) for file in files]


def with_changed_code(files: Iterable[FileDiff]) -> list[FileDiff]:
    return [file for file in files if not is_docs(file.path) and _differs(file)]


def is_code_hunk(file: FileDiff, hunk: DiffHunk) -> bool:
    """Whether it alters more than comments and layout. A file is read once for all its hunks."""
    if (alters := language_of(file.path).is_code_hunk(file, hunk)) is not None:
        return alters
    return not is_code(file.path) or alters_words(file, hunk, *words_of(file))


def _unread(file: FileDiff) -> ChangedCode:
    if file.new_mode in _NOT_FILES:
        return ChangedCode(file.path, opaque=True)  # a trace names only the file that it leads to
    if not is_code(file.path):
        return ChangedCode(file.path, on_load=frozenset([WHOLE_FILE]))
    # A file that is only added or deleted matters through some other changed file.
    return ChangedCode(file.path, opaque=file.status == "modified")


def _differs(file: FileDiff) -> bool:
    if file.status != "modified" or file.old_mode != file.new_mode or file.new_mode in _NOT_FILES:
        return True
    if (same := language_of(file.path).same_code(file)) is not None:
        return not same
    if is_code(file.path):
        before, after = words_of(file)
        return flat(before) != flat(after)
    return file.old_content != file.new_content
