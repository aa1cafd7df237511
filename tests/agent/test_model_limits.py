"""Deadlines, refusals, options, and the errors that each provider has its own words for."""

import json
import logging
import socket
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import patch

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from agent.budget import spending
from agent.chat import ContextOverflow, ModelRefused, Models, ModelUnavailable, Request
from agent.model import LiteLLMModel, connect
from agent.policy import Budget
from agent.providers.client import load_litellm
from agent.providers.traits import Traits
from agent.reviewer import review
from agent.stops import Failed, Finished
from agent.tools.commands import Shell
from app.doctor.model import check_model
from app.logs import configure_logs, redact
from app.runs.from_settings import connect_models
from app.settings import BadSettings, load_settings
from tests.support import providers
from tests.support.journal import MemoryJournal
from tests.support.model import Failure, Verbatim, finish, plan, say, shell
from tests.support.strict import PROVIDERS

HELLO = Request([{"role": "user", "content": "Hello"}], [Shell.definition()])
SECRET = "-".join(["planted", "option", "value", "0123456789"])


def model_at(server, name=None, delays=(), **options):
    env = server.env
    name = name or env["PROOFPATCH_MODEL"]
    return LiteLLMModel(name, env["PROOFPATCH_MODEL_API_BASE"], delays, options)


def complete(model):
    return model.complete(HELLO, threading.Event())


@contextmanager
def dripping():
    """An endpoint that sends newlines for ever. The event is set when the client hangs up."""
    load_litellm()
    hung_up = threading.Event()

    def drip():
        connection, _ = listener.accept()
        with connection:
            connection.recv(1 << 20)
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n")
            try:
                for _ in range(600):
                    connection.sendall(b"\n")
                    time.sleep(0.05)
            except OSError:
                hung_up.set()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=drip, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", hung_up


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("name", ["openai/scripted", "anthropic/scripted"])
def test_an_endpoint_that_drips_is_cut_off_when_the_runs_time_is_up(run, name, stream):
    with dripping() as (url, hung_up):
        models = connect(name, url, {"api_key": "unused", "stream": stream})
        stop = run.start(models, policy={"budget": {"minutes": 0.03}}).run()
        assert hung_up.wait(5)
    assert stop.reason == "The agent used up the run's budget of 0.03 minutes."
    assert 1.8 <= spending(run.journal.entries()).seconds < 5


def test_calls_that_time_out_add_up_across_outages(run):
    def attempt():
        with dripping() as (url, _):
            models = connect("openai/scripted", url, {"timeout": 0.4})
            return run.start(models, policy={"budget": {"minutes": 0.0125}}).run()

    with pytest.raises(ModelUnavailable, match="did not answer"):
        attempt()
    assert "0.0125 minutes" in attempt().reason
    assert spending(run.journal.entries()).steps == 0


def test_the_reviewer_has_only_what_is_left_of_the_runs_time():
    journal, budget = MemoryJournal(), Budget(minutes=1)
    journal.append("result", {"seconds": 59})
    with dripping() as (url, hung_up):
        for diff in ("+x = 1", "+x = 2"):
            assert review(journal, connect("openai/scripted", url), "", diff, budget=budget) == []
        assert hung_up.wait(5)
    assert [entry.kind for entry in journal.entries()] == ["result", "failure"]
    assert 60 <= spending(journal.entries()).seconds < 63


def refusal(name):
    if name == "anthropic":
        said = providers.completion("anthropic", "claude-sonnet-5-5", say(""), 1000)
        return Verbatim({**said, "stop_reason": "refusal"})
    if name == "gemini":
        usage = {"promptTokenCount": 1000, "totalTokenCount": 1000}
        return Verbatim({"promptFeedback": {"blockReason": "SAFETY"}, "usageMetadata": usage})
    if name == "openai-responses":
        said = PROVIDERS[name]().completion({"model": "any"}, say("-"), 1000)
        said["output"][1]["content"] = [{"type": "refusal", "refusal": "I cannot help with that."}]
        return Verbatim(said)
    said = providers.completion("openai", "any", say(""), 1000)
    if name == "deepseek":
        said["choices"][0]["finish_reason"] = "content_filter"
    else:
        said["choices"][0]["message"]["refusal"] = "I cannot help with that."
    return Verbatim(said)


