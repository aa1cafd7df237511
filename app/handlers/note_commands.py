"""The commands that keep a repository's notes: remember and forget."""

import re
from collections.abc import Collection

from agent.invisible_text import visible_text
from app.handlers.conversation import Conversation
from app.runs.memory import MAX_NOTE_CHARACTERS, MAX_NOTES, files_named, is_stale
from app.runs.run import Note
from app.store import notes


def remember(here: Conversation, lesson: str) -> None:
    context, comment, lesson = here.context, here.comment, " ".join(visible_text(lesson).split())
    assert comment is not None
    kept, paths = _notes(here), _paths(here)
    if not lesson:
        return here.reply("notes", notes=[(note, is_stale(note, paths)) for note in kept])
    if len(lesson) > MAX_NOTE_CHARACTERS:
        return here.reply("note_too_long", most=MAX_NOTE_CHARACTERS, length=len(lesson))
    if sum(note.url != comment.url for note in kept) >= MAX_NOTES:
        return here.reply("too_many_notes", most=MAX_NOTES)
    files = files_named(lesson, paths)
    note = Note(id=0, text=lesson, author=comment.sender, url=comment.url, files=files)
    with context.database.write() as connection:
        note_id = notes.add(connection, context.repository_id, comment.comment_id, note)
    return here.reply("remembered", note=note.but(id=note_id))


def forget(here: Conversation, number: str) -> None:
    wanted = re.fullmatch(r"(?:note\s*)?#?(\d{1,18})\.?", number.strip(), re.IGNORECASE)
    note = next((each for each in _notes(here) if wanted and each.id == int(wanted[1])), None)
    if note is None:
        return here.reply("no_such_note")
    here.reply("forgotten", note=note)
    with here.context.final_transaction() as connection:
        return notes.remove(connection, here.context.repository_id, note.id)


def _notes(here: Conversation) -> list[Note]:
    with here.context.database.read() as connection:
        return notes.of_repository(connection, here.context.repository_id)


def _paths(here: Conversation) -> Collection[str]:
    head = here.context.default_head
    return here.context.repository.paths(head) if head else ()
