"""A real server, with real containers, between the GitHub stand-in and a scripted model.

Import `world` and the fixtures that you need. The queue is a singleton, so a module has one world.
A run on the `handbook` has no tests to wait for, so it costs a fraction of one on the `project`.
"""

import re
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from agent.model import connect
from app.demo.scenario import BODY, TITLE, sample_files
from app.demo.server import start_demo_server
from app.runs.host import patch_name
from app.services import scheduling
from app.store import runs, tables
from app.store.records import read_document, read_entries, read_evidence
from sandbox.sandboxes import OWNER_LABEL
from tests.support.github import StandIn
from tests.support.model import ModelServer, finish, plan, review, shell
from tests.support.openapi import assert_conforms
from tests.support.repos import make_repo, patch_against

SAMPLE = {name: data.decode() for name, data in sample_files().items()}
FIXED = SAMPLE["durations.py"].replace("total = int(", "total += int(")
TESTED = (
    SAMPLE["tests/test_durations.py"]
    + '\n\ndef test_units_add_up():\n    assert parse_duration("1h30m") == 5400\n'
)
GOOD = {"durations.py": FIXED, "tests/test_durations.py": TESTED}
BAD = {**GOOD, "durations.py": FIXED.replace('"d": 86_400', '"d": 1')}
HANDBOOK = {"README.md": "# Handbook\n", "docs/units.md": "Units: d, h, m and s.\n"}
POLICY = ".github/proofpatch.yml"
_FOOT = re.compile(
    r"(\n\n<details><summary>The plan</summary>.*)?\n\n<sub>[^\n]*</sub>\Z", re.DOTALL
)


def runs_command(command="echo More. >>README.md", ending=None, remarks=(), **planned):
    """A script that plans, runs one command and finishes, in a fix or a revision alike."""

    def script(request):
        if request.phase == "review":
            return review(*remarks)
        if request.phase == "plan":
            return plan(**{"files": ["README.md"], **planned})
        return (ending or finish()) if request.calls[-1:] == ["shell"] else shell(command)

    return script


def patch_of(files, base=SAMPLE):
    return patch_against(base, files)


def steady(text):
    """Return the text with what differs from run to run replaced, to compare it whole."""
    for pattern, name in [
        (r"http://127\.0\.0\.1:\d+[^\s)]*", "URL"),
        (r"(?<=proofpatch/issue-)(\d+)-[0-9a-f]{6}", r"\1-ID"),
        (r"\b[0-9a-f]{12}\b", "ID"),
        (r"\d+\.\d+ ?s\b", "N s"),
        (r"for [\d,]+ tokens", "for N tokens"),
    ]:
        text = re.sub(pattern, name, text)
    return text


def _version(comment):
    """An edit is news only in a run's comment."""
    return comment.id, comment.body.startswith("<!-- proofpatch:status") and comment.body


class World:
    def __init__(self, server, model):
        self.server, self.hub, self.services, self.model = (
            server,
            server.hub,
            server.services,
            model,
        )
        self._made = 0

    def project(self, files=SAMPLE, policy=None, **options):
        """A new repository, whose issue 1 reports the sample's bug."""
        self._made += 1
        if policy:
            files = {**files, POLICY: policy}
        name = options.pop("name", f"acme/p{self._made}")
        with tempfile.TemporaryDirectory() as folder:
            # Always the same commit, so that the base's tests run once for a world.
            source = make_repo(Path(folder), files) if files is SAMPLE else files
            return Project(self, self.hub.create_repository(name, source, **options))

    def handbook(self, policy=None, **options):
        return self.project(HANDBOOK, policy, **options)

    def lose_held_webhooks(self):
        """Drop the webhooks that are held back, and return them so that they can be sent late."""
        webhooks = self.hub.webhooks
        webhooks.flush()
        before = len(webhooks.deliveries)
        webhooks.drop()
        return [delivery.webhook for delivery in webhooks.deliveries[before:]]

    def containers(self):
        engine = self.services.sandboxes.docker.engine
        return engine.containers({OWNER_LABEL: self.services.deployment})

    def cancel_runs(self):
        with self.services.database.write() as connection:
            for stored in runs.find(connection, tables.runs.c.finished_at.is_(None)):
                scheduling.cancel(connection, self.services.queue, stored.run, "The test failed.")

    def settle(self, timeout=200):
        deadline = time.monotonic() + timeout
        while not self.server.is_quiet():
            assert time.monotonic() < deadline, "The server never came to rest."
            time.sleep(0.15)  # polling more often would slow the server, which shares this process


