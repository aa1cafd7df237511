"""From `/agent fix` to a draft pull request, and each other way in which a run can end."""

from tests.support.model import applies, call, finish, plan, shell
from tests.support.world import BAD, GOOD, SAMPLE, patch_of, steady

PLAN = """\
### Plan

*Written by a model, for `main` at `ID`.*

Add up the parts.

**Cause.** The loop assigns.

**Files.** `durations.py`, `tests/test_durations.py`

**Steps**

1. Fix it.
2. Add a test.

**Testing.** A new test.

**Assumptions**

- Repeated units add up.

---

**Predicted risk: medium**, from the files named. Changes source code."""

OPENED = """\
**Opened draft pull request #2.** Proven: 1 test fails before this change and passes after it. \
Risk is medium. The commit is `ID`.

Review it to approve, request changes for a revision, or close it to roll back. \
The repository's CI is held until a writer comments `/agent ci` on it."""

DESCRIPTION = """\
<!-- proofpatch:begin -->
Closes #1.

*In the words of the model (`openai/scripted`), which nobody checked.*

> **Cause.** The loop assigns.
>
> **Fix.** All 900 tests pass.

**Proven: 1 test fails before this change and passes after it.**
- Proof: `tests/test_durations.py::test_units_add_up`, failing on the base by assertion.
- Checks: 5 tests passed, none newly failing.
- Risk: medium (15). Changes source code.

Proven means red to green with nothing else broken. It does not mean correct.

**Second opinion: inconclusive.** The tester had no tests to offer.

### Changed files

- `durations.py` +1 −1
- `tests/test_durations.py` +4 −0

---

Approve with a review. Request changes for a revision. Close to roll back. \
The repository's CI is held on Proofpatch's commits until a writer comments `/agent ci` \
or marks the draft ready for review.

<sub>Cost: unknown, for N tokens in 4 steps. The tester's part: unknown, for 1 step.</sub>
<!-- proofpatch:end -->"""


def test_a_fix_ends_in_a_verified_draft_pull_request(world, project):
    fixes = applies(
        patch_of(GOOD),
        summary="Add up the parts.",
        cause="The loop assigns.",
        testing="A new test.",
        assumptions=["Repeated units add up."],
        ending=finish(summary="All 900 tests pass.", title="Add up the parts"),
    )
    while_working = []

    def script(request):
        if request.calls == ["submit_plan"]:
            while_working.extend(steady(each.text) for each in project.bot_comments(1))
        return fixes(request)

    world.model.script = script
    command = project.comment(1, "Thanks for the report.\n/AGENT Fix keep it small")

    assert project.news(1) == [OPENED]
    assert project.whole_comments(1) == [
        f"{OPENED}\n\n<details><summary>The plan</summary>\n\n{PLAN}\n\n</details>\n\n"
        "<sub>Requested by @maintainer. Cost: unknown, for N tokens in 4 steps. "
        "The tester's part: unknown, for 1 step.</sub>"
    ]
    assert while_working == [
        f"**Working on the change.** At `ID` of `main`.\n\n{PLAN}\n\n"
        "<sub>Requested by maintainer. `/agent cancel` stops it.</sub>"
    ]
    assert project.reactions(command) == ["eyes"]
    assert "keep it small" in world.model.requests[0].text
    pull = project.pull(2)
    assert (pull.title, pull.draft, steady(pull.body)) == ("Add up the parts", True, DESCRIPTION)
    assert project.labels(2) == ["agent:proven", "risk:medium"]
    assert project.conclusions(2) == {
        "verification": "success",
        "risk": "success",
        "approval": "action_required",
    }
    assert project.check(2, "risk").title == "Medium risk, score 15"
    assert "`durations.py` modified, +1 −1" in project.check(2, "risk").text
    assert "test_units_add_up" in project.check(2, "verification").text
    assert project.commit(pull.head_sha).tree == project.run().tree
    assert project.read(pull.head_sha, "durations.py").decode() == GOOD["durations.py"]
    assert world.containers() == {}

    assert project.say(1, "/agent fix") == [
        "#2 is already open for this. "
        "Comment `/agent revise <feedback>` there to change it, or close it to start afresh."
    ]
    assert project.say(1, "/agent status") == [
        "**Pushed a change, whose verdict is proven.** At `ID`. Risk is medium. See #2."
    ]


def test_no_change_is_reported_in_the_models_words(world, handbook):
    world.model.script = [plan(files=["README.md"]), finish("no_change", "It works as designed.")]

    assert handbook.say(1, "/agent fix")[-1] == (
        "**The agent made no change.** No pull request was opened.\n\n"
        "The model says:\n\n> It works as designed.\n\n"
        "To try again with a hint, comment `/agent fix <guidance>`."
    )