@pytest.mark.parametrize(
    "name", ["anthropic", "gemini", "deepseek", "gemini-openai-style", "openai-responses"]
)
def test_a_refusal_is_named_and_counted(run, serve, name):
    server = serve([refusal(name)], PROVIDERS[name]())
    stop = run.start(Models(model_at(server))).run()
    assert isinstance(stop, Failed) and "declined to answer, with a safety refusal" in stop.reason
    assert spending(run.journal.entries()).input_tokens == 1000


def test_the_fallback_takes_over_after_a_refusal(run, serve):
    first = serve([refusal("anthropic")], PROVIDERS["anthropic"]())
    spare = serve([shell("true"), finish()])
    assert isinstance(run.start(Models(model_at(first), fallback=model_at(spare))).run(), Finished)
    assert (len(first.requests), len(spare.requests), len(run.entries("failure"))) == (1, 2, 1)


def test_when_both_models_refuse_both_are_named(run, serve):
    first, spare = (serve([refusal(n)], PROVIDERS[n]()) for n in ("anthropic", "deepseek"))
    stop = run.start(Models(model_at(first), fallback=model_at(spare))).run()
    assert "claude-sonnet-5-5 declined" in stop.reason and "v4-pro declined" in stop.reason


@pytest.mark.parametrize(
    ("provider", "name", "expected"),
    [
        ("anthropic", None, {"max_tokens": 20_000, "output_config": {"effort": "medium"}}),
        ("anthropic", "anthropic/claude-sonnet-4-6", {"output_config": {"effort": "medium"}}),
        ("bedrock", None, {"inferenceConfig": {"maxTokens": 20_000}}),
        ("openai-responses", "openai/gpt-5.4", {"reasoning": {"effort": "medium"}}),
        ("gemini-openrouter", None, {"reasoning_effort": "medium"}),
        (None, "openai/gpt-5.2", {"reasoning_effort": "medium", "max_completion_tokens": 20_000}),
        (None, "openai/claude-sonnet-4-6", {"reasoning_effort": "medium"}),
        (None, "openai/gpt-4o", {"reasoning_effort": None, "max_tokens": 16_384}),
        (None, "openai/local", {"reasoning_effort": None, "max_tokens": None, "stream": None}),
    ],
)
def test_reasoning_and_the_output_limit_suit_the_model(serve, provider, name, expected):
    server = serve([say("Hi")], provider and PROVIDERS[provider]())
    complete(model_at(server, name))
    assert {key: server.requests[0].body.get(key) for key in expected} == expected


@pytest.mark.parametrize(
    ("name", "binds"),
    [
        ("anthropic/claude-sonnet-5-5", True),
        ("anthropic/claude-fable-5-1", True),
        ("openrouter/anthropic/claude-opus-5.5", True),
        ("anthropic/claude-opus-4-6-20260205", False),
        ("anthropic/claude-haiku-4-5-20251001", False),
        ("bedrock/global.anthropic.claude-sonnet-4-20250514-v1:0", False),
        ("openrouter/anthropic/claude-3.7-sonnet", False),
        ("anthropic/deepseek-v4-pro", False),
    ],
)
def test_which_models_lose_their_thinking_at_an_edit(name, binds):
    assert Traits.of(name).binds_thinking == binds


def test_a_gateway_without_the_responses_api_is_still_served(serve):
    server = serve(lambda r: Failure(404, "Not found.") if "input" in r.body else say("Hi"))
    server.provider = providers.Provider()
    server.provider.refusal = lambda _: None
    model = model_at(server, "openai/gpt-5.4")
    assert complete(model).text == complete(model).text == "Hi"
    assert [r.path for r in server.requests] == ["/v1/responses", *["/v1/chat/completions"] * 2]


