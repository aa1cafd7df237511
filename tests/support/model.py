"""A scripted model behind loopback endpoints in the style of OpenAI and Anthropic.

    with ModelServer([plan(files=["a.py"]), shell("echo 1 >a.py"), finish()]) as model:
        env = model.env  # or agent.model.connect("openai/scripted", model.url)

A script is a list, played once in order, or a function from a Request to a reply. A reply is a
Turn (`a + b` makes both calls at once) or a Failure. Requests that the real providers refuse get a
400, and fail the test when the `with` block ends. Pass a `provider` from tests/support/strict for
one provider's own format and rules.
"""

import base64
import json
import re
import shlex
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from agent import scripted
from agent.chat import RawCall
from agent.scripted import Turn, call, say
from tests.support import providers

__all__ = [
    "Failure", "ModelServer", "Request", "ScriptedModel", "Turn", "Verbatim",
    "applies", "apply_patch", "call", "finish", "plan", "raw_call", "review", "say", "shell",
    "submit_tests", "writes_tests",
]  # fmt: skip


class ScriptedModel(scripted.ScriptedModel):
    """A model in this process, whose script may also be a function from a request to a turn."""

    def _next(self, request):
        is_own = callable(self._script) and not request.offers("submit_tests")
        return self._script(request) if is_own else super()._next(request)


def shell(command, **more):
    return call("shell", command=command, **more)


def plan(summary="Fix the bug.", files=(), steps=("Fix it.", "Add a test."), **more):
    return call("submit_plan", summary=summary, files=files, steps=steps, **more)


def finish(outcome="fixed", summary="Fixed the bug.", **more):
    return call("finish", outcome=outcome, summary=summary, **more)


def review(*remarks):
    return call("submit_review", remarks=remarks)


def submit_tests(*files, **more):
    return call("submit_tests", files=files, **more)


def writes_tests(files, first="true", **more):
    """A tester's script, which runs a command, writes these files and submits them."""
    steps = [f"printf %s {shlex.quote(text)} >{path}" for path, text in files.items()]
    write, submit = shell("; ".join([first, *steps])), submit_tests(*files, **more)
    return lambda request: submit if len(request.messages) > 2 else write


def raw_call(tool, arguments, *, id="", cut_off=False):
    """A call whose arguments are sent exactly as given, however broken."""
    return Turn(calls=(RawCall(id, tool, arguments),), cut_off=cut_off)


def apply_patch(patch):
    """A shell call that makes the files those of the base commit plus this patch."""
    encoded = base64.b64encode(patch.encode() if isinstance(patch, str) else patch).decode()
    return shell(
        "cd /workspace && git reset -q --hard && git clean -qfd && "
        f"echo {shlex.quote(encoded)} | base64 -d | git apply --index --whitespace=nowarn"
    )


def applies(patch, *repairs, remarks=(), ending=None, **planned):
    """A script that plans, applies a patch and finishes. It keeps no state, so runs can share it.

    Each later round, a repair or a revision, applies the next of `repairs`, or the last patch
    again. Every patch is against the base commit. Other arguments go to the plan.
    """
    patches = [patch, *repairs]
    text = patch if isinstance(patch, str) else patch.decode(errors="replace")
    paths = re.findall(r"(?m)^(?:--- a/|\+\+\+ b/|diff --git a/\S+ b/)([^\t\r\n]+)", text)
    planned = {"files": list(dict.fromkeys(paths)), **planned}

    def script(request):
        if request.phase == "review":
            return review(*remarks)
        if request.phase == "plan":
            return plan(**planned)
        if request.calls[-1:] == ["shell"]:
            return ending or finish()
        return apply_patch(patches[min(request.calls.count("finish"), len(patches) - 1)])

    return script


@dataclass(frozen=True)
class Failure:
    """An error response, in place of a reply."""

    status: int
    message: str = "The server had an error."
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Verbatim:
    """A response with exactly this body."""

    body: dict
    status: int = 200


