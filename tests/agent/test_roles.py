from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from agent.budget import spending
from agent.fixer import FIXER
from agent.journal import owner_of
from agent.reviewer import REVIEWER
from agent.role import EndingTool, JournalView, Role
from agent.scripted import say
from agent.tools.commands import Shell
from agent.trace import edits_by_path
from tests.support.journal import MemoryJournal
from tests.support.model import call, finish, shell


class SubmitNote(EndingTool):
    """Submit a note."""

    tool_name = "submit_note"
    note: str

    def end(self, phase, workspace):
        workspace.save()
        return {"type": "noted", "note": self.note}


class RoleWithoutPromptFiles(Role):
    def prompt(self, name, /, **values):
        return f"Scout's {name}. {values.get('text', '')}"


SCOUT = RoleWithoutPromptFiles(
    "scout", [Shell], [SubmitNote], lambda data, tree: (data["note"], tree())
)


def test_entries_that_name_no_owner_belong_to_the_role_that_has_always_written_them():
    journal = MemoryJournal()
    journal.append("run.stage", {"stage": "work"})
    journal.append("told", {"phase": "work"})
    journal.append("failure", {"role": "repair"})
    journal.append("failure", {"role": "review"})
    journal.append("review", {"remarks": []})

    seen = [[e.seq for e in JournalView(r, journal).entries()] for r in (FIXER, REVIEWER, SCOUT)]

    assert seen == [[2, 3], [4, 5], []]


def test_an_owner_is_stored_only_where_a_reader_needs_it():
    journal = MemoryJournal()
    JournalView(FIXER, journal).append("notice", {})
    JournalView(REVIEWER, journal).append("review", {})
    JournalView(SCOUT, journal).append("notice", {})

    assert [entry.data for entry in journal.entries()] == [{}, {}, {"owner": "scout"}]


def test_two_roles_work_at_once_and_neither_sees_the_other(run):
    in_step, requests = Barrier(2, timeout=60), {"fixer": [], "scout": []}

    def play(role, task, *turns):
        def model(request):
            in_step.wait()
            requests[role.name].append(request)
            return turns[len(requests[role.name]) - 1]

        agent = run.agent(model, role=role)
        agent.tell("task", task, "work")
        return agent.run()

    note = call("submit_note", note="Done.")
    with ThreadPoolExecutor() as pool:
        fixing = pool.submit(play, FIXER, "apple", shell("touch apple; ls"), say("Hm."), finish())
        scouting = pool.submit(play, SCOUT, "melon", shell("touch melon; ls"), say("Hm."), note)
    finished, noted = fixing.result(), scouting.result()

    assert (run.changes(finished.tree), run.changes(noted[1])) == ({"apple": b""}, {"melon": b""})
    assert "melon" not in repr(requests["fixer"]) and "Scout" not in repr(requests["fixer"])
    assert "apple" not in repr(requests["scout"]) and "finish" not in repr(requests["scout"])
    assert list(edits_by_path(run.journal.entries())) == ["apple"]
    assert spending(run.journal.entries()).steps == 6
    # After a restart, each role finds its own result in the shared journal.
    assert (run.agent([]).run(), run.agent([], role=SCOUT).run()) == (finished, noted)


def test_what_another_role_spends_meanwhile_counts_against_the_runs_budget(run):
    policy = {"budget": {"steps": 2}}
    fixer = run.start([finish()], policy=policy)
    run.start([shell("true"), call("submit_note", note="")], policy=policy, role=SCOUT).run()

    assert fixer.run().reason == "The agent used up the run's budget of 2 steps."
    replies = [entry for entry in run.journal.entries() if entry.kind == "reply"]
    assert {owner_of(entry.kind, entry.data) for entry in replies} == {"scout"}