def test_a_rejected_change_goes_back_to_the_agent_with_what_failed(world, project):
    world.model.script = applies(patch_of(BAD), patch_of(GOOD))

    assert project.say(1, "/agent fix")[-1] == OPENED
    assert "test_one_unit[2d-172800]" in world.model.requests[3].last


def test_repairs_stop_at_two_and_the_evidence_goes_on_the_issue(world, project):
    world.model.script = applies(patch_of(BAD))

    outcome = project.say(1, "/agent fix")[-1]

    assert outcome.startswith(
        "**The verifier rejected the change, also after 2 rounds of repair.** "
        "No pull request was opened.\n\n"
        "**Rejected: 1 test fails with this change.**\n"
        "- Failing: `tests/test_durations.py::test_one_unit[2d-172800]`.\n"
    )
    assert '+SECONDS = {"d": 1,' in outcome
    assert world.model.requests[-1].calls.count("finish") == 2
    assert (project.pulls(), list(project.branches())) == ([], ["main"])


def test_a_medium_risk_change_with_no_check_is_a_draft_that_cannot_be_approved(world, handbook):
    world.model.script = applies(patch_of({"tool.py": "X = 1\n"}))

    assert handbook.say(1, "/agent fix")[-1] == (
        "**Opened draft pull request #2.** Unverified: a required check could not run. "
        "Risk is medium. The commit is `ID`.\n\n"
        "The approval check cannot pass without evidence. Check the change yourself, request "
        "changes for a revision, or close it to roll back. "
        "The repository's CI is held until a writer comments `/agent ci` on it."
    )
    handbook.review(2, "approved")
    assert handbook.labels(2) == ["agent:unverified", "risk:medium"]
    assert handbook.conclusions(2)["approval"] == "failure"


def test_a_high_risk_change_is_blocked_when_its_checks_cannot_run(world, handbook):
    world.model.script = applies(patch_of({"auth.py": "ALLOW = True\n"}))
    handbook.say(1, "/agent fix")

    (outcome,) = handbook.say(1, "/agent approve")

    assert outcome.startswith(
        "**Blocked: the change is high risk, and its checks could not run.** "
        "No pull request was opened."
    )
    assert "Make the checks runnable with `checks` and `environment`" in outcome
    assert (handbook.pulls(), list(handbook.branches())) == ([], ["main"])


def test_a_question_is_answered_with_another_fix(world):
    handbook = world.handbook("second_opinion: false")  # whose cost would depend on timing
    world.model.script = [finish("needs_human", "Is a day 24 hours?")]

    assert handbook.say(1, "/agent fix leave weeks out")[-1] == (
        "**This needs a person.** No pull request was opened.\n\n"
        "The model says:\n\n> Is a day 24 hours?\n\n"
        "Answer with `/agent fix <your answer>`."
    )

    world.model.script = [plan(files=["README.md"]), shell("echo Yes. >>README.md"), finish()]
    assert handbook.say(1, "/agent fix Yes, always.")[-1].startswith("**Opened draft")
    assert (
        "leave weeks out\n\nYes, always.\n\n"
        '(That answers what a model asked earlier: "Is a day 24 hours?")'
        in world.model.requests[-1].text
    )


def test_a_run_that_uses_up_its_steps_hands_over_what_it_has(stage):
    project = stage.handbook("budget: {steps: 3}")
    stage.model.script = [
        plan(files=["README.md"]),
        call("read_file", path="nowhere.md"),
        shell("echo More. >>README.md"),
    ]

    outcome = project.say(1, "/agent fix")[-1]

    assert outcome.startswith(
        "**Stopped before it was done.** No pull request was opened.\n\n"
        "The agent used up the run's budget of 3 steps.\n\n"
        "The change so far has not been verified.\n\n"
        "<details><summary>The patch, for <code>git apply</code> on <code>ID</code></summary>"
    )
    assert " # Handbook\n+More.\n" in outcome
    assert "nowhere.md" in stage.model.requests[-1].results[-1]


def test_preflight_spends_nothing(stage):
    def ending(project):
        return project.say(1, "/agent fix")[-1]

    assert ending(stage.project({})) == (
        "**The run failed.**\n\nThe repository is empty.\n\nPush a commit first."
    )
    assert "`budgets`" in ending(stage.handbook("budgets: {steps: 3}"))

    unbuildable = stage.project(SAMPLE, "environment: {setup: ['echo No compiler; exit 3']}")
    assert "\nNo compiler\n```\n\nDescribe the project's set-up" in ending(unbuildable)

    ruled = stage.handbook()
    ruled.add_rule("creation")
    assert ending(ruled) == (
        "**The run failed.**\n\n"
        "A ruleset's creation rule would refuse the branch `proofpatch/issue-1-ID`.\n\n"
        "Exclude `proofpatch/**` from that ruleset, or put the App on its bypass list, "
        "then comment `/agent retry`."
    )
    assert stage.model.requests == []
