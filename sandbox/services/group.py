"""Starts a workspace's services side by side, and removes them when it closes."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from sandbox.errors import ContainerLost, SetupFailed, raise_if
from sandbox.recipe import Member
from sandbox.services.server import start_server

if TYPE_CHECKING:
    from sandbox.engine import Container

# Starts a member's container. Setting the event ends any wait on it.
Start = Callable[[Member, threading.Event], AbstractContextManager["Container"]]


@contextmanager
def starting(
    members: Sequence[Member], start: Start, cancelled: threading.Event
) -> Iterator[Callable[[], None]]:
    """Yield a function that waits until all are ready, and raises as soon as one has failed."""
    closing = threading.Event()
    outcomes: SimpleQueue[Exception | None] = SimpleQueue()
    pending = len(members)

    def keep(member: Member) -> None:
        began = False
        try:
            with start(member, closing) as container:
                began = True
                start_server(container.channel, member)
                outcomes.put(None)
                closing.wait()
        except (SetupFailed, ContainerLost) as error:
            is_explained = began and isinstance(error, SetupFailed)
            unexplained = SetupFailed(f"The service {member.name} did not start. {error}")
            outcomes.put(error if is_explained else unexplained)
        except Exception as error:
            outcomes.put(error)

    def wait() -> None:
        nonlocal pending
        while pending:
            raise_if(cancelled)
            try:
                error = outcomes.get(timeout=0.2)
            except Empty:
                continue
            if error:
                raise error
            pending -= 1

    threads = [threading.Thread(target=keep, args=[member], daemon=True) for member in members]
    try:
        for thread in threads:
            thread.start()
        yield wait
    finally:
        closing.set()
        for thread in threads:
            if thread.ident:
                thread.join()
