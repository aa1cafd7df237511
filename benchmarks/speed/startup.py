"""Start-up time and idle memory, beside what importing litellm costs."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.speed.row import ratio
from benchmarks.speed.server import memory_mb, open_server
from tests.support.deployment import PROOFPATCH
from tests.support.repos import make_repo
from tests.support.world import SAMPLE, patch_of

ROUNDS = 5
# Without this the import tries to download a price table, which would flatter us.
OFFLINE = {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}


def seconds(command, env):
    started = time.monotonic()
    subprocess.run(command, env=env, check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - started


def measure():
    with tempfile.TemporaryDirectory() as folder:
        root, env = Path(folder), {**os.environ, **OFFLINE, "PROOFPATCH_DATA_DIR": folder}
        repo, patch = make_repo(root / "repo", SAMPLE), root / "docs.patch"
        patch.write_text(patch_of({"README.md": "Reads durations.\n"}))
        commands = [
            [sys.executable, "-c", "import litellm"],
            [PROOFPATCH, "--help"],
            [PROOFPATCH, "verify", "--repo", repo, "--patch", patch],
        ]
        rounds = [[seconds(command, env) for command in commands] for _ in range(ROUNDS)]
    imported, helped, verified = map(statistics.median, zip(*rounds, strict=True))

    waiting = [sys.executable, "-c", "import litellm; print(flush=True); input()"]
    with subprocess.Popen(
        waiting, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        reference_mb = memory_mb(process.pid)
        process.communicate(b"\n")
    with open_server() as server:
        time.sleep(10)  # the first catch-up and sweep have run
        idle_mb = memory_mb(server.pid)
    return [
        ratio("`proofpatch --help`", helped, imported, "s", 0.15),
        ratio("`verify` of a low-risk patch", verified, imported, "s", 0.4),
        ratio("Idle server memory", idle_mb, reference_mb, "MB", 0.7),
    ]
