"""On a locked conversation writers can still give commands, and we cannot answer."""

from app.server.server import Backend
from tests.support.world import runs_command

ASKS = "approval: {plan: always}"


def test_a_fix_on_a_locked_issue_opens_its_pull_request(handbook):
    handbook.lock(1)
    assert handbook.say(1, "/agent fix") == []
    assert (handbook.run().ending.outcome, handbook.pull(2).state) == ("fixed", "open")

    branch = handbook.pull(2).head_branch
    handbook.close(2)
    handbook.news(1)
    assert branch not in handbook.branches()
    handbook.say(1, "/agent retry")
    assert handbook.pull(3).state == "open"


def test_a_lock_in_the_middle_of_a_run_loses_nothing(world, handbook):
    script = runs_command()

    def locks(request):
        handbook.lock(1)
        return script(request)

    world.model.script = locks
    handbook.say(1, "/agent fix")
    assert handbook.run().ending.outcome == "fixed"
    assert handbook.read(handbook.pull(2).head_sha, "README.md").endswith(b"More.\n")


def test_cancel_is_obeyed_on_a_locked_issue(stage):
    project = stage.handbook(ASKS)
    project.say(1, "/agent fix")
    project.lock(1)
    assert project.say(1, "/agent cancel") == []
    assert (project.run().stage, project.run().ending.outcome) == ("done", "cancelled")


def test_a_question_that_was_refused_counts_only_once_it_has_been_asked(stage):
    project, ask_again = stage.handbook(ASKS), Backend(stage.services).upkeep.ask_again
    project.lock(1)
    project.say(1, "/agent fix")
    ask_again()
    assert project.say(1, "/agent approve") == []
    assert project.run().waiting

    project.unlock(1)
    ask_again()
    assert "**This plan needs approval.**" in project.news(1)[-1]

    project.lock(1)
    project.say(1, "/agent approve")
    assert project.run().ending.outcome == "fixed"
    assert [request.phase for request in stage.model.requests].count("plan") == 1