@dataclass
class Request:
    """`messages` and `tools` read the same in every format; `body` is what was really sent."""

    provider: providers.Provider
    path: str
    body: dict
    headers: dict
    size: int
    received: float  # on time.monotonic()
    answered: float | None = None

    @property
    def messages(self):
        return self.provider.messages(self.body)

    @property
    def tools(self):
        return self.provider.tools(self.body)

    @property
    def phase(self):
        if "submit_review" in self.tools:
            return "review"
        # Every phase has the same tools, so a model knows it only from its latest instruction.
        told = re.findall(
            r"(?m)^(Plan first:|Carry out the plan|Do the work|Your change is)", self.text
        )
        return "plan" if told[-1:] == ["Plan first:"] else "work"

    @property
    def calls(self):
        """The names of the tools called so far."""
        return [name for message in self.messages for name in message.calls]

    @property
    def results(self):
        return [message.text for message in self.messages if message.role == "tool"]

    @property
    def last(self):
        return self.messages[-1].text

    @property
    def text(self):
        return "\n".join(message.text for message in self.messages)


class ModelServer:
    """`key` makes it demand that key. Over `context_bytes`, a request overflows the context.

    The tester's requests are kept apart, and `tester` answers them. By default it has no tests.
    """

    def __init__(self, script=(), *, key=None, context_bytes=None, provider=None, tester=None):
        self.script = script
        self.tester = tester
        self.tester_requests = []
        self.provider = provider
        self.requests = []
        self.refusals = []
        self._key = key
        self._context_bytes = context_bytes
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.root = f"http://127.0.0.1:{self._server.server_port}"  # api_base for anthropic/*
        self.url = f"{self.root}/v1"  # api_base for openai/*

    @property
    def script(self):
        return self._script

    @script.setter
    def script(self, script):
        self._script = script if callable(script) else list(script)

    @property
    def env(self):
        provider = self.provider or providers.Provider()
        return {
            "PROOFPATCH_MODEL": provider.model,
            "PROOFPATCH_MODEL_API_BASE": self.root + provider.path,
            provider.key_variable: self._key or "unused",
        }

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, error_type, *_):
        self._server.shutdown()
        self._server.server_close()
        assert error_type or not self.refusals, self.refusals

    def answer(self, request):
        is_testers = "submit_tests" in request.tools
        with self._lock:
            (self.tester_requests if is_testers else self.requests).append(request)
        given = request.headers.get("x-api-key") or request.headers.get("authorization", "")
        given = given.removeprefix("Bearer ")
        if self._key and given != self._key:
            return Failure(401, f"Incorrect API key provided: {given}.")
        if refusal := request.provider.refusal(request.body):
            self.refusals.append(refusal)
            return Failure(400, refusal)
        if self._context_bytes and request.size > self._context_bytes:
            return Failure(400, providers.OVERFLOW[request.provider.style])
        if is_testers:
            return self.tester(request) if self.tester else submit_tests()
        if callable(self._script):
            return self._script(request)
        with self._lock:
            if request.phase == "review" and not _is_for_the_reviewer(self._script[:1]):
                return review()
            return self._script.pop(0) if self._script else Failure(400, "The script has ended.")


def _is_for_the_reviewer(replies):
    return any(each.name == "submit_review" for r in replies for each in getattr(r, "calls", ()))


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        if len(raw) < int(self.headers["Content-Length"]):
            raise ConnectionError("The client was killed in the middle of its request.")
        received = time.monotonic()
        body = json.loads(raw)
        if self.path.endswith("/api/show"):  # litellm asks Ollama about a model, to price it
            return self._send(200, {}, b"{}")
        style = "anthropic" if self.path.partition("?")[0].endswith("/messages") else "openai"
        provider = self.server.model.provider or providers.Provider(style)
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(provider, self.path, body, headers, len(raw), received)
        reply = self.server.model.answer(request)
        status, extra, events = 200, {}, None
        if isinstance(reply, Failure):
            status, extra = reply.status, reply.headers
            answer = provider.error(reply.status, reply.message)
        elif isinstance(reply, Verbatim):
            status, answer = reply.status, reply.body
        else:
            answer = provider.completion(body, reply, request.size // 4)
            events = provider.events(answer) if body.get("stream") else None
        data = json.dumps(answer, indent=None if status == 200 else 2).encode()
        if events:
            data, extra = "".join(events).encode(), {"Content-Type": "text/event-stream"}
        request.answered = time.monotonic()
        return self._send(status, extra, data)

    def _send(self, status, extra, data):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **extra}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def handle(self):
        try:
            super().handle()
        except ConnectionError:  # the client was cancelled or killed
            self.close_connection = True

    def log_message(self, *_):
        pass
