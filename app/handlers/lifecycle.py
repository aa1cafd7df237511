"""What a pull request of ours needs next. Webhooks come late, twice and out of order, so this
depends only on how things stand now, and never on which event made us look."""

from dataclasses import dataclass
from typing import Literal

PullState = Literal["open", "closed", "merged"]
Action = Literal[
    "cancel",
    "roll_back",
    "record",
    "revise",
    "verify",
    "show_evidence",
    "withdraw_evidence",
    "approval",
]


@dataclass(frozen=True)
class Facts:
    state: PullState
    recorded_state: str
    # A run that works on this pull request, or on anything else for its issue.
    own_run_active: bool = False
    other_run_active: bool = False
    head_has_evidence: bool = False
    head_was_tried: bool = False
    head_shows_evidence: bool = False
    changes_newly_requested: bool = False
    holds_dropped_commit: bool = False


def next_actions(facts: Facts) -> list[Action]:
    """A run that ends makes us look again, so nothing is started beside one."""
    changed = facts.state != facts.recorded_state
    if facts.state != "open":
        if facts.own_run_active:
            return ["cancel"]
        if not changed:
            return []
        return ["roll_back", "record"] if facts.state == "closed" else ["record"]

    actions: list[Action] = ["record"] if changed else []
    if facts.own_run_active or facts.other_run_active:
        return [*actions, "approval"]
    if facts.holds_dropped_commit:  # nothing is run on it, or what was purged would be shown
        return [*actions, "withdraw_evidence", "approval"]
    if facts.head_has_evidence and not facts.head_shows_evidence:
        actions.append("show_evidence")
    actions.append("approval")
    if facts.changes_newly_requested:
        actions.append("revise")
    elif not facts.head_was_tried:
        actions.append("verify")
    return actions
