"""A repository that cannot be fetched holds up neither its own commands nor anybody else's."""

import shutil
from dataclasses import replace

import pytest

from app.github_host import host
from tests.support.model import finish, plan, shell
from tests.support.stalls import fetchers

GIVES_UP = finish("no_change", "Nothing to do.")


def stall(world, project):
    return world.hub.faults.time_out("POST", f"/{project.full_name}.git/", 300, times=99)


def ended(project, issue):
    project.wait_for(lambda: (run := project.run(issue)) and run.stage == "done", 60)
    return project.run(issue).ending.outcome


def is_fetching(project):
    return bool(fetchers(project.clone_url))


def test_a_stalled_repository_leaves_a_slot_free_and_obeys_cancel(stage, handbook, monkeypatch):
    mirrors = stage.services.mirrors
    monkeypatch.setattr(mirrors, "limits", replace(mirrors.limits, lock_seconds=0.5))
    stage.model.script = [GIVES_UP]
    stall(stage, handbook)
    issues = [1, handbook.open_issue("Another")]
    for issue in issues:
        handbook.label(issue, "agent:fix")
    handbook.wait_for(lambda: all(map(handbook.bot_comments, issues)) and is_fetching(handbook))

    other = stage.handbook()
    other.comment(1, "/agent fix")
    assert ended(other, 1) == "no_change"
    assert is_fetching(handbook)

    for issue in issues:
        handbook.comment(issue, "/agent cancel")
    stage.settle(timeout=20)
    assert [ended(handbook, issue) for issue in issues] == ["cancelled"] * 2
    assert not is_fetching(handbook)


def test_a_fetch_that_stalls_once_is_tried_again(stage, handbook, monkeypatch):
    mirrors = stage.services.mirrors
    monkeypatch.setattr(mirrors, "limits", replace(mirrors.limits, stall_seconds=1))
    stage.model.script = [GIVES_UP]
    stall(stage, handbook).times = 1
    handbook.comment(1, "/agent fix")
    assert ended(handbook, 1) == "no_change"


@pytest.mark.parametrize("stalled", [False, True])
def test_a_cancelled_run_fetches_for_its_patch_but_not_for_long(stage, monkeypatch, stalled):
    monkeypatch.setattr(host, "_FETCH_AFTER_CANCEL_SECONDS", 1 if stalled else 15)
    project = stage.handbook("permissions: {rules: [{action: ask, command: rm}]}")
    stage.model.script = [plan(files=["README.md"]), shell("echo A >>README.md"), shell("rm docs")]
    project.say(1, "/agent fix")
    assert project.run().waiting
    shutil.rmtree(stage.services.mirrors.open(project.id).path)  # as on another worker
    if stalled:
        stall(stage, project)

    project.comment(1, "/agent cancel")

    assert ended(project, 1) == "cancelled"
    assert stalled or b"+A" in project.kept_patch()


def test_cancel_does_not_wait_behind_an_event_that_keeps_failing(stage):
    project = stage.handbook("approval: {plan: always}")
    project.say(1, "/agent fix")
    stage.hub.faults.fail("GET", "/git/trees/", times=999)
    project.label(1, "bug")

    project.comment(1, "/agent cancel", by="stranger")
    project.comment(1, "/agent cancel")

    assert ended(project, 1) == "cancelled"
    assert project.run().ending.reason == "maintainer cancelled it."


def test_events_are_handled_without_a_fetch(stage):
    project = stage.handbook("label: robot")
    project.label(1, "bug")
    assert "`docs/units.md`" in project.say(1, "/agent remember units.md lists each hour.")[0]
    assert not [each for each in stage.hub.requests if f"/{project.full_name}.git/" in each.path]


def test_the_label_on_an_oversized_repository_is_answered(handbook):
    handbook.set_size(3000 * 1024)
    handbook.label(1, "agent:fix")
    assert "The repository is 3,000 MB" in handbook.news(1)[-1]
