"""Whole runs through endpoints that apply each provider's own rules."""

import copy
import json
from itertools import permutations

import pytest

from agent.budget import spending
from agent.chat import Models
from agent.journal import Entry
from agent.model import LiteLLMModel
from agent.stops import Finished, Planned
from agent.tools.base import OutsideTool
from app.doctor.model import check_model
from app.settings import load_settings
from tests.support.journal import MemoryJournal
from tests.support.model import call, finish, plan, raw_call, say, shell
from tests.support.strict import PROVIDERS
from tests.support.strict.claude import BOUND

FIX = shell("sed -i 's/a - b/a + b/' calc.py")
FIXED = {"calc.py": b"def add(a, b):\n    return a + b\n"}
LONG = [shell(f"seq {n}00000 {n}99999 | head -c 15000") for n in range(1, 8)]
CLAUDES = ("anthropic", "bedrock")
STREAMING = ("anthropic", "deepseek", "gemini-openai-style", "gemini-openrouter")

every_provider = pytest.mark.parametrize("name", PROVIDERS)


def model_at(server, name=None, **options):
    env = server.env
    name = name or env["PROOFPATCH_MODEL"]
    return LiteLLMModel(name, env["PROOFPATCH_MODEL_API_BASE"], (), options)


def restart(run, change=lambda entry: entry.data):
    """Only the journal is left, from a store that sorts the keys of every object."""
    run.journal = MemoryJournal(
        [
            Entry(entry.seq, entry.kind, json.loads(json.dumps(data, sort_keys=True)), entry.at)
            for entry in run.journal.entries()
            if (data := change(entry)) is not None
        ]
    )


def outside(name):
    schema = {"type": "object", "properties": {"z": {"type": "string"}, "a": {"type": "string"}}}
    return [OutsideTool(name, "Looks it up.", schema, lambda _: "Found.", "allow")]


