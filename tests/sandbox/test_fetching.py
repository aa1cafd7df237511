"""A fetch always ends, and takes its processes with it."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sandbox.checkpoint import Checkpoint, FetchInProgress
from sandbox.errors import Cancelled, FetchFailed
from sandbox.git import FetchLimits
from tests.support.github import StandIn
from tests.support.repos import make_repo
from tests.support.stalls import endless_server, fetchers

wait_for = StandIn.wait_for


@pytest.mark.parametrize(
    ("drip", "limits", "cause"),
    [
        (b"", FetchLimits(stall_seconds=1, overall_seconds=20), "too slow"),
        (b"0", FetchLimits(stall_seconds=1, overall_seconds=20), "too slow"),
        (b"0" * 1000, FetchLimits(stall_seconds=1, overall_seconds=2), "took over 2 seconds"),
    ],
    ids=["silent", "dripping", "endless"],
)
def test_a_server_that_never_finishes_is_given_up(tmp_path, drip, limits, cause):
    checkpoint = Checkpoint(tmp_path / "mirror", limits)
    with endless_server(drip) as url:
        with pytest.raises(FetchFailed, match=cause):
            checkpoint.fetch(url, "main")
        wait_for(lambda: not fetchers(url), 5)
    checkpoint.check()
    assert checkpoint.fetch(make_repo(tmp_path / "repo", {"a": "1\n"}), "HEAD")


def test_a_fetch_and_the_wait_for_one_can_each_be_cancelled(tmp_path):
    fetching, waiting = threading.Event(), threading.Event()
    with ThreadPoolExecutor() as pool, endless_server() as url:

        def fetch(**limits):
            return pool.submit(Checkpoint(tmp_path, FetchLimits(**limits)).fetch, url, "main")

        first = fetch(cancelled=fetching)
        wait_for(lambda: fetchers(url))
        second = fetch(cancelled=waiting)
        assert isinstance(fetch(lock_seconds=0.2).exception(5), FetchInProgress)

        waiting.set()
        assert isinstance(second.exception(5), Cancelled)
        assert fetchers(url)

        fetching.set()
        assert isinstance(first.exception(5), Cancelled)
        wait_for(lambda: not fetchers(url), 5)


def test_a_fetch_does_not_outlive_a_process_that_is_killed(tmp_path):
    script = (
        "import pathlib, sys; from sandbox.checkpoint import Checkpoint; "
        "Checkpoint(pathlib.Path(sys.argv[1])).fetch(sys.argv[2], 'main')"
    )
    with endless_server() as url:
        with subprocess.Popen([sys.executable, "-c", script, tmp_path, url]) as process:
            try:
                wait_for(lambda: fetchers(url))
            finally:
                process.kill()
        wait_for(lambda: not fetchers(url), 5)
