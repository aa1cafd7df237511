"""The files and the variables that load our probes into a test command's processes."""

import json
from collections.abc import Collection, Mapping
from functools import cache

from verifier.languages.file_kinds import is_source, is_test
from verifier.languages.registry import PROBES, language_of

# With these, a probe only reports.
_DEFAULTS: Mapping[str, object] = {
    "files": None,
    "functions": None,
    "named": None,
    "plant": False,
    "plant_in": [],
    "trace": {},
    "per_test": True,
}


@cache
def sources() -> dict[str, bytes]:
    return {
        str(path.relative_to(probe.sources)): path.read_bytes()
        for probe in PROBES.values()
        for path in sorted(probe.sources.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }


def probe_files(
    options: Mapping[str, object], tree: Collection[str], changed: Collection[str] = ()
) -> dict[str, bytes]:
    """What the probes' directory holds, given all the paths of the tree under test."""
    tests = [path for path in tree if language_of(path).probe and is_test(path)]
    encoded = {**_DEFAULTS, **options, "test_files": tests}
    for probe in PROBES.values():
        encoded |= probe.options(list(filter(is_source, changed)), tree)
    return {**sources(), "options.json": json.dumps(encoded).encode()}


def exports(command: str, directory: str, runners: Collection[str]) -> str:
    """The shell line after which `command` loads the probes that are in `directory`."""
    variables = " ".join(each.variable(directory, command, runners) for each in PROBES.values())
    return f"export PROOFPATCH_PROBE={directory} {variables}"
