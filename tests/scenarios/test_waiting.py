"""Nobody waits for work whose result they do not need yet."""

import threading

import pytest

from app.runs.workbench import Workbench
from sandbox.errors import raise_if
from tests.support.model import applies, finish, plan, shell
from tests.support.world import FIXED, GOOD, patch_of
from verifier.verify import Verifier

# Its second hunk is one that no test needs.
LOOSE = {**GOOD, "durations.py": f"{FIXED}\n\nVERSION = 2\n"}
PENDING = "That is tried after the verdict."


def test_the_fixer_does_not_wait_for_the_base_nor_the_verdict_for_hunks(
    world, project, monkeypatch
):
    fixes, edited, before_hunks = applies(patch_of(LOOSE)), threading.Event(), []
    try_base, mark = Workbench.try_base, Verifier.mark

    def script(request):
        if request.calls[-1:] == ["shell"]:
            edited.set()
        return fixes(request)

    def slow_base(bench):
        assert edited.wait(120)
        return try_base(bench)

    def watched_mark(verifier, *arguments):
        pull = project.pull(2)
        check = project.checks(pull.head_sha)["Proofpatch / verification"]
        comment = project.bot_comments(1)[-1].text
        before_hunks.extend([comment, pull.body, check.conclusion, check.text])
        return mark(verifier, *arguments)

    world.model.script = script
    monkeypatch.setattr(Workbench, "try_base", slow_base)
    monkeypatch.setattr(Verifier, "mark", watched_mark)
    monkeypatch.setattr("app.github_host.status.ACTIVITY_SECONDS", 0)
    project.fixed()

    comment, body, conclusion, text = before_hunks
    assert comment.startswith("**Opened draft pull request #2.** Proven")
    assert ("**Proven" in body, "Look at" in body) == (True, False)
    assert (conclusion, PENDING in text) == ("success", True)
    assert "which no proving test depends on" in project.pull(2).body
    assert PENDING not in project.check(2, "verification").text
    assert [hunk.state for hunk in project.evidence().hunks] == ["pinned", "unpinned"]
    assert "`Running the tests on the patch.`" in str([r.request_body for r in world.hub.requests])


@pytest.mark.parametrize("event", ["command", "push"])
def test_nothing_else_waits_for_hunks(world, project, monkeypatch, event):
    stopped = []

    def endless_mark(verifier, *_):
        monkeypatch.setattr(Verifier, "mark", lambda _, evidence, __: evidence)
        if event == "command":
            project.comment(2, "/agent ci")
        else:
            project.push(project.pull(2).head_branch, {"durations.py": "def ("})
        cancelled = verifier.executor().sandboxes.cancelled
        stopped.append(cancelled.wait(120))
        raise_if(cancelled)

    world.model.script = applies(patch_of(LOOSE))
    monkeypatch.setattr(Verifier, "mark", endless_mark)
    project.fixed()

    assert stopped == [True]
    check = project.check(2, "verification")
    expected = ("success", True) if event == "command" else ("failure", False)
    assert (check.conclusion, PENDING in check.text) == expected


def test_a_fixer_that_gave_up_in_the_wrong_set_up_goes_on_in_the_right_one(
    world, handbook, monkeypatch
):
    gave_up, remedies = threading.Event(), []

    def slow_base(_):
        assert gave_up.wait(120)
        remedies.append("a build")

    def giving_up(_):
        gave_up.set()
        return finish("needs_human")

    turns = [plan(files=["README.md"]), shell("echo More. >>README.md; touch /tmp/old")]
    turns += [giving_up, shell("tail -n1 README.md; ls /tmp/old"), finish()]
    world.model.script = lambda request: t(request) if callable(t := turns.pop(0)) else t
    monkeypatch.setattr(Workbench, "try_base", slow_base)
    monkeypatch.setattr(Workbench, "remedies", lambda _: tuple(remedies))
    handbook.fixed()

    last = world.model.requests[-1].text
    assert "you have a new container" in last
    assert "More.\nls: cannot access '/tmp/old'" in last
