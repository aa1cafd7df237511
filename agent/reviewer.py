"""A second model reads the task and the diff. Its remarks are opinion, never evidence."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import asdict
from threading import Event

from agent.budget import seconds_left
from agent.calls import well_formed_calls
from agent.chat import ModelError, Models, Reply, Request
from agent.journal import Journal, storable
from agent.metering import ask
from agent.policy import Budget
from agent.prompts import untrusted
from agent.role import EndingTool, JournalView, Role
from agent.secret_files import secret_files
from agent.tools.base import Texts, ToolError, capped

MAX_DIFF_CHARACTERS = 100_000
MAX_REMARKS = 8
MAX_REMARK_CHARACTERS = 600


class SubmitReview(EndingTool):
    """Submit your review."""

    tool_name = "submit_review"
    remarks: Texts


REVIEWER = Role("reviewer", (), (SubmitReview,), lambda data, _: list(data["remarks"]))


def review(
    journal: Journal,
    models: Models,
    task: str,
    diff: str,
    cancelled: Event | None = None,
    secret_patterns: Sequence[str] = (),
    budget: Budget | None = None,
) -> list[str]:
    """Return the model's remarks, or none if its call fails, is late or submits nothing.

    It gets a single call for each distinct diff and has no container, so it needs no loop.
    """
    diff = _without_secret_files(storable(diff), secret_patterns)
    key = hashlib.sha256(diff.encode()).hexdigest()
    view = JournalView(REVIEWER, journal)
    for entry in view.entries():
        if entry.kind == "review" and entry.data["key"] == key:
            return REVIEWER.result(entry.data, lambda: "")  # it has no files, and so no tree

    shown = untrusted(capped(diff, MAX_DIFF_CHARACTERS), "diff")
    messages = [
        {"role": "system", "content": REVIEWER.prompt("system")},
        {"role": "user", "content": f"{storable(task)}\n\n# Diff\n{shown}"},
    ]
    request = Request(messages, [tool.definition() for tool in REVIEWER.endings])
    left = seconds_left(budget or Budget(), view.spent_by_run())
    if left <= 0:
        return []
    try:
        reply, seconds = ask(models, "review", request, left, cancelled or Event(), view.append)
    except ModelError:
        return []
    remarks = _remarks(reply)
    data = {"key": key, "model": reply.model, "remarks": remarks, "usage": asdict(reply.usage)}
    view.append("review", {**data, "seconds": seconds})
    return remarks


def _without_secret_files(diff: str, patterns: Sequence[str]) -> str:
    """Withhold changes to secret files, which a person's push to the branch can make."""
    kept = []
    for section in re.split(r"(?m)^(?=diff --git )", diff):
        header = section.partition("\n@@")[0]
        paths = re.findall(r'(?m)^(?:---|\+\+\+) "?[ab]/([^\t\n"]+)', header)
        kept.append(f"{header}\n[Withheld.]\n" if secret_files(paths, patterns) else section)
    return "".join(kept)


def _remarks(reply: Reply) -> list[str]:
    for call in well_formed_calls(reply, ()):
        if call.name == SubmitReview.tool_name:
            try:
                remarks = SubmitReview.parse(call.arguments).remarks
            except ToolError:
                continue
            return [_shortened(remark) for remark in remarks[:MAX_REMARKS]]
    return []


def _shortened(remark: str) -> str:
    too_long = len(remark) > MAX_REMARK_CHARACTERS
    return f"{remark[:MAX_REMARK_CHARACTERS]}…" if too_long else remark
