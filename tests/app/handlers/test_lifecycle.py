"""The facts are few enough to try every combination."""

from itertools import product
from pathlib import Path
from typing import get_args

import pytest

from app.handlers.lifecycle import Facts, next_actions
from app.runs.run import RunOutcome, Stage

STATES = ("open", "closed", "merged")
EVERY_CASE = [Facts(*each) for each in product(STATES, ("opening", *STATES), *[(False, True)] * 7)]
JUDGED = {"head_has_evidence": True, "head_was_tried": True}


@pytest.mark.parametrize(
    ("facts", "actions"),
    [
        (Facts("open", "opening", own_run_active=True), ["record", "approval"]),
        (Facts("open", "open"), ["approval", "verify"]),
        (Facts("open", "open", head_was_tried=True), ["approval"]),
        (Facts("open", "open", **JUDGED), ["show_evidence", "approval"]),
        (Facts("open", "open", changes_newly_requested=True), ["approval", "revise"]),
        (Facts("open", "open", holds_dropped_commit=True), ["withdraw_evidence", "approval"]),
        (Facts("closed", "open", own_run_active=True), ["cancel"]),
        (Facts("closed", "open"), ["roll_back", "record"]),
        (Facts("closed", "closed"), []),
        (Facts("merged", "open"), ["record"]),
    ],
)
def test_what_a_pull_request_needs(facts, actions):
    assert next_actions(facts) == actions


def test_what_holds_whatever_the_facts():
    for facts in EVERY_CASE:
        actions = next_actions(facts)
        started = sum(action in ("revise", "verify") for action in actions)
        idle = facts.state == "open" and not (facts.own_run_active or facts.other_run_active)

        assert started <= idle, facts
        assert ("approval" in actions) == (facts.state == "open"), facts
        if "roll_back" in actions:
            assert (facts.state, facts.own_run_active) == ("closed", False), facts
            assert actions[-1] == "record", "a rollback that is cut short must be done again"


def test_the_manual_draws_every_stage_and_explains_every_outcome():
    manual = (Path(__file__).parents[3] / "docs/commands.md").read_text()

    assert [stage for stage in get_args(Stage) if f"--> {stage}" not in manual] == []
    assert [outcome for outcome in get_args(RunOutcome) if f"| `{outcome}` |" not in manual] == []
