"""Which of a repository's notes a run should see."""

import re
from collections.abc import Collection, Sequence

from app.runs.run import Note

MAX_NOTES = 100
MAX_NOTE_CHARACTERS = 500
NOTES_PER_RUN = 10

_COMMON = frozenset(
    {"that", "this", "with", "from", "when", "have", "must", "should", "always", "never", "before"}
)


def files_named(text: str, paths: Collection[str]) -> list[str]:
    """The files and directories of the repository that a note mentions."""
    words = {word.removeprefix("./").rstrip(".") for word in re.findall(r"[\w./-]+", text)}
    candidates = sorted(word for word in words if "/" in word or "." in word)
    named = [word for word in candidates if _exists(word, paths)]
    by_name = [path for path in paths if path.rpartition("/")[2] in candidates]
    return sorted({*named, *by_name})[:20]


def is_stale(note: Note, paths: Collection[str]) -> bool:
    return bool(note.files) and not any(_exists(file, paths) for file in note.files)


def relevant(notes: Sequence[Note], task: str, paths: Collection[str]) -> list[Note]:
    """Choose a task's notes. One that names files must share a word with the task."""
    wanted = _words(task)
    shared = {note.id: len(_words(note.text) & wanted) for note in notes}
    usable = [n for n in notes if not is_stale(n, paths) and (shared[n.id] or not n.files)]
    best = sorted(usable, key=lambda note: (shared[note.id], note.id), reverse=True)
    return sorted(best[:NOTES_PER_RUN], key=lambda note: note.id)


def _exists(name: str, paths: Collection[str]) -> bool:
    return name in paths or any(path.startswith(name.rstrip("/") + "/") for path in paths)


def _words(text: str) -> set[str]:
    return {word.rstrip("s") for word in set(re.findall(r"[^\W_]{4,}", text.lower())) - _COMMON}
