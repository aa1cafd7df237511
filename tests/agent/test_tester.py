import pytest

from agent.chat import Models
from agent.fixer import FIXER
from agent.role import JournalView
from agent.tester import TESTER, Submission
from tests.support.model import ScriptedModel, shell, submit_tests


def models(*turns):
    return Models(ScriptedModel([]), tester=ScriptedModel([], turns))


def test_the_tester_has_its_own_model_and_hands_in_paths_from_the_root(run):
    files = submit_tests("/workspace/test_a.py", "./try.py", script="try.py", script_command="x")
    agent = run.start(models(shell("touch test_a.py try.py"), files), "test", role=TESTER)

    assert agent.run() == Submission(["test_a.py"], "try.py", "x", "")


@pytest.mark.parametrize(("steps", "taken"), [(10, 3), (3, 0)])
def test_the_tester_stops_at_its_share_of_the_budget(run, steps, taken):
    endless = models(*(shell(f"echo {number}") for number in range(10)))
    agent = run.start(endless, "test", role=TESTER, policy={"budget": {"steps": steps}})

    assert agent.run().reason == "The agent used up its 30% share of the run's budget."
    assert len(run.entries("reply")) == taken


def test_the_time_of_roles_that_work_side_by_side_does_not_add_up(run):
    fixer, tester = (JournalView(role, run.journal) for role in (FIXER, TESTER))
    fixer.append("result", {"seconds": 5})
    tester.append("result", {"seconds": 3})

    assert (fixer.spent_by_run().seconds, tester.spent_by_run().seconds) == (5, 3)
