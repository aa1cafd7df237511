"""The files and the variables that load our probes into a test command's processes."""

import json
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path

from verifier.languages.file_kinds import is_source, is_test
from verifier.languages.registry import PROBES, language_of
from verifier.languages.runner import Probe

_HERE = Path(__file__).parent
# With these, a probe only reports.
_DEFAULTS: Mapping[str, object] = {
    "files": None,
    "functions": None,
    "named": None,
    "plant": False,
    "plant_in": [],
    "trace": {},
    "per_test": True,
    "parallel": False,
    "left_out": [],
}


@cache
def sources() -> dict[str, bytes]:
    return {name: data for probe in PROBES.values() for name, data in _sources_of(probe).items()}


def _sources_of(probe: Probe) -> dict[str, bytes]:
    paths = sorted(probe.sources.rglob("*"))
    paths = [path for path in paths if path.is_file() and "__pycache__" not in path.parts]
    if not probe.stands_in_for:
        return {str(path.relative_to(probe.sources)): path.read_bytes() for path in paths}
    # Its modules keep the names that they have here, so the same imports work in both places.
    top = _HERE.parents[1]
    module = ".".join(probe.sources.relative_to(top).parts)
    launcher = (_HERE / "shim.sh").read_bytes().replace(b"MODULE", module.encode())
    return {
        **{f"shims/{p.relative_to(top)}": p.read_bytes() for p in [*paths, _HERE / "shim.py"]},
        **{f"shims/{tool}/{tool}": launcher for tool in probe.stands_in_for},
    }


def probe_files(
    options: Mapping[str, object], tree: Collection[str], changed: Collection[str] = ()
) -> dict[str, bytes]:
    """What the probes' directory holds, given all the paths of the tree under test."""
    tests = [path for path in tree if language_of(path).probe and is_test(path)]
    encoded = {**_DEFAULTS, **options, "test_files": tests, "changed": sorted(changed)}
    for probe in PROBES.values():
        encoded |= probe.options(list(filter(is_source, changed)), tree)
    return {**sources(), "options.json": json.dumps(encoded).encode()}


def sized_to_the_container() -> str:
    """The shell lines that tell runners how many CPUs they have. They would count the host's."""
    variables = (name for probe in PROBES.values() for name in probe.cpu_variables)
    settings = "".join(f'; export {name}="${{{name}:-$_cpus}}"' for name in variables)
    # The quota is "max" or -1 where there is no limit.
    return (
        "{ read -r _quota _period </sys/fs/cgroup/cpu.max"
        " || { read -r _quota </sys/fs/cgroup/cpu/cpu.cfs_quota_us"
        " && read -r _period </sys/fs/cgroup/cpu/cpu.cfs_period_us; }; } 2>/dev/null\n"
        f"case $_quota in [1-9]*) _cpus=$(((_quota + _period - 1) / _period)){settings}; esac"
    )


def exports(command: str, directory: str, runners: Collection[str]) -> str:
    """The shell line after which `command` loads the probes that are in `directory`."""
    variables = " ".join(each.variable(directory, command, runners) for each in PROBES.values())
    # A tool that the image lacks must not seem to be there.
    shims = "".join(
        f'; ! command -v {tool} >/dev/null || PATH="{directory}/shims/{tool}:$PATH"'
        for probe in PROBES.values()
        for tool, runner in probe.stands_in_for.items()
        if runner in runners
    )
    return f"export PROOFPATCH_PROBE={directory} {variables}{shims}"
