"""Gets our probes into a test command's processes through the environment alone.

The command is never rewritten, so `make test` and `npm test` report as well as a bare runner does.
"""

import random
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from sandbox.checkpoint import Checkpoint
from sandbox.clone import tar_of
from verifier.checks.watch import SuiteWatch
from verifier.languages.file_kinds import is_test
from verifier.languages.probing import exports, probe_files, sized_to_the_container
from verifier.languages.registry import PROBES, language_of
from verifier.projects.project import Project

# On the base, where every file is tried, no more than this many are read.
_MAX_PLANTED_FILES = 400
# For so few, starting workers costs more than it saves.
_FEW_FILES = 2


@dataclass(frozen=True)
class RunOptions:
    """What the probes should do in one run. A runner that cannot be narrowed runs everything."""

    files: Collection[str] | None = None
    functions: Collection[str] | None = None
    # False runs the command as the project would, with nothing of ours in it.
    probe: bool = True
    # Plant a test that must fail in each of these files. None stands for every test file.
    plant_in: Collection[str] | None = ()
    changed: Collection[str] = ()
    # The lines to watch, by path.
    trace: Mapping[str, Collection[int]] = field(default_factory=dict)
    per_test: bool = True
    timeout: float | None = None
    # Given to follow the run as it goes. Each run needs its own.
    watch: SuiteWatch | None = None
    # The ids of the tests, and the files, that must not run because they hang.
    left_out: Collection[str] = ()

    @property
    def repays_workers(self) -> bool:
        """Whether a runner that the project runs in parallel should be left to."""
        is_small = self.files is not None and len(self.files) <= _FEW_FILES
        return not (is_small or self.functions is not None or (self.trace and self.per_test))


class Planted(NamedTuple):
    content: bytes
    title: str


def archive(options: RunOptions, tree: Collection[str], *, parallel: bool = True) -> bytes:
    """A tar file of the probes and their options, given all the paths of the tree under test."""
    encoded: dict[str, object] = {
        "files": None if options.files is None else sorted(options.files),
        "functions": None if options.functions is None else sorted(options.functions),
        "plant": options.plant_in is None or bool(options.plant_in),
        "plant_in": None if options.plant_in is None else sorted(options.plant_in),
        "trace": {path: sorted(lines) for path, lines in options.trace.items()},
        "per_test": options.per_test,
        "parallel": parallel and options.repays_workers,
        "left_out": sorted(options.left_out),
    }
    return tar_of(probe_files(encoded, tree, options.changed))


def wrap(command: str, directory: str, runners: Collection[str], *, probe: bool) -> str:
    """The shell script that runs `command` with the probes that are unpacked in `directory`."""
    return (
        f"{sized_to_the_container()}\n"
        f"{exports(command, directory, runners) if probe else ':'}\n"
        # The pause lets a coarse clock tell a report that the command wrote from the tree's files.
        f"sleep 0.01; : >{directory}/started\n"
        f"exec /bin/sh -c {shlex.quote(command)}"
    )


def pulse(directory: str, seconds: float) -> str:
    """The shell lines that keep adding the container's CPU time, in microseconds, to the events."""
    return f"""(while sleep {seconds:.2f}; do
  if read -r used </sys/fs/cgroup/cpuacct/cpuacct.usage; then used=$((used / 1000))
  else read -r _ used </sys/fs/cgroup/cpu.stat || exit; fi
  echo '{{"event":"cpu","count":'"$used}}" >>{directory}/events
done </dev/null >/dev/null 2>&1 &)"""


def planted_files(
    checkpoint: Checkpoint, tree: str, project: Project, allowed: Collection[str] | None
) -> dict[str, Planted]:
    """For probes that cannot plant by themselves: test files with a failing test written in."""
    chance, entries, workdir = random.Random(), checkpoint.entries(tree), project.recipe.workdir
    planters = {n: p.plant_in_source for n, p in PROBES.items() if n in project.languages}
    scripts = [
        (entry, plant)
        for path, entry in entries.items()
        if (allowed is None or path in allowed)
        and (plant := planters.get(language_of(path).name))
        and (is_test(path) or language_of(path).inline_tests)
        and entry.mode.startswith("100")
        and "fixture" not in path
        and (workdir == "." or path.startswith(f"{workdir}/"))
    ]
    chance.shuffle(scripts)
    planted: dict[str, Planted] = {}
    for entry, plant in scripts[:_MAX_PLANTED_FILES]:
        source = checkpoint.blob(entry.sha).decode(errors="surrogateescape")
        if result := plant(source, chance, {file.title for file in planted.values()}):
            planted[entry.path] = Planted(result[0].encode(errors="surrogateescape"), result[1])
    return planted
