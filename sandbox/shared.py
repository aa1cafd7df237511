"""What the runs in one process share."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from sandbox.errors import raise_if
from sandbox.limits import CONTAINERS_PER_WORKER
from sandbox.slots import Slots

if TYPE_CHECKING:
    from sandbox.engine import Engine


class Docker:
    """The engine connection, the limit on containers, and a lock for each image build."""

    def __init__(self, runtime: str | None = None, containers: int = CONTAINERS_PER_WORKER) -> None:
        self.slots = Slots(containers)
        self.swept = False
        self._runtime = runtime
        self._engine: Engine | None = None
        self._lock = threading.Lock()
        self._builds: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()

    @property
    def engine(self) -> "Engine":
        with self._lock:
            if self._engine is None:
                from sandbox.engine import Engine  # the SDK is slow to import

                self._engine = Engine(self._runtime)
            return self._engine

    @contextmanager
    def building(self, name: str, cancelled: threading.Event) -> Iterator[None]:
        with self._lock:
            turn = self._builds.setdefault(name, threading.Semaphore())
        while not turn.acquire(timeout=0.2):
            raise_if(cancelled)
        try:
            yield
        finally:
            turn.release()
