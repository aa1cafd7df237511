"""One agent step, and the bytes sent, beside mini-swe-agent on the same image and commands."""

import os
import statistics
import subprocess
import sys
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path

from agent.scripted import call
from app.local.cache import cache_directory
from benchmarks.speed.row import Row, ratio
from benchmarks.speed.server import open_server
from sandbox.runner import RUNNER
from tests.support.model import ModelServer, finish, plan, shell

PEER = "mini-swe-agent==2.4.6"
# Each prints 4 KB of its own, so that neither agent can take them for a loop.
COMMANDS = [f"seq {n}00000000000000 {n}00000000000999 | head -c 4096" for n in range(10, 70)]
POLICY = "permissions:\n  rules:\n    - {action: deny, command: 'git push'}\n"
ROUNDS = 3


def step_ms(requests):
    """The median time from a reply to the next request, without the container's first step."""
    gaps = [after.received - before.answered for before, after in pairwise(requests[1:])]
    return statistics.median(gaps) * 1000


def our_requests(server, repository):
    server.model.script = [plan(), *map(shell, COMMANDS), finish("no_change")]
    server.fix(repository)
    requests = server.model.requests[1:]
    assert len(requests) == len(COMMANDS) + 1 and len(requests[-1].last) > 4000
    return requests


def peer_requests(python):
    last = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
    with ModelServer([call("bash", command=each) for each in [*COMMANDS, last]]) as model:
        quiet = {"MSWEA_SILENT_STARTUP": "1", "MSWEA_GLOBAL_CONFIG_DIR": str(python.parent.parent)}
        env = {**os.environ, **quiet, "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
        script = Path(__file__).with_name("peer.py")
        subprocess.run([python, "-I", script, model.url, RUNNER], env=env, check=True)
    assert len(model.requests) == len(COMMANDS) + 1 and len(model.requests[-1].last) > 4000
    return model.requests


def peer_python():
    """Install the peer in an environment of its own, with our version of litellm."""
    venv, uv = cache_directory() / "benchmark-peer", Path(sys.executable).with_name("uv")
    subprocess.run([uv, "venv", "-q", "--allow-existing", "-p", sys.executable, venv], check=True)
    packages = [PEER, f"litellm=={version('litellm')}"]
    subprocess.run([uv, "pip", "install", "-q", "-p", venv, *packages], check=True)
    return venv / "bin" / "python"


def measure():
    python, ours, theirs = peer_python(), [], []
    with open_server(POLICY) as server:
        repository = server.hub.create_repository("acme/steps", {"README.md": "A project.\n"})
        for _ in range(ROUNDS):
            ours.append(our_requests(server, repository))
            theirs.append(peer_requests(python))
            print(
                f"  ours {step_ms(ours[-1]):.1f} ms, peer {step_ms(theirs[-1]):.1f} ms", flush=True
            )
    sent = [sum(request.size for request in runs[0]) / 1e6 for runs in (ours, theirs)]
    kept = sum(
        after.body["tools"] == before.body["tools"]
        and after.body["messages"][: len(before.body["messages"])] == before.body["messages"]
        for before, after in pairwise(ours[0])
    )
    share = kept / len(COMMANDS)
    medians = [statistics.median(map(step_ms, runs)) for runs in (ours, theirs)]
    return [
        ratio("One agent step", *medians, "ms", 0.35),
        ratio("Bytes sent over 60 steps", *sent, "MB", 0.6),
        Row(
            "Steps with the prefix unchanged",
            f"{kept} of 60",
            "",
            f"{share:.0%}",
            "≥ 85%",
            share >= 0.85,
        ),
    ]
