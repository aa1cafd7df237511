"""What a pull request of ours needs next. Webhooks come late, twice and out of order, so this
depends only on how things stand now, and never on which event arrived."""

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
    # Whether the active run works on this pull request ("own") or on something else.
    own_run_active: bool = False
    other_run_active: bool = False
    head_has_evidence: bool = False
    head_was_tried: bool = False
    head_shows_evidence: bool = False
    changes_newly_requested: bool = False
    holds_dropped_commit: bool = False


def next_actions(facts: Facts) -> list[Action]:
    """The actions, in order. No run starts while one is active; we decide again when it ends."""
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
    if facts.holds_dropped_commit:  # a run on it would show content that was purged from the base
        return [*actions, "withdraw_evidence", "approval"]
    if facts.head_has_evidence and not facts.head_shows_evidence:
        actions.append("show_evidence")
    actions.append("approval")
    if facts.changes_newly_requested:
        actions.append("revise")
    elif not facts.head_was_tried:
        actions.append("verify")
    return actions
