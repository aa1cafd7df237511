"""Crashes, lost containers and outages."""

import json
import math
from contextlib import contextmanager

import pytest

from agent import workspace
from agent.chat import Models
from agent.journal import SAVES, Entry
from agent.scripted import call
from agent.state import AgentState
from agent.tools.base import OutsideTool
from sandbox.checkpoint import Checkpoint
from sandbox.errors import ContainerLost, EngineUnavailable
from tests.support.journal import MemoryJournal
from tests.support.model import ScriptedModel, finish, plan, shell
from tests.support.repos import git

SCRIPT = [
    shell("echo planning >>log") + plan(),
    shell(
        "echo one >>log; printf '\\0\\377' >data; chmod +x calc.py; ln -s data link; rm README.md"
    )
    + call("notify"),
    call("replace", path="log", old="one", new="one, two") + finish(),
]


class Counting(ScriptedModel):
    calls = 0

    def complete(self, request, cancelled):
        self.calls += 1
        return super().complete(request, cancelled)


def drive(run, sent):
    """What the app does each time that it picks the run up."""
    model = Counting(SCRIPT)
    notify = OutsideTool("notify", "", {}, lambda _: sent.append(1) or "Sent.", "allow")
    with run.start(Models(model), "plan", outside=[notify]) as agent:
        agent.run()
        agent.tell("go", "", "work")
        return agent.run(), model.calls


def move_to_another_machine(run, path):
    """Only the base commit is there, as after a fetch."""
    git(run.checkpoint.path, "update-ref", "refs/heads/base", run.base)
    source, run.checkpoint = run.checkpoint, Checkpoint(path)
    run.checkpoint.fetch(source.path, "refs/heads/base")


def stored(entry):
    return Entry(
        entry.seq, entry.kind, json.loads(json.dumps(entry.data, sort_keys=True)), entry.at
    )


def test_a_crash_after_any_entry_loses_nothing_and_repeats_nothing(run, tmp_path):
    expected, _ = drive(run, [])
    assert run.changes(expected.tree)["log"] == b"one, two\n"
    entries = [stored(entry) for entry in run.journal.entries()]
    for count in range(3, len(entries) + 1):
        kinds = [entry.kind for entry in entries[:count]]
        run.journal, sent = MemoryJournal(entries[:count]), []
        run.journal.append("run.resumed", {})
        move_to_another_machine(run, tmp_path / str(count))
        stop, calls = drive(run, sent)
        assert stop == expected, kinds
        assert run.changes(stop.tree)["data"] == b"\0\377"
        assert calls == len(SCRIPT) - kinds.count("reply")
        assert len(sent) == ("started" not in kinds)
        if kinds[-1] == "started":
            assert "may or may not have taken effect" in run.outputs[2]


def test_a_finished_journal_answers_again_at_no_cost(run):
    expected, _ = drive(run, [])
    before = (run.containers, run.journal.entries())
    assert drive(run, []) == (expected, 0)
    assert (run.containers, run.journal.entries()) == before


def test_calls_before_a_snapshot_are_not_run_again(run, monkeypatch):
    monkeypatch.setattr(workspace, "SECONDS_BETWEEN_SNAPSHOTS", 0)
    stop = run.start([shell("date +%N >stamp"), finish()]).run()
    entries = run.journal.entries()
    assert [entry.kind for entry in entries[4:7]] == ["result", "snapshot", "reply"]
    run.journal = MemoryJournal(entries[:6])
    again = run.start([shell(""), shell("touch more"), finish()]).run()
    assert run.changes(again.tree) == {**run.changes(stop.tree), "more": b""}


STEPS = [
    shell("seq 20000 | sha256sum >seed; seq 20000 >big; printf '\\0a' >data"),
    shell("sed -i s/^77$/x/ big; printf '\\0b' >>data; chmod +x calc.py; rm README.md"),
    shell("true"),
    shell("rm seed; mkdir seed; echo in >seed/file; ln -sf big data; echo end >>big"),
    finish(),
]


