"""Starts real `proofpatch` processes cheaply, by forking one that has done the slow imports.

The parent opens no database and reads no settings. It takes one JSON request on each line.
"""

import faulthandler
import gc
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from importlib import import_module
from unittest.mock import patch

_SLOW_IMPORTS = (
    "alembic.command", "app.cli.main", "app.server.server", "app.web.site", "psycopg",
    "sandbox.engine",
)  # fmt: skip


class Launcher:
    def __init__(self):
        self._lock = threading.Lock()
        self._parent = subprocess.Popen(
            [sys.executable, "-P", __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._parent.communicate()

    def start(self, arguments, env, log):
        """Start a process and return its id. Its output is added to the file `log`."""
        return self._ask(arguments=arguments, env=env, log=str(log))

    def status(self, pid):
        """The exit status, or None while it runs."""
        return self._ask(pid=pid)

    def _ask(self, **request):
        with self._lock:
            print(json.dumps(request), file=self._parent.stdin, flush=True)
            return json.loads(self._parent.stdout.readline())


def _next_child():
    """Answers requests, and returns only in a child, with the request that made it."""
    statuses = {}
    for line in sys.stdin:
        request = json.loads(line)
        if pid := request.get("pid"):
            if statuses[pid] is None and (ended := os.waitpid(pid, os.WNOHANG))[0]:
                statuses[pid] = os.waitstatus_to_exitcode(ended[1])
            answer = statuses[pid]
        elif answer := os.fork():
            statuses[answer] = None
        else:
            return request
        print(json.dumps(answer), flush=True)
    for pid, status in statuses.items():
        if status is None:
            os.kill(pid, signal.SIGKILL)
    os._exit(0)


def _at_once(_, work, *arguments, **options):
    done = Future()
    done.set_result(work(*arguments, **options))
    return done


def _main():
    for name in _SLOW_IMPORTS:
        import_module(name)
    # litellm logs on a thread, and a lock that it held at the fork would never be freed.
    with patch.object(ThreadPoolExecutor, "submit", _at_once):
        import_module("agent.model").load_litellm()
    assert threading.active_count() == 1, threading.enumerate()
    gc.freeze()
    request = _next_child()
    log = os.open(request["log"], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    for source, target in ((os.open(os.devnull, os.O_RDONLY), 0), (log, 1), (log, 2)):
        os.dup2(source, target)
    faulthandler.register(signal.SIGUSR1)  # shows where a process hangs
    os.environ.clear()
    os.environ.update(request["env"])
    sys.argv = ["proofpatch", *request["arguments"]]
    import_module("app.cli.main").main()


if __name__ == "__main__":
    _main()
