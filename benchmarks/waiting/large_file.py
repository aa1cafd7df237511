"""What it costs to refuse a file that is over the limit, and whether a server keeps it."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa

from app.store.tables import documents, journal
from benchmarks.speed.row import Row
from benchmarks.speed.server import memory_mb, open_server
from benchmarks.waiting.served_runs import verify_run
from tests.support.deployment import PROJECT, PROOFPATCH
from tests.support.repos import git, make_repo

WHAT = "Refusing a 43 MB file"

_NAME = "orders.csv"
_MOST_MB, _MOST_SECONDS = 200, 2
# Far more than a run's own records, and far less than the file, even if it is compressed.
_STORED_BYTES = 1_000_000


def _content():
    """Rows of 20 bytes, since a patch's cost grows with its lines as well as its size."""
    return "".join(f"{n:07},item-{n % 997:03},{n % 89:02}\n" for n in range(43_000_000 // 20))


def _family_mb(pid, parents_command=None):
    """The sum of the peaks of a process and its descendants that are alive now."""
    with suppress(OSError, TypeError):  # it has ended
        command = Path(f"/proc/{pid}/cmdline").read_bytes()
        # Until a child starts its own program, it shows its parent's memory.
        if command != parents_command:
            lists = Path(f"/proc/{pid}/task").glob("*/children")
            children = [child for each in lists for child in each.read_text().split()]
            return memory_mb(pid, "VmHWM") + sum(_family_mb(each, command) for each in children)
    return 0


def _refusal(repository, *arguments):
    """The megabytes and seconds of one `proofpatch verify`, which starts with an empty cache."""
    with tempfile.TemporaryDirectory() as data, tempfile.TemporaryFile() as output:
        command = [PROOFPATCH, "verify", "--json", "--repo", repository, *arguments]
        env, peak, started = {**os.environ, "PROOFPATCH_DATA_DIR": data}, 0, time.monotonic()
        with subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=output) as process:
            while process.poll() is None:
                peak = max(peak, _family_mb(process.pid))
                time.sleep(0.01)
        seconds = time.monotonic() - started
        output.seek(0)
        answer = json.load(output)
    if not any(each["guard"] == "size" for each in answer.get("guards", ())):
        raise RuntimeError(f"The file was not refused for its size: {answer}")
    print(f"  verify {arguments[0]}: {peak:.0f} MB, {seconds:.2f} s")
    return peak, seconds


def _row(what, rounds, *arguments):
    refusals = [_refusal(*arguments) for _ in range(rounds)]
    peak, seconds = map(statistics.median, zip(*refusals, strict=True))
    target, met = f"< {_MOST_MB} MB, {_MOST_SECONDS} s", peak < _MOST_MB and seconds < _MOST_SECONDS
    return Row(f"{WHAT}: {what}", f"{peak:.0f} MB, {seconds:.1f} s", "", "", target, met)


def _stored_bytes(content):
    with open_server() as server:
        repository = server.hub.create_repository("acme/large", PROJECT)
        run = verify_run(server, repository, {_NAME: content})
        if run.verdict != "rejected":
            raise RuntimeError(f"The server did not reject the file: {run.ending}")
        sizes = [sa.func.sum(sa.func.length(table.c.data)) for table in (documents, journal)]
        with server.database.read() as connection:
            return sum(connection.scalar(sa.select(size)) for size in sizes)


def measure(rounds):
    content = _content()
    with tempfile.TemporaryDirectory() as folder:
        repository, patch = make_repo(Path(folder, "project"), PROJECT), Path(folder, "large.patch")
        (repository / _NAME).write_text(content)
        git(repository, "add", _NAME)
        git(repository, "commit", "--quiet", "--message", "Add the orders")
        git(repository, "diff", f"--output={patch}", "HEAD^", "HEAD")
        rows = [_row("in a commit", rounds, repository, "--base", "HEAD^")]
        git(repository, "reset", "--quiet", "--hard", "HEAD^")
        rows.append(_row("in a patch file", rounds, repository, "--patch", patch))
    stored = _stored_bytes(content)
    print(f"  A server stored {stored:,} bytes for the run")
    is_stored = stored > _STORED_BYTES
    cells = (f"{stored / 1e6:.2f} MB kept", "", "stored" if is_stored else "not stored")
    return [*rows, Row(f"{WHAT}: in a pull request", *cells, "not stored", not is_stored)]
