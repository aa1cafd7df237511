"""Finds, for each changed file, the fixer's tool calls that changed it."""

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from agent.fixer import FIXER
from agent.journal import JSON, SAVES, Entry
from agent.shell_words import simple_commands

_READERS = {"cat", "head", "tail", "sed", "nl", "grep", "rg", "awk"}


@dataclass(frozen=True)
class Edit:
    seq: int  # of the call's result
    call_id: str
    tool: str
    # False for a command: we know only that the file changed between two snapshots around it.
    exact: bool
    read_before: tuple[str, ...]  # paths, and commands that show files, oldest first
    approved: bool = False  # a person allowed this call


def edits_by_path(entries: Iterable[Entry]) -> dict[str, list[Edit]]:
    """Each path's edits, oldest first. Those that were discarded after planning are absent."""
    edits: dict[str, list[Edit]] = {}
    arguments: dict[str, JSON] = {}
    approved: set[str] = set()
    read: dict[str, None] = {}
    commands: list[Edit] = []  # since the last snapshot
    written: set[str] = set()
    planning, own = False, FIXER.own(entries)
    kept = any(entry.kind == "told" and entry.data.get("keeps") for entry in own)
    for entry in own:
        data = entry.data
        if entry.kind == "told":
            planning = data["phase"] == "plan" and not kept
        elif entry.kind == "reply":
            arguments |= {call["id"]: call["arguments"] for call in data["calls"]}
        elif entry.kind == "answered" and data["allowed"]:
            approved.add(data["call_id"])
        elif entry.kind == "result":
            id = data["call_id"]
            if data["replay"] and not planning:
                exact = bool(data["wrote"])
                edit = Edit(entry.seq, id, data["tool"], exact, tuple(read), id in approved)
                for path in data["wrote"]:
                    edits.setdefault(path, []).append(edit)
                    written.add(path)
                commands += [] if exact else [edit]
            if data["status"] == "ok":
                read |= dict.fromkeys([*data["read"], *_shown_by(arguments[id])])
        elif entry.kind in SAVES and not planning:
            for path in data["changed"]:
                name = posixpath.basename(path)
                naming = [edit for edit in commands if name in str(arguments[edit.call_id])]
                suspects = naming if naming or path in written else commands
                suspects = [e for e in suspects if not _only_reads(arguments[e.call_id])]
                edits.setdefault(path, []).extend(suspects)
            commands, written = [], set()
    return {path: sorted(found, key=lambda edit: edit.seq) for path, found in edits.items()}


def _shown_by(arguments: JSON) -> Iterator[str]:
    if _only_reads(arguments):
        yield f"$ {arguments['command'][:200]}"


def _only_reads(arguments: JSON) -> bool:
    command = arguments.get("command")
    if not isinstance(command, str) or ">" in command.replace("2>", ""):
        return False
    parts = [words for words in simple_commands(command) if words[0] != "cd"]
    in_place = any(
        w[0] == "sed" and any(a.startswith(("-i", "--in", "-Ei")) for a in w) for w in parts
    )
    return bool(parts) and not in_place and all(words[0] in _READERS for words in parts)