class Project:
    """A hosted repository. `say` waits for the bot; the stand-in's own verbs do not."""

    def __init__(self, world, hosted):
        self._world, self._hosted, self._read = world, hosted, set()
        hosted.open_issue(TITLE, BODY)

    def __getattr__(self, name):
        return getattr(self._hosted, name)

    def say(self, number, text, **options):
        self._hosted.comment(number, text, **options)
        return self.news(number)

    def news(self, number):
        """The bot's comments here that are new or edited, latest last, once all is quiet.

        They come without the folded plan and the small print. `whole_comments` has those.
        """
        self._world.settle()
        comments = sorted(self.bot_comments(number), key=lambda each: each.updated_at)
        unread = [each for each in comments if _version(each) not in self._read]
        self._read.update(map(_version, unread))
        return [_FOOT.sub("", steady(each.text)) for each in unread]

    def whole_comments(self, number):
        self._world.settle()
        return [steady(each.text) for each in self.bot_comments(number)]

    def fixed(self):
        """Get pull request 2 opened for issue 1, with the comments so far marked as read."""
        assert self.say(1, "/agent fix")[-1].startswith("**Opened")
        return self

    def check(self, number, name):
        self._world.settle()
        return self.checks(self.pull(number).head_sha)[f"Proofpatch / {name}"]

    def conclusions(self, number):
        self._world.settle()
        checks = self.checks(self.pull(number).head_sha)
        return {name.rpartition(" ")[2]: check.conclusion for name, check in checks.items()}

    def run(self, issue=1):
        with self._world.services.database.read() as connection:
            stored = runs.latest(connection, self.id, issue)
        return stored and stored.run

    def journal(self, issue=1):
        with self._world.services.database.read() as connection:
            return read_entries(connection, self.run(issue).id)

    def evidence(self, issue=1):
        with self._world.services.database.read() as connection:
            return read_evidence(connection, self.run(issue))

    def kept_patch(self, issue=1):
        run = self.run(issue)
        with self._world.services.database.read() as connection:
            return read_document(connection, run.id, patch_name(run.tree))


def assert_no_secret(hub, *places):
    text, secrets = str(places), [hub.webhook_secret, hub.private_key.splitlines()[3], *hub.tokens]
    assert [secret for secret in secrets if secret in text] == []


@contextmanager
def open_world(data_dir, **settings):
    with pytest.MonkeyPatch.context() as patch, ModelServer() as model, StandIn() as hub:
        patch.setenv("OPENAI_API_KEY", "unused")

        def models():
            return connect("openai/scripted", model.url)

        settings = {"commands_per_hour": 10_000, **settings}
        with start_demo_server(hub, data_dir, models=models, **settings) as server:
            yield World(server, model)
        assert_conforms(hub)
        assert model.refusals == []
        stored = [path.read_bytes() for path in data_dir.glob("proofpatch.db*")]
        assert_no_secret(hub, stored, [exchange.request_body for exchange in hub.requests])


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with open_world(tmp_path_factory.mktemp("data")) as world:
        yield world


@pytest.fixture
def stage(world, request):
    """The world, with a model that adds a line to the README, and tidied up afterwards."""
    world.model.requests.clear()
    world.model.tester_requests.clear()
    world.model.script, world.model.tester = runs_command(), None
    failed_before = request.session.testsfailed
    yield world
    world.hub.faults.clear()
    world.hub.on_request()
    world.hub.webhooks.release()
    # A run that a failed test leaves going would fail the module's other tests too.
    if request.session.testsfailed > failed_before:
        world.cancel_runs()
    world.settle()
    assert_no_secret(world.hub, [request.body for request in world.model.requests])


@pytest.fixture
def project(stage):
    return stage.project()


@pytest.fixture
def handbook(stage):
    return stage.handbook()
