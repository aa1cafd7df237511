"""Endings, budgets and the faults of models and commands, on real containers."""

import json
import threading
import time
from dataclasses import replace

import pytest

from agent.budget import spending
from agent.scripted import call, say
from agent.stops import Asking, Finished, Plan, Planned, Stopped
from agent.trace import edits_by_path
from sandbox.errors import Cancelled
from tests.support.model import finish, plan, shell
from tests.support.repos import edit

FIX = shell("sed -i 's/a - b/a + b/' calc.py")
FIXED = {"calc.py": b"def add(a, b):\n    return a + b\n"}


def test_planning_leaves_no_change_behind(run):
    explore = shell("echo x >>calc.py; touch new /tmp/new; git commit -qam try")
    look = shell("git status -s; git log --format=%s; ls /tmp/new")
    agent = run.start([explore, plan(), look, FIX, finish()], "plan")
    assert isinstance(agent.run(), Planned)
    agent.tell("go", "", "work")
    assert run.changes(agent.run().tree) == FIXED
    assert run.outputs[1].startswith("Start\nls: cannot access")


def test_a_container_that_planning_only_read_is_kept(run):
    agent = run.start([call("read_file", path="calc.py"), plan(), FIX, finish()], "plan")
    agent.run()
    agent.tell("go", "", "work")
    assert run.changes(agent.run().tree) == FIXED
    assert run.containers == 1


def test_a_plan_is_read_leniently(run):
    written = plan(
        files="/workspace/calc.py",
        steps=[{"step": "Fix it."}, 2],
        testing=["a", "b"],
        questions="None.",
        risk="High: data",
        notes=7,
        cause=None,
        mood="good",
    )
    assert run.start([written], "plan").run().plan == Plan(
        summary="Fix the bug.",
        files=["calc.py"],
        steps=["Fix it.", "2"],
        testing="a\nb",
        risk="high",
        notes=["7"],
    )


def test_a_question_ends_planning_and_the_answer_carries_on(run):
    script = [
        FIX,
        finish("Fixed"),
        finish("Needs human", "Which sign?"),
        plan(),
        plan(),
        FIX,
        finish(),
    ]
    agent = run.start(script, "plan")
    asked = agent.run()
    assert (asked.outcome, asked.summary, run.changes(asked.tree)) == (
        "needs_human",
        "Which sign?",
        {},
    )
    assert "Call submit_plan first" in run.outputs[1]
    agent.tell("answer", "Plus.", "plan")
    assert isinstance(agent.run(), Planned)
    agent.tell("go", "", "work")
    assert run.changes(agent.run().tree) == FIXED
    assert "Planning is over" in run.outputs[2]


def test_a_model_that_edits_and_finishes_but_never_plans_is_stopped_with_no_change(run):
    stop = run.start([FIX, *[finish()] * 20], "plan").run()
    assert isinstance(stop, Stopped) and run.changes(stop.tree) == {}
    assert len(run.entries("reply")) == 10


def test_planning_again_keeps_earlier_work(run):
    agent = run.start([FIX, finish("needs_human"), shell("touch try"), plan(), finish()])
    agent.run()
    agent.tell("answer", "Yes.", "plan")
    agent.run()
    agent.tell("go", "", "work")
    assert run.changes(agent.run().tree) == FIXED


def test_an_empty_diff_is_no_change_whatever_caches_appear(run):
    litter = shell(
        "python3 -m compileall -q . && mkdir -p .pytest_cache node_modules/x x.egg-info dist "
        "&& touch .pytest_cache/a node_modules/x/a x.egg-info/a dist/x.whl .coverage"
    )
    stop = run.start([litter, finish()]).run()
    assert (stop.outcome, run.changes(stop.tree)) == ("no_change", {})


def test_a_revision_starts_from_the_pull_request_and_answers_threads(run):
    head = edit(run.checkpoint, run.base, FIXED)
    ending = finish(title="Fix add", replies=[{"id": 5, "text": "It is right."}])
    agent = run.start([ending], checkout={"start_tree": head})
    assert agent.run() == Finished(
        "fixed", "Fixed the bug.", head, "Fix add", {"5": "It is right."}
    )


def test_commands_that_misbehave_end_with_their_cause(run):
    commands = {
        "sleep 60": "[The command was killed after 0.5 seconds.]",
        "cat; read line; echo done": "done",
        "echo bye; exit 3": "bye\n[Exit status 3.]",
        "(sleep 60 &); nohup sleep 60 & echo left": "left",
        "cat /proc/[0-9]*/stat | grep '(sleep) [^Z]'": "[Exit status 1.]",
        "head -c 5000 /dev/urandom": "[Binary output is not shown. Try `od -c | head`.]",
        "printf '\\033[31mred\\033[0m'": "red",
        "cd /tmp; export A=1; [[ -n $A ]]": "[No output.]",
        "echo $PWD $A": "/workspace",
        f"wc -c <<'END'\n{chr(39) * 200_000}\nEND": "200001",
    }
    calls = [shell(text, timeout=0.5 if text == "sleep 60" else None) for text in commands]
    endless = shell("echo first; yes", timeout=0.5)
    stop = run.start([*calls, endless, FIX, finish()]).run()
    assert run.outputs[:-2] == list(commands.values())
    assert run.outputs[-2].startswith("first\ny\n") and "killed" in run.outputs[-2]
    assert len(run.outputs[-2]) < 17_000
    assert run.changes(stop.tree) == FIXED


def test_a_change_too_large_to_keep_goes_back_to_the_model(run):
    flood = shell("mkdir many && cd many && seq 30000 | xargs touch")
    stop = run.start([FIX + flood, finish(), shell("rm -r many"), finish()]).run()
    assert run.outputs[2].startswith("The change cannot be kept. 30,001 files changed")
    assert run.changes(stop.tree) == FIXED


