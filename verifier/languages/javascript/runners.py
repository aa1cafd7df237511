"""The test runners for Node, and how the probe gets into them."""

import re
from collections.abc import Collection
from pathlib import Path

from verifier.languages.javascript import planting
from verifier.languages.runner import FULL, Capabilities, Probe, Runner

NODE_TEST = Runner("node:test", FULL, silenced=True, isolates_files=True)
RUNNERS = (
    Runner("jest", FULL, command=r"jest\b", isolates_files=True),
    Runner("vitest", FULL, command=r"vitest\b", isolates_files=True),
    Runner("mocha", FULL, command=r"mocha\b"),
    Runner("tape", FULL, command=r"tape\b"),
    Runner("ava", FULL, isolates_files=True),
    NODE_TEST,
    # It checks coverage by default, and a planted failure would give the same exit status.
    Runner("tap", Capabilities(narrow=True, trace=True), isolates_files=True),
)


def _node_options(directory: str, command: str, runners: Collection[str]) -> str:
    options = f"--require {directory}/preload.cjs"
    if NODE_TEST.name in runners or re.search(r"\s--test\b", command):
        # Node wants as many destinations as reporters, the command's own included.
        options += f" --test-reporter={directory}/node-test.cjs"
        unpaired = "--test-reporter" in command and "--test-reporter-destination" not in command
        options += " --test-reporter-destination=stdout" * (2 if unpaired else 1)
    return f'NODE_OPTIONS="{options} $NODE_OPTIONS"'


PROBE = Probe(
    sources=Path(__file__).with_name("probe"),
    variable=_node_options,
    cpu_variables=("PROOFPATCH_CPUS",),
    plant_in_source=planting.plant,
    loses_built_code=True,
    selects_by_pattern=True,
)
