"""Pushes to anyone's pull request, quotas, and the verification check as a required one."""

import pytest

from app.demo.github.state import Refusal
from app.runs.host import patch_name
from app.store import runs
from app.store.records import read_document
from tests.support import shell_project
from tests.support.github import wait_for
from tests.support.shell_project import FIXED, TESTED
from tests.support.world import POLICY, open_world

VERIFICATION = "Proofpatch / verification"
ALL = "{protected: [vendor/], verify: {pull_requests: all}}"
ENDLESS = {"tests/test_slow.sh": "sleep 600\n"}


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    settings = {"runs_per_worker": 1, "stranger_runs_per_hour": 100}
    with open_world(tmp_path_factory.mktemp("data"), **settings) as world:
        yield world


def page(name):
    return {f"docs/{name}.md": f"{name}\n"}


def shown(project, number):
    """The verification's conclusion once all is quiet, or None if there is no such check."""
    return project.conclusions(number).get("verification")


def runs_on(world, project, number):
    with world.services.database.read() as connection:
        return runs.of_pull(connection, project.id, number, number)[::-1]


def wait_until_pending(project, commit):
    wait_for(lambda: (check := project.checks(commit).get(VERIFICATION)) and not check.conclusion)
    return project.checks(commit)[VERIFICATION]


def wait_until_at(project, number, stage):
    wait_for(lambda: (run := project.run(number)) and run.stage == stage, 120)


def test_each_push_is_verified_again_and_supersedes_the_run_in_flight(stage):
    project = stage.project(shell_project.FILES)
    number = project.open_fork_pull(FIXED | TESTED, body="Fixes #1")
    assert shown(project, number) is None
    project.say(number, "/agent verify")
    assert project.check(number, "verification").title.startswith("Proven")
    stage.model.tester_requests.clear()

    slow = project.push_to_pull(number, ENDLESS, by="stranger")
    wait_until_pending(project, slow)
    wait_until_at(project, number, "verify")
    breaking = {"calc.sh": "add() { echo 9; }\n", "tests/test_slow.sh": None}
    project.push_to_pull(number, breaking, by="stranger")

    assert shown(project, number) == "failure"
    assert project.checks(slow)[VERIFICATION].conclusion == "cancelled"
    asked, *pushed = runs_on(stage, project, number)
    assert [(run.verdict, run.comment_of) for run in pushed] == [
        (None, asked.id),
        ("rejected", asked.id),
    ]
    assert stage.model.requests == stage.model.tester_requests == []
    (comment,) = project.whole_comments(number)
    assert comment.startswith("**Rejected: 2 tests fail with this change.** At `ID`")


def test_a_verdict_is_reused_only_for_the_same_files_on_the_same_merge_base(stage):
    project = stage.handbook(ALL)
    number = project.open_fork_pull(project.push("next", {"vendor/lib.md": "Theirs.\n"}))
    project.push_to_pull(number, page("a"))
    assert shown(project, number) == "failure"
    project.change_base(number, "next")
    assert shown(project, number) == "success"
    so_far = len(runs_on(stage, project, number))

    project.push_to_pull(number, {}, "An empty commit")
    assert shown(project, number) == "success"
    project.close(number)
    project.change_base(number, "main")
    project.reopen(number)
    assert shown(project, number) == "failure"
    assert len(runs_on(stage, project, number)) == so_far
    (comment,) = project.whole_comments(number)
    assert comment.startswith("**Rejected: ") and "an earlier run has judged" in comment

    # A commit has one check, which a second pull request into a kinder base must not turn green.
    stage.hub.webhooks.hold()
    twin = project.open_fork_pull(project.pull(number).head_sha, branch="twin")
    project.change_base(twin, "next")
    stage.hub.webhooks.release()
    assert (shown(project, number), runs_on(stage, project, twin)) == ("failure", [])
    project.say(twin, "/agent verify")
    assert (project.run(twin).verdict, shown(project, number)) == ("passed", "failure")
    project.close(number)
    assert shown(project, twin) == "success"


