"""Creates containers so that none is forgotten, whenever the caller is interrupted.

The engine removes a container by itself only once it has run. One that is created and never
started stays for good, so each is written down before it is asked for.
"""

import secrets
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress

from docker.errors import APIError

from sandbox.errors import Cancelled, EngineUnavailable

# How long a clean-up waits for the reply to a request that is under way.
_REPLY_SECONDS = 30
# After a lost reply, the engine may still be at work on the request.
_LATE_SECONDS = 2


def new_name() -> str:
    return f"proofpatch-{secrets.token_hex(8)}"


class Creations:
    """The containers that were asked for, by name, until they are known to be gone."""

    def __init__(self, remove: Callable[[str], bool]) -> None:
        """`remove` takes a name, and returns whether there was such a container."""
        self._remove = remove
        self._lock = threading.Lock()
        self._replies: dict[str, Future[str]] = {}
        self._closed = False
        self._in_doubt = False

    def create(self, name: str, request: Callable[[], str]) -> str:
        """Make the request on a thread of its own, where no signal can cut it short."""
        reply: Future[str] = Future()

        def send() -> None:
            if reply.set_running_or_notify_cancel():
                try:
                    reply.set_result(request())
                except BaseException as error:
                    reply.set_exception(error)

        with self._lock:
            if self._closed:
                raise Cancelled()
            self._replies[name] = reply
        threading.Thread(target=send, daemon=True).start()
        return reply.result()

    def discard(self, name: str) -> None:
        """Remove the container, however far its creation got. It may be called again."""
        if (reply := self._replies.get(name)) is None:
            return
        if not (reply.cancel() or self._remove_for_certain(name, reply)):
            self._in_doubt = True
        with self._lock:
            self._replies.pop(name, None)

    def close(self, seconds: float) -> bool:
        """Allow no more, and wait for those under way. Return whether any may still exist."""
        with self._lock:
            self._closed = True
            replies = list(self._replies.values())
        wait([reply for reply in replies if not reply.cancel()], seconds)
        return bool(replies) or self._in_doubt

    def _remove_for_certain(self, name: str, reply: Future[str]) -> bool:
        done = wait([reply], _REPLY_SECONDS).done
        answered = bool(done) and isinstance(reply.exception(), APIError | None)
        deadline = time.monotonic() + _LATE_SECONDS
        # An engine that is down has stopped what ran, and removes that when it returns.
        with suppress(EngineUnavailable):
            while not (self._remove(name) or answered):
                if time.monotonic() > deadline:
                    return False
                time.sleep(0.05)
            return True
        return False
