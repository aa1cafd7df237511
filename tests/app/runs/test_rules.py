import pytest

from agent.stops import Asking, Failed, Finished, Plan, Stopped
from app.policy import parse_policy
from app.runs import rules
from app.runs.run import Answer, Question, Request, Run
from verifier.evidence.document import Evidence, Risk

RUN = Run(request=Request(requester="maintainer"), stage="work")
REJECTED = RUN.but(tree="old", verdict="rejected", level="medium", repairs=1)
REVISION = RUN.but(kind="revise", head_tree="head")


def risk(level):
    return Risk(score=0, level=level, reasons=[])


def where(run):
    """The outcome, the kind of question or else the stage."""
    return run.ending.outcome if run.ending else run.question.kind if run.question else run.stage


@pytest.mark.parametrize(
    ("when", "level", "plan", "flags", "reasons"),
    [
        ("risky", "medium", {}, [], []),
        ("risky", "high", {"risk": "low"}, [], ["The predicted risk is high."]),
        ("risky", "high", {"risk": "high"}, [], ["The predicted risk is high."]),
        ("risky", "low", {"risk": "high"}, [], ["The model rates the risk high."]),
        ("risky", "low", {"questions": ["Why?"]}, [], ["The plan has open questions."]),
        ("risky", "low", {}, ["A flag."], ["A flag."]),
        ("never", "high", {"questions": ["Why?"]}, ["A flag."], []),
        ("always", "low", {}, [], ["This repository's policy asks for approval of every plan."]),
    ],
)
def test_which_plans_wait(when, level, plan, flags, reasons):
    policy = parse_policy(f"approval: {{plan: {when}}}".encode(), "policy")
    run = RUN.but(policy=policy, flags=flags)

    planned = rules.planned(run, Plan(summary="A plan.", **plan), risk(level), [])

    assert (planned.question.reasons if planned.question else []) == reasons


@pytest.mark.parametrize(
    ("run", "stop", "expected", "tree"),
    [
        (RUN, Finished("fixed", "", "new"), "gate", "new"),
        (RUN, Finished("no_change", "", "base"), "no_change", "base"),
        (RUN, Finished("needs_human", "", "new"), "needs_human", "new"),
        (RUN, Stopped("Budget.", "new"), "stopped", "new"),
        (RUN, Failed("Bad key."), "error", ""),
        (RUN, Asking("1", "shell", {}, "Ask."), "tool", ""),
        (REVISION, Finished("fixed", "", "head"), "no_change", "head"),
        (REJECTED, Finished("fixed", "", "new"), "gate", "new"),
        (REJECTED, Finished("no_change", "", "base"), "rejected", "old"),
        (REJECTED, Stopped("Budget.", "old"), "rejected", "old"),
        (REJECTED, Stopped("Budget.", "new"), "stopped", "new"),
    ],
)
def test_where_the_agents_stop_leads(run, stop, expected, tree):
    after = rules.agent_stopped(run, stop)

    assert (where(after), after.tree) == (expected, tree)
    assert after.verdict == (run.verdict if tree == run.tree else None)


@pytest.mark.parametrize(
    ("changes", "level", "dependencies", "expected"),
    [
        ({}, "medium", [], None),
        ({}, "high", [], "risk"),
        ({"predicted": risk("high")}, "high", [], None),
        ({"granted": [rules.HIGH_RISK]}, "high", [], None),
        ({"kind": "verify"}, "high", [], None),
        ({"kind": "verify"}, "high", ["package.json"], "dependencies"),
        ({"predicted": risk("high")}, "high", ["package.json"], "dependencies"),
        ({"granted": [rules.HIGH_RISK, "install:old"]}, "high", ["package.json"], "dependencies"),
        ({"granted": [rules.HIGH_RISK, "install:new"]}, "high", ["package.json"], None),
    ],
)
def test_what_is_asked_before_checks_run(changes, level, dependencies, expected):
    question = rules.gate_question(RUN.but(tree="new", **changes), risk(level), dependencies)

    assert (question and question.kind) == expected


@pytest.mark.parametrize(
    ("changes", "verdict", "level", "expected"),
    [
        ({}, "proven", "medium", "publish"),
        ({}, "review", "medium", "publish"),
        ({}, "unverified", "medium", "publish"),
        ({}, "passed", "high", "review"),
        ({}, "unverified", "high", "blocked"),
        ({}, "rejected", "medium", "work"),
        ({"repairs": 1}, "rejected", "high", "work"),
        ({"repairs": 2}, "rejected", "medium", "rejected"),
        ({"kind": "verify"}, "rejected", "high", "publish"),
    ],
)
def test_where_a_verdict_leads(changes, verdict, level, expected):
    evidence = Evidence.model_construct(verdict=verdict, risk=risk(level), seconds=1)

    assert where(rules.judged(RUN.but(**changes), evidence)) == expected


@pytest.mark.parametrize("kind", ["plan", "risk", "dependencies", "tool"])
def test_a_yes_grants_and_a_no_ends_all_but_a_tool_call(kind):
    question = Question(kind=kind, reasons=[], grants=["it"])
    yes, no = (
        rules.answered(RUN.but(question=question), Answer(question=question, by="x", allowed=said))
        for said in (True, False)
    )

    assert (where(yes), yes.granted[0]) == ("work", "it")
    assert rules.may_install(yes) == (kind == "dependencies")
    assert not rules.may_install(yes.but(tree="another"))
    assert (where(no), no.granted) == ("work" if kind == "tool" else "cancelled", [])


def test_a_yes_to_dependencies_covers_high_risk_only_if_that_was_shown():
    asked = {
        level: rules.gate_question(RUN, risk(level), ["package.json"]).grants
        for level in ("medium", "high")
    }

    assert asked == {"medium": [], "high": [rules.HIGH_RISK]}
