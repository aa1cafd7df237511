import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from sandbox.errors import Cancelled, SetupFailed
from sandbox.slots import Slots


@pytest.fixture
def cancelled():
    return threading.Event()


@pytest.fixture
def queue(cancelled):
    """Asks for slots on another thread, and returns the future once it is done or has waited."""

    def queue(slots, size, run, **options):
        def pass_through():
            with slots.take(size, run, cancelled, **options):
                pass

        future = pool.submit(pass_through)
        wait([future], timeout=0.1)
        return future

    with ThreadPoolExecutor() as pool:
        yield queue
        cancelled.set()


def test_a_group_waits_for_all_its_slots_and_is_not_overtaken(queue, cancelled):
    slots = Slots(3)
    with slots.take(2, "a", cancelled):
        large, small = queue(slots, 2, "b"), queue(slots, 1, "c")
        assert not large.done()
        assert not small.done()
    large.result(10)
    small.result(10)


def test_an_agent_is_admitted_only_with_room_left_for_its_verifier(queue, cancelled):
    slots = Slots(5)
    with slots.take(2, "a", cancelled, long_lived=True):
        agent = queue(slots, 2, "b", long_lived=True)
        queue(slots, 2, "a").result(10)
        assert not agent.done()
    agent.result(10)


def test_a_wait_can_be_cancelled(queue, cancelled):
    slots = Slots(2)
    with slots.take(2, "a", cancelled):
        waiting = queue(slots, 1, "b")
        cancelled.set()
        with pytest.raises(Cancelled):
            waiting.result(10)


def test_a_group_that_can_never_fit_is_refused(queue):
    with pytest.raises(SetupFailed, match="PROOFPATCH_CONTAINERS_PER_WORKER"):
        queue(Slots(2), 3, "a").result(10)


def test_runs_that_wait_for_each_others_agents_do_not_hang(queue, cancelled):
    slots = Slots(4)
    with slots.take(1, "a", cancelled, long_lived=True):
        with slots.take(1, "b", cancelled, long_lived=True):
            first = queue(slots, 3, "a")
            assert not first.done()
            second = queue(slots, 3, "b")
            [refused], _ = wait([first, second], 10, "FIRST_COMPLETED")
            assert isinstance(refused.exception(), SetupFailed)
        (first if refused is second else second).exception(10)