def test_policy_covers_writers_and_their_bots_but_no_draft(stage):
    project = stage.handbook("verify: {pull_requests: writers}")
    for branch in ("draft", "bump"):
        project.push(branch, page(branch))
    draft = project.open_pull("draft", draft=True)
    bots = project.open_pull("bump", by="dependabot[bot]")
    # The policy is the default branch's, whatever the pull request's own file says.
    strangers = project.open_fork_pull({POLICY: ALL})
    assert [shown(project, each) for each in (draft, bots, strangers)] == [None, "success", None]

    project.ready_for_review(draft)
    assert shown(project, draft) == "success"


def test_strangers_have_quotas_which_hold_back_no_writer(stage, monkeypatch):
    settings = vars(stage.services.settings)
    monkeypatch.setitem(settings, "stranger_runs_per_hour", 1)
    monkeypatch.setitem(settings, "stranger_runs_per_repository_hour", 2)
    project, elsewhere = stage.handbook(ALL), stage.handbook(ALL)

    def opened(by, where=project):
        number = where.open_fork_pull(page(by), by=by)
        return number, where.check(number, "verification")

    assert opened("eager")[1].conclusion == "success"
    _, check = opened("eager", elsewhere)
    assert check.conclusion == "action_required"
    assert "1 push an hour for an author" in check.summary

    assert [opened(by)[1].conclusion for by in ("reviewer", "second")] == ["success"] * 2
    number, check = opened("third")
    assert (check.conclusion, project.bot_comments(number)) == ("action_required", [])
    assert "2 pushes an hour in one repository" in check.summary
    assert "`/agent verify`" in check.summary

    project.say(number, "/agent verify")
    assert shown(project, number) == "success"


def test_a_strangers_run_keeps_no_writer_waiting(stage):
    policy = "{checks: {test: sh tests/run.sh}, verify: {pull_requests: all}}"
    project = stage.project(shell_project.FILES, policy)
    slow = project.open_fork_pull(ENDLESS)
    wait_until_at(project, slow, "verify")
    queued = project.open_fork_pull(page("a"))
    assert wait_for(lambda: project.run(queued)).request.automatic

    project.comment(queued, "/agent verify")
    wait_for(lambda: project.run(queued).verdict)
    assert (project.run(queued).request.automatic, project.run(slow).ending) == (False, None)

    project.comment(slow, "/agent cancel")
    assert shown(project, slow) == "cancelled"
    project.edit_issue(slow, "Another title")
    assert (shown(project, slow), len(runs_on(stage, project, slow))) == ("cancelled", 1)


def test_a_push_installs_nothing_and_asks_nothing(stage):
    project = stage.handbook("{verify: {pull_requests: all}, approval: {expires_hours: 0.0001}}")
    number = project.open_fork_pull({"requirements.txt": "something\n"})
    stage.settle()
    project.push_to_pull(number, {"requirements.txt": "another\n"}, by="stranger")

    check = project.check(number, "verification")
    assert check.conclusion == "action_required"
    assert "`requirements.txt`" in check.summary and "`/agent verify`" in check.summary
    endings = [run.ending for run in runs_on(stage, project, number)]
    assert [(each.outcome, each.during) for each in endings] == [("needs_human", "gate")] * 2
    assert not any("/agent approve" in each.text for each in project.bot_comments(number))

    group = project.enqueue(number)
    stage.settle()
    assert project.checks(group)[VERIFICATION].title == check.title

    project.say(number, "/agent verify")  # which asks, and nobody answers
    wait_until_at(project, number, "done")
    assert "Nobody answered" in project.check(number, "verification").summary
    assert shown(project, number) == "cancelled"


