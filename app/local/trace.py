"""Prints a run's journal entries in short, as they are written."""

import json

from agent.journal import JSON, Entry, owner_of
from app.local.terminal import say
from templates.wording import head

_WIDTH = 100


def show_entry(entry: Entry) -> None:
    # The tester works in the background, and its lines would break into a question.
    if owner_of(entry.kind, entry.data) != "tester":
        show_any_entry(entry)


def show_any_entry(entry: Entry) -> None:
    if line := _describe(entry):
        say(line)


def _describe(entry: Entry) -> str | None:
    data = entry.data
    match entry.kind:
        case "run.progress":
            return f"  {data['text']}"
        case "reply":
            thought = [f"  {_one_line(data['text'])}"] if data["text"].strip() else []
            return "\n".join([*thought, *map(_call, data["calls"])]) or None
        case "failure":
            return f"  {_one_line(data['reason'])}"
        case "masked":
            return "  Old output is left out of the conversation from here on."
        case "result" if data["status"] == "error" and data["tool"] == "run_tests":
            if (last := data["output"].rpartition("\n")[2]).startswith("[Not "):
                return f"    {_one_line(last.strip('[]'))}"  # the named tests did not run
            return "    The tests fail."  # often the point: a bug is being reproduced
        case "result" if data["status"] != "ok":
            return f"    {data['status']}: {_one_line(data['output'])}"
    return None


def _call(call: JSON) -> str:
    first = next(iter(call["arguments"].values()), "")
    shown = first if isinstance(first, str) else json.dumps(first)
    return f"  > {call['name']} {_one_line(shown)}".rstrip()


def _one_line(text: str) -> str:
    return head(" ".join(text[: 4 * _WIDTH].split()), _WIDTH)
