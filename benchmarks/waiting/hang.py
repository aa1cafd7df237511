"""A patch makes one test wait for ever: when it is named, and whether the others still run."""

import re
import threading
import time

from benchmarks.speed.row import Row
from benchmarks.waiting import own_project
from sandbox.errors import Cancelled
from tests.support.repos import edit

WHAT = "A test that hangs"

_A_MINUTE_OR_SO = 75
_GIVE_UP_SECONDS = 240
_STUCK = f"test_{own_project.ROUNDED}_2"
_OTHERS = len(own_project.MODULES) * own_project.TESTS_PER_FILE - 1
# Only that test rounds a 4. It then waits on a loopback port of its own, which nothing calls.
_PATCHED = """import socket


def whole(amount):
    if amount == 4:
        with socket.create_server(("127.0.0.1", 0)) as server:
            server.accept()
    return round(amount)
"""


def measure():
    named = []

    def listen(text):
        if _STUCK in text and re.search(r"(?i)\b(stuck|hangs?|hanging|hung)\b", text):
            named.append(time.monotonic() - started)
            print(f"  After {named[-1]:.0f} s: {text.strip()}")

    base = own_project.files(suite_seconds=0)
    with own_project.open_locally(base, listen) as (bench, checkpoint, commit):
        bench.verifier.baseline()
        tree = edit(checkpoint, commit, {"shop/rounding.py": _PATCHED})
        # The tests before it take no time, so this is a second or two before it gets stuck.
        started = time.monotonic()
        evidence = _verdict_in_time(bench, tree)
    passed = evidence.tests.passed if evidence and evidence.tests else 0
    verdict = f"`{evidence.verdict}` after" if evidence else "no verdict in"
    ending = f"{verdict} {time.monotonic() - started:.0f} s"
    print(f"  {ending}", *(evidence.reasons if evidence else ()), sep="\n  ")
    is_green = bool(evidence) and evidence.verdict in ("passed", "proven")
    return [
        Row(
            WHAT,
            f"named after {named[0]:.0f} s" if named else "not named",
            "",
            f"{passed} of the {_OTHERS} others passed; {ending}",
            f"a minute or so (≤ {_A_MINUTE_OR_SO} s); the others run",
            bool(named) and named[0] <= _A_MINUTE_OR_SO and passed == _OTHERS and not is_green,
        )
    ]


def _verdict_in_time(bench, tree):
    timer = threading.Timer(_GIVE_UP_SECONDS, bench.sandboxes.cancelled.set)
    timer.start()
    try:
        return bench.verifier.verify(tree, pin_hunks=False)
    except Cancelled:
        return None
    finally:
        timer.cancel()
