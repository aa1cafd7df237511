"""From a comment to the first model request, with GitHub's write pacing on."""

import statistics
import threading
import time

from benchmarks.speed.row import ratio
from benchmarks.speed.server import open_server
from sandbox.profile import hardened
from sandbox.runner import RUNNER
from sandbox.sandboxes import local_sandboxes
from tests.support.model import finish
from tests.support.world import SAMPLE

ROUNDS = 7


def container_start_ms(sandboxes):
    """Time a hardened container from its start to its first answer, without its removal."""
    engine, started = sandboxes.docker.engine, time.monotonic()
    with engine.start(RUNNER, hardened(sandboxes.limits), {}, threading.Event()) as container:
        container.channel.call(":", timeout=60, limit=100)
        return (time.monotonic() - started) * 1000


def measure():
    sandboxes, ours, starts = local_sandboxes(), [], []
    with open_server(write_interval=1) as server:
        repository = server.hub.create_repository("acme/latency", SAMPLE)
        server.model.script = lambda _: finish("no_change")
        server.fix(repository)
        for _ in range(ROUNDS):
            time.sleep(1.5)  # the last run's writes no longer pace this one's
            starts.append(container_start_ms(sandboxes))
            _, asked = server.fix(repository)
            ours.append((server.model.requests[0].received - asked) * 1000)
    medians = statistics.median(ours), statistics.median(starts)
    return [ratio("Comment to first model request, warm", *medians, "ms", 5)]