def test_options_win_over_our_defaults(serve, monkeypatch):
    server = serve(lambda _: say("Hi"))
    options = {
        "reasoning_effort": "high",
        "max_completion_tokens": 99,
        "extra_body": {"top_k": 7},
        "extra_headers": {"X-Team": "core"},
        "openai/gpt-5.2": {"reasoning_effort": None},
    }
    monkeypatch.setenv("PROOFPATCH_MODEL_OPTIONS", json.dumps(options))
    monkeypatch.setenv("PROOFPATCH_REVIEW_MODEL", "openai/gpt-5.2")
    models = connect_models(load_settings())
    for role in ("work", "review"):
        models.complete(role, HELLO, threading.Event())
    work, reviewing = server.requests
    assert work.body.items() >= {"reasoning_effort": "high", "top_k": 7}.items()
    assert work.headers["x-team"] == "core"
    assert "reasoning_effort" not in reviewing.body
    assert reviewing.body["max_completion_tokens"] == 99


def test_one_providers_keys_never_reach_another(serve):
    spare = serve([say("Hi")], PROVIDERS["deepseek"]())
    options = {
        "api_key": SECRET,
        "extra_headers": {"X-Key": SECRET},
        "max_tokens": 99,
        spare.provider.model: {"api_base": spare.url},
    }
    complete(connect("anthropic/any", spare.root, options, fallback=spare.provider.model).fallback)
    [request] = spare.requests
    assert request.body["max_tokens"] == 99 and SECRET not in repr(request)


def test_a_secret_in_the_options_is_never_shown(serve, monkeypatch):
    serve([Failure(400, f"No tenant {SECRET}.")])
    options = {"extra_headers": {"X-Tenant": SECRET}}
    monkeypatch.setenv("PROOFPATCH_MODEL_OPTIONS", json.dumps(options))
    settings = load_settings()
    with pytest.raises(ModelRefused, match=r"No tenant \[hidden\]"):
        connect_models(settings).complete("work", HELLO, threading.Event())
    assert SECRET not in repr(settings) + redact(f"Sent {SECRET}.")


def test_litellms_own_log_is_redacted_too(monkeypatch, capfd):
    monkeypatch.setenv("PROOFPATCH_MODEL_OPTIONS", json.dumps({"api_key": SECRET}))
    load_litellm()
    configure_logs("text")
    logging.getLogger("LiteLLM").warning("Sent %s.", SECRET)
    logged = "".join(capfd.readouterr())
    assert logged.count("Sent ") == logged.count("Sent [hidden].") == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f'{{"api_key": {SECRET}}}', "not JSON .*character 13"),
        (f'["{SECRET}"]', "must be a JSON object"),
        ('{"messages": []}', "`messages` cannot be set"),
        ('{"timeout": "long"}', "`timeout` must be a number"),
        ('{"stream": "false"}', "`stream` must be true or false"),
        ('{"extra_headers": {"x-n": 1}}', "`extra_headers` must be a string"),
        ('{"openai/other": 1}', "a model's entry must be a JSON object"),
    ],
)
def test_bad_options_are_refused_with_their_cause(monkeypatch, text, cause):
    monkeypatch.setenv("PROOFPATCH_MODEL_OPTIONS", text)
    with pytest.raises(BadSettings, match=f"PROOFPATCH_MODEL_OPTIONS: .*{cause}") as refused:
        load_settings()
    assert SECRET not in str(refused.value)


def test_a_long_reply_from_claude_is_streamed(serve):
    server = serve([say("Hi")], PROVIDERS["anthropic"]())
    assert complete(model_at(server, max_tokens=64_000)).text == "Hi"
    assert server.requests[0].body["stream"]


@pytest.mark.parametrize("style", ["openai", "anthropic"])
def test_a_server_that_ignores_stream_is_asked_plainly_from_then_on(serve, style):
    server = serve(lambda _: say("Hi"))
    url = server.url if style == "openai" else server.root
    model = LiteLLMModel(f"{style}/scripted", url, (), {"stream": True, "api_key": "unused"})
    assert complete(model).text == complete(model).text == "Hi"
    assert [bool(r.body.get("stream")) for r in server.requests] == [True, False, False]


