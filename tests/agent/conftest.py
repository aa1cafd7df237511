import socket
from contextlib import ExitStack, contextmanager

import pytest

from agent.chat import Models
from agent.checkout import Checkout
from agent.fixer import FIXER
from agent.loop import Agent
from agent.policy import AgentPolicy
from sandbox.checkpoint import Checkpoint
from sandbox.recipe import Recipe
from tests.support.journal import MemoryJournal
from tests.support.model import ModelServer, ScriptedModel
from tests.support.repos import commit_files

FILES = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "test_calc.py": "import unittest\n\nimport calc\n",
    "README.md": "# Calc\n",
}


@pytest.fixture(scope="session")
def environment(sandboxes, tmp_path_factory):
    checkpoint = Checkpoint(tmp_path_factory.mktemp("environment"))
    return sandboxes.environment(checkpoint, commit_files(checkpoint, FILES), Recipe())


class Run:
    """One journal on one repository. Each `agent()` is as a new process would make it."""

    def __init__(self, sandboxes, environment, checkpoint, exits):
        self.sandboxes = sandboxes
        self.environment = environment
        self.checkpoint = checkpoint
        self.journal = MemoryJournal()
        self.base = commit_files(checkpoint, FILES)
        self.containers = 0
        self._exits = exits

    def with_files(self, files):
        self.base = commit_files(self.checkpoint, {**FILES, **files})

    @contextmanager
    def open_workspace(self, commit, tree):
        self.containers += 1
        with self.sandboxes.workspace(self.environment, self.checkpoint, commit, tree) as opened:
            yield opened

    def agent(self, models, policy=None, checkout=None, role=FIXER, **options):
        if not isinstance(models, Models):
            models = Models(ScriptedModel(models))
        checkout = Checkout(self.checkpoint, self.base, self.open_workspace, **(checkout or {}))
        policy = AgentPolicy.model_validate(policy or {})
        agent = Agent(role, self.journal, models, policy, checkout, **options)
        return self._exits.enter_context(agent)

    def start(self, models, phase="work", **options):
        agent = self.agent(models, **options)
        agent.tell("task", "add() subtracts.", phase)
        return agent

    def entries(self, kind):
        return [entry.data for entry in self.journal.entries() if entry.kind == kind]

    @property
    def outputs(self):
        return [result["output"] for result in self.entries("result")]

    def changes(self, tree):
        """Each changed path, with its new content or None."""
        changed = self.checkpoint.changes(self.base, tree)
        return {change.path: self.checkpoint.read(tree, change.path) for change in changed}


@pytest.fixture
def run(sandboxes, environment, checkpoint):
    with ExitStack() as exits:
        yield Run(sandboxes, environment, checkpoint, exits)


@pytest.fixture
def serve(monkeypatch):
    """Starts a model's endpoint, and gives the client its key. No other host can be reached."""
    resolve, strays = socket.getaddrinfo, []
    ports = set()

    def only_ours(host, port, *more, **options):
        if host not in ("127.0.0.1", b"127.0.0.1") or port not in ports:
            strays.append((host, port))
            raise OSError(f"A test tried to reach {host}:{port}.")
        return resolve(host, port, *more, **options)

    def connect(sock, address, real=socket.socket.connect):
        if sock.family != socket.AF_UNIX:
            only_ours(*address[:2])
        return real(sock, address)

    def serve(script=(), provider=None, **options):
        server = servers.enter_context(ModelServer(script, provider=provider, **options))
        ports.add(int(server.root.rpartition(":")[2]))
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        return server

    serve.ports = ports
    monkeypatch.setattr(socket, "getaddrinfo", only_ours)
    monkeypatch.setattr(socket.socket, "connect", connect)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with ExitStack() as servers:
        yield serve
    assert not strays
