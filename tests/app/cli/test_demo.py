"""`proofpatch demo`, whose JSON keys and exit statuses outside programs depend on."""

import pytest

from tests.support.model import Failure, ModelServer, finish
from tests.support.repos import make_repo
from tests.support.world import HANDBOOK, SAMPLE, runs_command

KEYS = {"outcome", "comments", "pull_request", "check_runs", "evidence"}


@pytest.fixture(autouse=True)
def no_model(monkeypatch):
    monkeypatch.delenv("PROOFPATCH_MODEL", raising=False)


@pytest.fixture
def demo_on(proofpatch, monkeypatch, tmp_path):
    def demo_on(script, *arguments, files=HANDBOOK, config="{}"):
        repo = make_repo(tmp_path / "repo", files)
        (issue := tmp_path / "issue.md").write_text("The README is short\n\nSay more.\n")
        (policy := tmp_path / "policy.yml").write_text(config)
        with ModelServer(script) as model:
            for name, value in model.env.items():
                monkeypatch.setenv(name, value)
            return proofpatch(
                "demo", "--repo", repo, "--issue", issue, "--config", policy, *arguments
            )

    return demo_on


def conclusions(ran):
    return {check["name"]: check["conclusion"] for check in ran.json["check_runs"]}


def test_the_sample_ends_in_an_approved_draft(proofpatch):
    ran = proofpatch("demo", "--then", "approve", "--json")

    assert (ran.status, ran.json["outcome"], set(ran.json)) == (0, "fixed", KEYS)
    assert "  > run_tests\n    The tests fail.\n" in ran.err
    assert "The model is scripted" in ran.err
    assert ran.json["evidence"]["verdict"] == "proven"
    assert ran.json["comments"][0] == "/agent fix"
    pull = ran.json["pull_request"]
    assert (pull["draft"], pull["state"], pull["branch_exists"]) == (True, "open", True)
    assert pull["labels"] == ["agent:confirmed", "agent:proven", "risk:medium"]
    assert "| `1h30m` (reported) | `1800` | `5400` |" in pull["body"]
    assert "Closes #1." in pull["body"]
    assert conclusions(ran) == {
        "Proofpatch / verification": "success",
        "Proofpatch / risk": "success",
        "Proofpatch / approval": "success",
    }


def test_it_approves_what_is_asked_and_closing_rolls_back(demo_on):
    ran = demo_on(runs_command(), "--then", "close", "--json", config="approval: {plan: always}")

    assert (ran.status, ran.json["evidence"]["verdict"]) == (0, "passed")
    assert "/agent approve" in ran.json["comments"]
    assert ran.json["comments"][-1].startswith("**Rolled back.**")
    pull = ran.json["pull_request"]
    assert (pull["state"], pull["branch_exists"]) == ("closed", False)


def test_a_run_outlives_a_server_that_is_killed(demo_on):
    ran = demo_on(runs_command("sleep 1; echo More. >>README.md"), "--restart-after", 2, "--json")

    assert (ran.status, ran.json["pull_request"]["draft"]) == (0, True)
    assert "was killed" in ran.err


def test_the_terminal_shows_the_conversation_the_diff_and_the_checks(demo_on):
    ran = demo_on(runs_command())

    assert ran.status == 0
    for shown in ("Issue #1: The README is short", "Plan", "+More.", "✓ Proofpatch / verification"):
        assert shown in ran.out


WEAKENS = "sed -i 's/172_800/2/' tests/*.py; sed -i 's/86_400/1/' durations.py"


@pytest.mark.parametrize(
    ("script", "options", "outcome", "verdict", "status"),
    [
        (runs_command(WEAKENS), {"files": SAMPLE}, "fixed", "review", 2),
        (runs_command("echo X=1 >tool.py"), {}, "fixed", "unverified", 2),
        (runs_command("echo '(' >tool.py"), {}, "rejected", "rejected", 2),
        (runs_command("echo X=1 >auth.py"), {}, "blocked", "unverified", 2),
        ([finish("no_change")], {}, "no_change", None, 0),
        ([finish("needs_human")], {}, "needs_human", None, 2),
        (runs_command(), {"config": "budget: {steps: 1}"}, "stopped", None, 2),
        ([Failure(401, "Bad key.")], {}, "error", None, 1),
    ],
    ids=["review", "unverified", "rejected", "blocked", "no_change", "person", "stopped", "error"],
)
def test_every_outcome_has_its_json_and_status(demo_on, script, options, outcome, verdict, status):
    ran = demo_on(script, "--json", **options)

    assert (ran.status, ran.json["outcome"]) == (status, outcome)
    assert set(ran.json) - {"error"} == KEYS
    assert (ran.json["evidence"] or {}).get("verdict") == verdict
    assert bool(ran.json["pull_request"]) == bool(ran.json["check_runs"]) == (outcome == "fixed")


def test_wrong_usage_still_prints_the_json(proofpatch, tmp_path):
    for arguments, cause in [
        (["--repo", tmp_path], "--repo and --issue go together."),
        (["--repo", tmp_path, "--issue", tmp_path / "issue.md"], "Set PROOFPATCH_MODEL."),
    ]:
        ran = proofpatch("demo", *arguments, "--json")

        assert (ran.status, ran.json["outcome"], set(ran.json)) == (1, "error", {*KEYS, "error"})
        assert cause in ran.json["error"]