def test_only_what_changed_is_stored_and_any_worker_restores_it(run, monkeypatch, tmp_path):
    monkeypatch.setattr(workspace, "SECONDS_BETWEEN_SNAPSHOTS", 0)
    monkeypatch.setattr(workspace, "SNAPSHOTS_SHARE_OF_TIME", math.inf)
    expected = run.start(STEPS).run()
    entries = [stored(entry) for entry in run.journal.entries()]
    first, *between, last = (entry for entry in entries if entry.kind in SAVES)
    assert [each.kind for each in (first, *between, last)] == [
        "snapshot", "increment", "increment", "increment", "snapshot",
    ]  # fmt: skip
    assert sum(len(each.data["patch"] or "") for each in between) < len(first.data["patch"]) / 20
    assert between[0].data["changed"] == ["README.md", "big", "calc.py", "data"]

    # An older worker skips the increments, whether it takes over at work or after the end.
    after_increments, older = entries[: entries.index(between[-1]) + 1], {"increment"}
    for number, (kept, unknown) in enumerate(
        [(after_increments, ()), (after_increments, older), (entries, older)]
    ):
        run.journal = MemoryJournal([entry for entry in kept if entry.kind not in unknown])
        move_to_another_machine(run, tmp_path / str(number))
        assert run.start(STEPS).run() == expected


def test_a_snapshot_of_no_change_means_the_last_snapshot_whatever_increments_came_since():
    saves = [("snapshot", "a"), ("increment", "b"), ("increment", None), ("snapshot", None)]
    state, seen = AgentState.of([], ""), []
    for kind, patch in saves:
        state.apply(kind, {"patch": patch})
        seen.append(state.files.patches)
    assert seen == [("a",), ("a", "b"), ("a", "b"), ("a",)]


def fail_on(run, word, error, *, after=0):
    """Make commands that hold `word` raise, as when the container goes away under them."""
    opened, seen = run.open_workspace, []

    @contextmanager
    def open_workspace(*at):
        with opened(*at) as workspace:
            real = workspace.run

            def run_command(command, **options):
                seen.extend([command] if word in command else [])
                if word in command and len(seen) > after:
                    raise error
                return real(command, **options)

            workspace.run = run_command
            yield workspace

    run.open_workspace = open_workspace
    return opened


def test_a_lost_container_is_rebuilt_and_the_model_is_told(run):
    fail_on(run, "fatal", ContainerLost("The container ran out of memory."))
    stop = run.start([shell("echo 1 >>log"), shell("fatal"), shell("echo 2 >>log"), finish()]).run()
    assert run.outputs[1].startswith("The container ran out of memory. A new container")
    assert (run.changes(stop.tree), run.containers) == ({"log": b"1\n2\n"}, 2)


def test_a_call_that_kills_the_container_on_replay_is_left_out(run):
    fail_on(run, "risky", ContainerLost("The container ran out of memory."), after=1)
    script = [shell("echo risky"), shell("echo 1 >>log"), shell("echo risky"), finish()]
    assert run.changes(run.start(script).run().tree) == {"log": b"1\n"}


def test_an_engine_outage_never_reaches_the_model(run):
    script = [shell("echo 1 >>log"), shell("echo 2 >>log # then"), finish()]
    healthy = fail_on(run, "then", EngineUnavailable("Docker is restarting."))
    with pytest.raises(EngineUnavailable):
        run.start(script).run()
    run.open_workspace = healthy
    assert run.changes(run.start(script).run().tree) == {"log": b"1\n2\n"}
    assert "Docker" not in repr(run.journal.entries())


def test_a_file_that_is_too_large_does_not_cost_the_other_work(run):
    command = "echo More >>README.md; head -c 10000001 /dev/zero >big.bin"
    agent = run.start([shell(command), finish()], policy={"budget": {"steps": 2}})
    stop = agent.run()
    assert "big.bin has 10,000,001 bytes" in run.outputs[-1]
    assert [change.path for change in run.checkpoint.changes(run.base, stop.tree)] == ["README.md"]
