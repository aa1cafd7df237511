"""Finds the changed files that instruct coding agents, or that such files cite."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator

from sandbox.checkpoint import SUBMODULE, SYMLINK, Entry
from verifier.languages.file_kinds import is_docs, is_instructions
from verifier.patch.diff import Diff

_IMPORTING_NAME = re.compile(r"(agents|claude|gemini)(\.\w+)?\.md", re.IGNORECASE)
_IMPORT = re.compile(rb"(?<!\S)@([\w./-]*\w)")


def changed_instructions(diff: Diff) -> set[str]:
    """Citations are read from the base. A patch that adds one edits an instruction file."""
    named = set(filter(is_instructions, diff.paths))
    # Any other file is at least medium risk already, so the base is read only for documentation.
    documents = list(filter(is_docs, diff.paths))
    reached = _reached(diff) if documents else set()
    return named | {path for path in documents if _within(path, reached)}


def _reached(diff: Diff) -> set[str]:
    """The files and folders that the base's instructions lead to, in any number of steps."""
    entries, read = diff.old_entries(), diff.files[0].read_blob
    pending = [entry for entry in entries.values() if _may_lead_on(entry)]
    reached: set[str] = set()
    while pending:
        entry = pending.pop()
        for relative in _leads(entry, read):
            path = posixpath.normpath(posixpath.join(posixpath.dirname(entry.path), relative))
            if path not in reached and path in entries:
                pending.append(entries[path])
            reached.add(path)
    return reached


def _may_lead_on(entry: Entry) -> bool:
    name = posixpath.basename(entry.path)
    if entry.mode == SYMLINK:
        return is_instructions(entry.path)
    return name.lower() == "skill.md" or bool(_IMPORTING_NAME.fullmatch(name))


def _leads(entry: Entry, read: Callable[[str], bytes]) -> Iterator[str]:
    """A skill's own folder, a link's target, or what a file imports with `@path`."""
    is_skill = posixpath.basename(entry.path).lower() == "skill.md"
    if is_skill:
        yield "."
    if entry.mode == SYMLINK:
        yield os.fsdecode(read(entry.sha))
    elif entry.mode != SUBMODULE and not is_skill:
        yield from map(os.fsdecode, _IMPORT.findall(read(entry.sha)))


def _within(path: str, places: set[str]) -> bool:
    while path and path not in places:
        path = path.rpartition("/")[0]
    return bool(path) or "." in places