def test_a_push_ends_a_wait_for_an_answer_but_no_run_of_another_kind(stage):
    project = stage.handbook("checks: {test: sleep 600}")
    number = project.open_fork_pull({"requirements.txt": "something\n"})
    project.say(number, "/agent verify")
    assert project.run(number).waiting
    project.push_to_pull(number, {"requirements.txt": None, **page("a")})
    assert shown(project, number) == "success"

    project.comment(number, "/agent setup")
    wait_until_at(project, number, "setup")
    check = wait_until_pending(project, project.push_to_pull(number, page("b")))
    assert check.title == "Waiting for another run on this pull request to end"
    assert (project.run(number).kind, project.run(number).ending) == ("setup", None)
    group = project.enqueue(number)
    wait_until_pending(project, group)

    project.comment(number, "/agent cancel")
    assert shown(project, number) == project.checks(group)[VERIFICATION].conclusion == "success"


def test_a_push_to_our_pull_request_supersedes_its_verification_too(handbook):
    handbook.say(1, "/agent fix")
    handbook.push("main", {POLICY: "checks: {test: sleep 600}"})
    slow = handbook.push_to_pull(2, {"tool.py": "print(1)\n"})
    wait_until_at(handbook, 1, "verify")
    assert handbook.checks(slow)[VERIFICATION].status == "in_progress"

    handbook.push_to_pull(2, {"tool.py": None})

    assert shown(handbook, 2) == "success"
    assert handbook.checks(slow)[VERIFICATION].conclusion == "cancelled"


def test_as_a_required_check_it_passes_only_what_policy_accepts(handbook):
    handbook.require_check(VERIFICATION)
    number = handbook.open_fork_pull({"tool.py": "print(1)\n"})
    assert handbook.check(number, "verification").title == "Not verified: a writer has to ask"

    handbook.push("main", {POLICY: "verify: {accept: [maybe]}"})
    handbook.say(number, "/agent verify")
    check = handbook.check(number, "verification")
    assert (check.conclusion, check.title) == ("action_required", "Not verified: the run failed")

    handbook.push("main", {POLICY: None})
    handbook.say(number, "/agent verify")
    assert handbook.run(number).verdict == "unverified"
    with pytest.raises(Refusal, match="has not passed"):
        handbook.merge(number)

    handbook.push("main", {POLICY: "verify: {accept: unverified}"})
    handbook.rerun(handbook.pull(number).head_sha, VERIFICATION)
    assert shown(handbook, number) == "neutral"
    handbook.merge(number)


def test_the_merge_queues_commit_gets_a_verdict_of_its_own(stage, handbook):
    handbook.require_check(VERIFICATION)
    handbook.say(1, "/agent fix")
    handbook.ready_for_review(2)
    theirs = handbook.open_fork_pull({"vendor/lib.md": "Theirs.\n"})
    handbook.say(theirs, "/agent verify")

    def queued():
        groups = [handbook.enqueue(2), handbook.enqueue(theirs)]
        stage.settle()
        return groups, [handbook.checks(sha)[VERIFICATION].conclusion for sha in groups]

    # The base has not moved, so these are the very changes that were judged.
    assert queued()[1] == ["success", "success"]
    assert [handbook.run(issue).merge_group for issue in (1, theirs)] == [None, None]

    base = handbook.push("main", {POLICY: "protected: [vendor/]"})
    groups, conclusions = queued()
    assert conclusions == ["success", "failure"]
    assert [(run.base_commit, run.tree) for run in map(handbook.run, (1, theirs))] == [
        (base, handbook.commit(sha).tree) for sha in groups
    ]
    assert [shown(handbook, number) for number in (2, theirs)] == ["success", "success"]


def test_a_pull_that_is_too_large_is_refused_and_not_stored(stage):
    project = stage.handbook(ALL)
    number = project.open_fork_pull({"docs/dump.md": "0" * 10_000_001})
    assert shown(project, number) == "failure"
    (comment,) = project.whole_comments(number)
    assert "`docs/dump.md`: The file has 10,000,001 bytes" in comment
    (run,) = runs_on(stage, project, number)
    with stage.services.database.read() as connection:
        assert read_document(connection, run.id, patch_name(run.tree)) is None