@pytest.mark.parametrize("name", ["anthropic", "deepseek"])
def test_a_stream_that_breaks_off_is_no_reply(serve, name):
    provider = PROVIDERS[name]()
    whole = provider.events
    provider.events = lambda completion: whole(completion)[:-3]
    server = serve([say("Hi") + shell("ls")], provider)
    with pytest.raises(ModelUnavailable):
        complete(model_at(server, stream=True))


QUOTA = "You exceeded your current quota, please check your plan and billing details."


@pytest.mark.parametrize("name", ["gemini", "gemini-openai-style"])
def test_googles_errors_are_read_and_its_rate_limit_passes(serve, name):
    script = [Failure(429, QUOTA), say("Hi") + shell("ls"), Failure(400, "No such field.")]
    model = model_at(serve(script, PROVIDERS[name]()), delays=(0.01,))
    assert complete(model).text == "Hi"
    with pytest.raises(ModelRefused, match=r"refused the request: No such field\.$"):
        complete(model)


@pytest.mark.parametrize("name", ["nonsense", "nonsense/model"])
def test_a_name_of_no_provider_is_refused(serve, name):
    with pytest.raises(ModelRefused, match="Provider NOT provided"):
        complete(model_at(serve(), name))


@pytest.mark.parametrize("name", ["openai/local", "openai/deepseek-r1-distill"])
def test_a_server_that_refuses_its_own_reasoning_is_asked_without_it(run, serve, name):
    def script(request):
        if "reasoning_content" in json.dumps(request.body):
            return Failure(400, "messages.2: property 'reasoning_content' is unsupported")
        return finish() if len(request.calls) == 2 else shell(f"echo {len(request.calls)}")

    server = serve(script, PROVIDERS["deepseek"]())
    server.provider.check_messages = lambda _: None
    model = model_at(server, name, api_key="unused")
    assert isinstance(run.start(Models(model)).run(), Finished)
    assert len(server.requests) == 4


def test_a_call_that_groq_cannot_read_goes_back_to_the_model(run, serve):
    error = {
        "message": "Failed to call a function. Please adjust your prompt.",
        "type": "invalid_request_error",
        "code": "tool_use_failed",
        "failed_generation": "<function=shell>{",
    }
    server = serve([Verbatim({"error": error}, 400), finish()], PROVIDERS["groq"]())
    assert isinstance(run.start(Models(model_at(server))).run(), Finished)
    assert "could not be read" in server.requests[1].last


def test_a_conversation_is_cut_by_us_before_ollama_would_cut_it(serve):
    server = serve([say("Hi")], PROVIDERS["ollama"]())
    with pytest.raises(ContextOverflow):
        complete(model_at(server, num_ctx=64))
    assert complete(model_at(server)).text == "Hi"
    assert [request.path for request in server.requests] == ["/api/chat"]


@pytest.fixture
def service_account(serve):
    """A made-up account, whose tokens come from loopback."""

    class Tokens(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"access_token": "minted", "expires_in": 3600}')

        def log_message(self, *_):
            pass

    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    with HTTPServer(("127.0.0.1", 0), Tokens) as tokens:
        serve.ports.add(tokens.server_port)
        threading.Thread(target=tokens.serve_forever, args=(0.01,), daemon=True).start()
        yield {
            "type": "service_account",
            "project_id": "acme",
            "client_email": "agent@acme.invalid",
            "private_key": key.decode(),
            "token_uri": f"http://127.0.0.1:{tokens.server_port}/token",
        }
        tokens.shutdown()


def vertex(server, account):
    place = {"vertex_project": "acme", "vertex_location": "global"}
    credentials = json.dumps(account)
    return model_at(server, "vertex_ai/gemini-3.8-flash", vertex_credentials=credentials, **place)


def test_vertex_signs_in_with_a_service_account(serve, service_account):
    server = serve([say("Hi")], PROVIDERS["gemini"]())
    assert complete(vertex(server, service_account)).text == "Hi"
    assert server.requests[0].headers["authorization"] == "Bearer minted"


@pytest.mark.parametrize("damage", [{"private_key": "torn"}, {"client_email": None}])
def test_broken_vertex_credentials_are_no_outage(serve, service_account, damage):
    account = {name: value for name, value in (service_account | damage).items() if value}
    with pytest.raises(ModelRefused, match="Google credentials"):
        complete(vertex(serve([], PROVIDERS["gemini"]()), account))


