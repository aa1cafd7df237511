"""No container stays, at whatever moment its creation is cut short."""

import signal
import subprocess
import sys
import threading
import time
import uuid
from dataclasses import replace

import docker
import pytest

from app.local.interrupts import interruptible
from sandbox import engine as engine_module
from sandbox.abandoned import PROCESS_LABEL
from sandbox.engine import Engine
from sandbox.errors import EngineUnavailable
from sandbox.limits import Limits
from sandbox.profile import hardened
from sandbox.recipe import Recipe
from sandbox.runner import RUNNER
from sandbox.sandboxes import OWNER_LABEL, RUN_LABEL, Docker
from tests.support.repos import commit_files

# A background thread has created its container, and does not get to start it.
STUCK = f"""
import sys, threading, docker
from sandbox.engine import Engine
from sandbox.limits import Limits
from sandbox.profile import hardened

def stuck(*_):
    print(flush=True)
    threading.Event().wait()

docker.APIClient.start = stuck
labels = {{"{OWNER_LABEL}": "local", "{RUN_LABEL}": sys.argv[1]}}
opening = Engine().start("{RUNNER}", hardened(Limits()), labels, threading.Event())
threading.Thread(target=opening.__enter__, daemon=True).start()
sys.stdin.read()
"""


@pytest.fixture
def labels(sandboxes):
    sandboxes.base_image()
    yield (labels := {RUN_LABEL: uuid.uuid4().hex})
    for container in sandboxes.docker.engine.containers(labels):
        sandboxes.docker.engine.remove(container)


def ctrl_c(create):
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    time.sleep(0.1)
    return create()


def lost_reply(create):
    create()
    raise ConnectionResetError


def lost_before_the_engine_is_done(create):
    threading.Timer(0.1, create).start()
    raise ConnectionResetError


@pytest.mark.parametrize(
    ("mishap", "error"),
    [
        (ctrl_c, KeyboardInterrupt),
        (lost_reply, EngineUnavailable),
        (lost_before_the_engine_is_done, EngineUnavailable),
    ],
)
def test_a_request_that_is_cut_short_leaves_nothing(labels, monkeypatch, mishap, error):
    real, created, engine = docker.APIClient.create_container, threading.Event(), Engine()

    def create_container(*args, **options):
        return mishap(lambda: (real(*args, **options), created.set())[0])

    monkeypatch.setattr(docker.APIClient, "create_container", create_container)
    opening = engine.start(RUNNER, hardened(Limits()), labels, threading.Event())
    with pytest.raises(error), interruptible(), opening:
        pass
    assert created.wait(30)
    assert engine.containers(labels) == {}


@pytest.mark.parametrize("killed", [False, True])
def test_what_a_process_leaves_goes_at_its_exit_or_with_the_next_command(
    sandboxes, checkpoint, labels, killed
):
    def next_command():
        commit = commit_files(checkpoint, {"a": ""})
        replace(sandboxes, docker=Docker()).environment(checkpoint, commit, Recipe())

    command = [sys.executable, "-c", STUCK, labels[RUN_LABEL]]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        next_command()
        assert len(sandboxes.docker.engine.containers(labels)) == 1, "its process is alive"
        if killed:
            process.kill()
    if killed:
        next_command()
    assert sandboxes.docker.engine.containers(labels) == {}


def test_another_machines_container_goes_only_if_it_has_long_waited_to_start(labels, monkeypatch):
    engine, run = Engine(), labels[RUN_LABEL]
    ours = {**labels, run: "local", PROCESS_LABEL: f"elsewhere/{2**30}"}
    engine._api.create_container(RUNNER, "true", labels=ours)
    engine.remove_abandoned(run, "local")
    assert len(engine.containers(labels)) == 1
    monkeypatch.setattr(engine_module, "NEVER_STARTED_SECONDS", -1)
    engine.remove_abandoned(run, "local")
    assert engine.containers(labels) == {}
