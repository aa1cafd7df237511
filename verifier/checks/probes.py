"""Gets our probes into a test command's processes through the environment alone.

The command is never rewritten, so `make test` and `npm test` report as well as a bare runner does.
"""

import io
import json
import random
import shlex
import tarfile
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache

from sandbox.checkpoint import Checkpoint
from sandbox.clone import add_files
from verifier.languages.file_kinds import is_source, is_test
from verifier.languages.registry import PROBES, language_of
from verifier.projects.project import Project

_PLANTED_FILES = 3


@dataclass(frozen=True)
class RunOptions:
    """What the probes should do in one run. A runner that cannot be narrowed runs everything."""

    files: Collection[str] | None = None
    functions: Collection[str] | None = None
    # Plant tests that must fail: in the changed test files, and in some known to run.
    plant: bool = False
    changed: Collection[str] = ()
    known_files: Collection[str] = ()
    # The lines to watch, by path.
    trace: Mapping[str, Collection[int]] = field(default_factory=dict)
    per_test: bool = True
    timeout: float | None = None


@cache
def sources() -> dict[str, bytes]:
    return {
        str(path.relative_to(probe.sources)): path.read_bytes()
        for probe in PROBES.values()
        for path in sorted(probe.sources.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }


def archive(options: RunOptions, tree: Collection[str]) -> bytes:
    """A tar file of the probes and their options, given all the paths of the tree under test."""
    encoded: dict[str, object] = {
        "files": None if options.files is None else sorted(options.files),
        "functions": None if options.functions is None else sorted(options.functions),
        "plant": options.plant,
        "changed": sorted(options.changed),
        "trace": {path: sorted(lines) for path, lines in options.trace.items()},
        "per_test": options.per_test,
        "test_files": [path for path in tree if language_of(path).probe and is_test(path)],
    }
    for probe in PROBES.values():
        encoded |= probe.options(list(filter(is_source, options.changed)), tree)
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as tar:
        add_files(tar, {**sources(), "options.json": json.dumps(encoded).encode()})
    return stream.getvalue()


def wrap(command: str, directory: str, runners: Collection[str]) -> str:
    """The shell script that runs `command` with the probes that are unpacked in `directory`."""
    variables = (probe.variable(directory, command, runners) for probe in PROBES.values())
    return (
        f"export PROOFPATCH_PROBE={directory} {' '.join(variables)}\n"
        # The pause lets a coarse clock tell a report that the command wrote from the tree's files.
        f"sleep 0.01; : >{directory}/started\n"
        f"exec /bin/sh -c {shlex.quote(command)}"
    )


def planted_files(
    checkpoint: Checkpoint, tree: str, project: Project, options: RunOptions
) -> Iterator[tuple[str, bytes, str]]:
    """For probes that cannot plant by themselves: yields a path, its content and a test's title."""
    chance, entries, workdir = random.Random(), checkpoint.entries(tree), project.recipe.workdir
    planters = {n: p.plant_in_source for n, p in PROBES.items() if n in project.languages}
    scripts = [
        (path, plant)
        for path, entry in entries.items()
        if (plant := planters.get(language_of(path).name))
        and is_test(path)
        and entry.mode.startswith("100")
        and "fixture" not in path
        and (workdir == "." or path.startswith(f"{workdir}/"))
    ]
    chance.shuffle(scripts)
    changed = [script for script in scripts if script[0] in options.changed]
    others = [script for script in scripts if script[0] not in options.changed]
    others.sort(key=lambda script: script[0] not in options.known_files)
    for group in (changed, others):
        planted = 0
        for path, plant in group[:30]:
            source = checkpoint.blob(entries[path].sha).decode(errors="surrogateescape")
            if planted < _PLANTED_FILES and (result := plant(source, chance)):
                planted += 1
                yield path, result[0].encode(errors="surrogateescape"), result[1]