@pytest.mark.parametrize(
    "cycle",
    [
        [shell("echo 0.$RANDOM seconds, at 0x7fea0bd2$RANDOM; date +%T.%N; mktemp")],
        [shell("ls"), call("read_file", path="calc.py")],
        [call("nonsense"), say("Hmm."), call("overview")],
    ],
)
def test_a_loop_is_warned_and_then_stopped(run, cycle):
    stop = run.start([FIX, *cycle * 20]).run()
    assert "stuck in a loop" in stop.reason
    assert spending(run.journal.entries()).steps <= 13
    assert [notice["topic"] for notice in run.entries("notice")] == ["loop"]
    assert run.changes(stop.tree) == FIXED


def test_looking_for_a_loop_is_quick_on_a_long_number(run):
    started = time.monotonic()
    stop = run.start([shell("printf %015000d 0")] * 20).run()
    assert "stuck in a loop" in stop.reason and time.monotonic() - started < 20


def test_the_same_call_with_new_results_is_no_loop(run):
    stop = run.start([shell("echo x >>log; wc -l log")] * 15 + [finish()]).run()
    assert isinstance(stop, Finished)


def test_a_model_that_only_talks_is_stopped(run):
    stop = run.start([say(f"Thought {number}.") for number in range(9)]).run()
    assert stop.reason == "The model kept replying without calling a tool."
    assert len(run.entries("reply")) == 4


def test_the_step_budget_warns_before_it_stops(run):
    seen = []

    def script(request):
        seen.append(request.messages[-1]["content"])
        return shell(f"touch {len(seen)}")

    stop = run.start(script, policy={"budget": {"steps": 5}}).run()
    assert stop.reason == "The agent used up the run's budget of 5 steps."
    assert ["Wrap up now" in text for text in seen] == [False] * 4 + [True]
    assert list(run.changes(stop.tree)) == ["1", "2", "3", "4", "5"]


def test_the_time_budget_counts_work_and_not_waiting(run):
    policy = {"budget": {"minutes": 0.02}, "permissions": {"default": "ask"}}
    agent = run.start([shell("sleep 30")], policy=policy)
    asking = agent.run()
    time.sleep(0.3)
    assert spending(run.journal.entries()).seconds < 0.3
    agent.answer(asking.call_id, True)
    assert agent.run().reason == "The agent used up the run's budget of 0.02 minutes."
    assert "killed after" in run.outputs[0]


def test_a_spent_day_stops_a_run_before_any_call(run):
    stop = run.start([], spent_today=lambda: 30.0).run()
    assert isinstance(stop, Stopped) and "daily budget of $30.00" in stop.reason
    assert (run.entries("reply"), run.containers) == ([], 0)


def test_a_denial_is_an_observation_and_an_ask_outlasts_the_process(run):
    rules = [
        {"action": "deny", "path": "README.md", "reason": "It is generated."},
        {"action": "ask", "command": "touch"},
    ]
    script = [FIX, shell("rm README.md"), shell("touch no") + shell("touch yes"), finish()]

    def restarted():
        return run.start(script, policy={"permissions": {"rules": rules}})

    first = restarted().run()
    assert first == Asking(
        first.call_id, "shell", {"command": "touch no"}, "Permission rule 2 says to ask."
    )
    assert restarted().run() == first
    restarted().answer(first.call_id, False, "Not that one.")
    restarted().answer(first.call_id, True)
    second = restarted().run()
    restarted().answer(second.call_id, True)
    assert run.changes(restarted().run().tree) == {**FIXED, "yes": b""}
    assert run.outputs[1:3] == [
        "Denied by policy. It is generated.",
        "Denied by a maintainer. Not that one.",
    ]
    assert edits_by_path(run.journal.entries())["yes"][0].approved


def test_the_first_request_does_not_wait_for_the_container(run):
    asked, opened = threading.Event(), run.open_workspace
    run.open_workspace = lambda *at: asked.wait(20) and opened(*at)

    def script(_):
        assert run.containers == 0
        asked.set()
        return finish("no_change")

    assert run.start(script).run().outcome == "no_change"


def test_cancelling_stops_a_command(run):
    cancelled = threading.Event()
    run.sandboxes = replace(run.sandboxes, cancelled=cancelled)

    def script(request):
        if len(request.messages) == 2:
            return shell("true")
        threading.Timer(0.2, cancelled.set).start()
        return shell("sleep 60")

    with pytest.raises(Cancelled):
        run.start(script, cancelled=cancelled).run()
    assert len(run.outputs) == 1


def test_the_trace_leads_from_a_file_to_its_edits(run):
    agent = run.start(
        [
            call("read_file", path="README.md") + shell("touch calc.py.bak") + plan(),
            shell("cat calc.py") + FIX + shell("touch $(echo bmV3 | base64 -d)"),
            call("replace", path="README.md", old="Calc", new="Sum") + finish(),
        ],
        "plan",
    )
    agent.run()
    agent.tell("go", "", "work")
    agent.run()
    edits = edits_by_path(run.journal.entries())
    calls = {c["id"]: json.dumps(c["arguments"]) for r in run.entries("reply") for c in r["calls"]}
    [fix] = edits["calc.py"]
    assert calls[fix.call_id] == FIX.calls[0].arguments
    assert fix.read_before == ("README.md", "$ cat calc.py")
    assert [(edit.tool, edit.exact) for edit in edits["README.md"]] == [("replace", True)]
    assert "base64" in calls[edits["new"][-1].call_id]
    assert edits.keys() == {"calc.py", "README.md", "new"}
