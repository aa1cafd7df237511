"""Times pr-witness, which runs pytest on the base, the patch, and the patch under the base's tests.

It has no sandbox, so it runs only in a container of the project's image.
"""

import json
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from benchmarks.waiting.bare import prepared, run_plainly
from sandbox.clone import tar_of

PACKAGES = ("pr-witness==0.3.2", "checkwash==0.7.0")
_FOLDER = "/tmp/peer"
# In each of its runs, this share of the tests that pass for us must pass, or it did less work.
_SAME_WORK = 0.9


@cache
def _archive():
    """Its files. Only wheels are taken, so none of its code runs on the host."""
    uv = Path(sys.executable).with_name("uv")
    with tempfile.TemporaryDirectory() as folder:
        options = ["-q", "-p", sys.executable, "--only-binary", ":all:", "--target", folder]
        subprocess.run([uv, "pip", "install", *options, *PACKAGES], check=True)
        files = filter(Path.is_file, Path(folder).rglob("*"))
        return tar_of({str(path.relative_to(folder)): path.read_bytes() for path in files})


def seconds(executor, tree, passing):
    """Its whole command. None if it did not do the same work as we did."""
    identity = "-c user.name=Maintainer -c user.email=maintainer@example.invalid"
    with prepared(executor, tree) as workspace:
        workspace.script(f"mkdir {_FOLDER} && tar -x -C {_FOLDER}", stdin=_archive())
        head = workspace.run(f"git {identity} commit-tree -p HEAD -m Fix {tree}", timeout=60)
        command = (
            f"PYTHONPATH={_FOLDER} python -m pr_witness.cli --runner pytest "
            f"--base HEAD --head {head.output.strip()} --evidence {_FOLDER}/evidence.json"
        )
        result = run_plainly(workspace, command, 3 * executor.policy.timeout)
        report = workspace.read(f"{_FOLDER}/evidence.json")
    if not report:
        print(f"  pr-witness gave no answer: {result.cause or result.output[-500:]}")
        return None
    evidence = json.loads(report)
    passed = [counts["passed"] for counts in evidence["counts"].values()]
    print(
        f"  pr-witness: {evidence['verdict']} in {result.seconds:.1f} s; "
        f"its runs passed {passed} tests, and ours {passing}"
    )
    if len(passed) < 3 or min(passed) < _SAME_WORK * passing:
        print("  That is not the same work, so it is left out.")
        return None
    return result.seconds