@pytest.mark.parametrize(
    ("name", "stream"), [*((name, False) for name in PROVIDERS), *((n, True) for n in STREAMING)]
)
def test_a_long_run_with_a_restart_keeps_every_rule(run, serve, name, stream):
    provider = PROVIDERS[name]()
    unsorted = raw_call("shell", '{"timeout": 9,  "command": "echo é"}')
    script = [
        say(" Let me look.\n") + unsorted + call("overview"),
        say("I see it."),
        plan() + shell("true"),
        *LONG,
        call("docs__old") + call("docs__new"),
        FIX + finish(),
        finish(),
    ]
    server = serve(script, provider)
    first = run.start(Models(model_at(server, stream=stream)), "plan", outside=outside("docs__old"))
    assert isinstance(first.run(), Planned)

    restart(run)
    agent = run.agent(Models(model_at(server, stream=stream)), outside=outside("docs__new"))
    agent.tell("go", "", "work")
    assert isinstance(agent.run(), Finished)
    agent.tell("repair", "A test fails.", "repair")
    assert run.changes(agent.run().tree) == FIXED

    assert len(run.entries("masked")) == 1
    assert [request.phase for request in server.requests] == ["plan"] * 3 + ["work"] * 10
    assert all(request.tools == server.requests[0].tools for request in server.requests)
    assert "not available now" in run.outputs[-3] and "no tool docs__new" in run.outputs[-2]
    # All reasoning goes back. Only Claude's must be left out, from the masking on.
    masked = next(n for n, request in enumerate(server.requests) if "Old output" in request.text)
    for request, count in ((server.requests[masked - 1], masked - 1), (server.requests[-1], 12)):
        replies = run.entries("reply")[masked if name in CLAUDES and count == 12 else 0 : count]
        due = [each for each in provider.issued if each in json.dumps(replies)]
        assert [each for each in provider.issued if each in json.dumps(request.body)] == due
        assert len(due) >= len(replies) - 1
    assert all(each in json.dumps(run.entries("reply")) for each in provider.issued)
    spent = spending(run.journal.entries())
    assert spent.input_tokens == sum(request.size // 4 for request in server.requests)
    assert spent.dollars or name in ("ollama", "gemini-openai-style")


def test_a_fallback_gets_none_of_another_models_reasoning(run, serve):
    """Every provider takes a turn in one conversation, twice over."""
    servers = [serve(lambda _: call("overview") + finish(), make()) for make in PROVIDERS.values()]
    models = Models(model_at(servers[0]))
    agent = run.agent(models)
    for number, server in enumerate(servers * 2):
        models.default = model_at(server)
        agent.tell(str(number), "Once more.", "work")
        assert isinstance(agent.run(), Finished)
    for ours, theirs in permutations(servers, 2):
        sent = json.dumps(ours.requests[-1].body)
        assert ours.provider.issued[0] in sent
        assert not any(each in sent for each in theirs.provider.issued)


@every_provider
def test_steps_that_overflow_are_dropped_within_the_rules(run, serve, name):
    script = [plan(), *(shell(f"echo {n} # {'long ' * 700}") for n in range(8)), FIX, finish()]
    server = serve(script, PROVIDERS[name](), context_bytes=26_000)
    agent = run.start(Models(model_at(server)), "plan")
    agent.run()
    agent.tell("go", "", "work")
    stop = agent.run()
    assert isinstance(stop, Finished), stop
    assert run.changes(stop.tree) == FIXED and run.entries("dropped")


def as_released(entry):
    """An entry as release 0.1.0 wrote it."""
    if entry.kind != "reply":
        return None if entry.kind == "tools" else entry.data
    data = dict(entry.data)
    del data["problem"]
    return data | {
        "thinking": json.loads(data.pop("returned"))["message"].get("thinking_blocks", [])
    }


@every_provider
def test_a_plan_that_waits_in_a_released_journal_carries_on(run, serve, name):
    server = serve([call("overview"), plan(), FIX, finish()], PROVIDERS[name]())
    run.start(Models(model_at(server)), "plan", outside=outside("only_while_planning")).run()
    restart(run, as_released)
    assert all("returned" not in reply for reply in run.entries("reply"))
    agent = run.agent(Models(model_at(server)))
    agent.tell("go", "", "work")
    assert run.changes(agent.run().tree) == FIXED


def test_claude_under_another_name_costs_one_refusal_for_each_edit(run, serve):
    server = serve([*LONG, FIX, finish()], PROVIDERS["anthropic"]())
    stop = run.start(Models(model_at(server, "anthropic/house-model"))).run()
    assert run.changes(stop.tree) == FIXED
    assert server.refusals == [BOUND]
    server.refusals.clear()
    assert server.provider.issued[-2] in json.dumps(server.requests[-1].body)


def test_an_older_claude_keeps_its_thinking_through_masking(run, serve):
    provider = PROVIDERS["anthropic"]()
    provider.check_bindings = lambda _: None
    server = serve([*LONG, finish()], provider)
    run.start(Models(model_at(server, "anthropic/claude-haiku-4-5"))).run()
    last = server.requests[-1]
    assert "Old output" in last.text and provider.issued[0] in json.dumps(last.body)
    assert last.body["thinking"]["type"] == "enabled"


@every_provider
def test_doctor_plays_every_kind_of_turn(serve, name):
    server = serve([shell("seq 200"), plan(), finish(), finish()], PROVIDERS[name]())
    [check] = check_model(load_settings())
    assert check.result == "passed", check.detail
    first, result, phase, masked = server.requests
    assert {"shell", "submit_plan", "finish"} <= set(first.tools)
    assert result.last.endswith("200") and phase.phase == "work"
    assert "Old output" in masked.results[0]


def _without(*path):
    def edit(body):
        *parents, last = path
        for key in parents:
            body = body[key]
        del body[last]

    return edit


def _with(*path, value):
    def edit(body):
        *parents, last = path
        for key in parents:
            body = body[key]
        body[last] = value

    return edit


def _thinking_first(body):
    body["messages"][1]["content"].sort(key=lambda b: not ({"thinking", "reasoningContent"} & {*b}))


def _user_speaks(body):
    body["messages"].append({"role": "user", "content": "Go on."})


@pytest.mark.parametrize(
    ("name", "edit", "problem"),
    [
        ("anthropic", _without("tools", 0), BOUND),
        ("anthropic", _with("messages", 2, "content", 0, "content", value="Masked."), BOUND),
        ("anthropic", _without("messages", 1, "content", 2), BOUND),
        ("anthropic", _thinking_first, BOUND),
        ("anthropic", _with("max_tokens", value=64_000), "Streaming is required"),
        ("bedrock", _thinking_first, BOUND),
        ("bedrock", _without("toolConfig", "tools", 0), BOUND),
        ("bedrock", _without("inferenceConfig"), "4,096"),
        ("deepseek", _without("messages", 2, "reasoning_content"), "must be passed back"),
        ("gemini", _without("contents", 1, "parts", 0, "thoughtSignature"), "thought_signature"),
        ("gemini", _with("contents", 1, "parts", 0, "thoughtSignature", value="x"), "Corrupted"),
        (
            "gemini-openai-style",
            _without("messages", 2, "tool_calls", 0, "extra_content"),
            "thought_signature",
        ),
        ("gemini-openrouter", _without("messages", 2, "reasoning_details"), "thought_signature"),
        ("groq", _with("messages", 2, "reasoning_content", value="Hmm."), "unknown field"),
        ("mistral", _user_speaks, "'user' after role 'tool'"),
        ("ollama", _without("options", "num_ctx"), "truncating"),
        ("ollama", _without("messages"), "no tools"),
        ("openai-responses", _with("tools", 0, "strict", value=None), "is strict"),
        ("openai-responses", _without("input", 2, "encrypted_content"), "not persisted"),
        ("openai-responses", _without("input"), "/v1/responses"),
    ],
)
def test_each_endpoint_refuses_a_request_that_breaks_its_rule(serve, name, edit, problem):
    server = serve(lambda _: shell("a" * 9000) + shell("b"), PROVIDERS[name]())
    list(check_model(load_settings()))
    # The second request ends in a tool's result. Some rules need the third, which is longer.
    body = copy.deepcopy(server.requests[2 if name in (*CLAUDES, "ollama") else 1].body)
    assert server.provider.refusal(body) is None
    edit(body)
    assert problem in server.provider.refusal(body)