def test_doctor_names_the_turn_that_a_provider_refuses(serve):
    serve([shell("seq 200"), shell("ls"), Failure(400, "Unexpected role.")])
    [check] = check_model(load_settings())
    assert check.result == "failed"
    assert check.detail.startswith("After the change of phase: openai/scripted refused")


def test_doctor_fails_a_model_that_ignores_the_change_of_phase(serve):
    serve([shell("seq 200"), say("Done."), say("I will not.")])
    [check] = check_model(load_settings())
    assert (check.result, check.detail) == (
        "failed",
        "After the change of phase: openai/scripted answered without calling a tool.",
    )


@pytest.mark.parametrize(
    ("provider", "name", "roles"),
    [
        ("anthropic", None, ["assistant", "tool", "user"]),
        ("deepseek", None, ["assistant", "tool", "user"]),
        ("mistral", None, ["tool", "assistant", "user"]),
        (None, "openai/house-model", ["tool", "assistant", "user"]),
        ("deepseek", "openai/house-model", ["tool", "assistant", "user"]),
    ],
)
def test_an_instruction_is_a_user_message(run, serve, provider, name, roles):
    server = serve([plan(), finish()], provider and PROVIDERS[provider]())
    agent = run.start(Models(model_at(server, name, api_key="unused")), "plan")
    agent.run()
    agent.tell("go", "Keep it short.", "work")
    assert isinstance(agent.run(), Finished)

    last = server.requests[-1]
    assert [message.role for message in last.messages[-3:]] == roles
    assert last.last.startswith("Keep it short.")
    assert last.results == ["Received."]


@pytest.mark.parametrize(
    ("provider", "name"),
    [
        ("deepseek", "litellm_proxy/deepseek-v4-pro"),
        ("gemini-openrouter", "openai/google/gemini-3.8-flash"),
    ],
)
def test_a_model_behind_a_gateway_carries_on_after_a_fallbacks_step(run, serve, provider, name):
    first = serve([shell("echo 1"), Failure(503), finish()], PROVIDERS[provider]())
    spare = serve([shell("echo 2")])
    models = Models(model_at(first, name, api_key="unused"), fallback=model_at(spare))
    with patch("agent.chat.FALLBACK_SECONDS", 0):
        assert isinstance(run.start(models).run(), Finished)


def test_an_older_claude_is_asked_to_think_only_in_a_turn_that_began_with_it(run, serve):
    provider = PROVIDERS["anthropic"]()
    provider.check_bindings = lambda _: None
    first = serve([say("Hmm."), Failure(503), finish(), finish()], provider)
    spare = serve([shell("true")])
    models = Models(model_at(first, "anthropic/claude-haiku-4-5"), fallback=model_at(spare))
    with patch("agent.chat.FALLBACK_SECONDS", 0):
        agent = run.start(models)
        agent.run()
        agent.tell("again", "Once more.", "work")
        agent.run()
    assert ["thinking" in request.body for request in first.requests] == [True, True, False, False]


def test_a_reply_of_nothing_but_reasoning_is_a_reply_and_is_paid_for(serve):
    reply = complete(model_at(serve([say("")], PROVIDERS["openai-responses"]())))
    assert (reply.text, reply.calls, reply.usage.output_tokens) == ("", [], 20)
    assert reply.usage.dollars > 0


def test_names_with_no_prefix_keep_their_providers_keys_apart(serve):
    main, spare = serve([say("Hi")]), serve([say("Hi")], PROVIDERS["anthropic"]())
    own = {"api_base": spare.root, "api_key": "for-claude-alone"}
    options = {"extra_headers": {"X-Key": SECRET}, "claude-sonnet-5-5": own}
    models = connect("gpt-4.1", main.url, options, fallback="claude-sonnet-5-5")
    complete(models.default), complete(models.fallback)
    assert SECRET in repr(main.requests) and "for-claude-alone" not in repr(main.requests)
    assert SECRET not in repr(spare.requests)
