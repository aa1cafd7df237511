"""The types that describe a test runner, and the probe that reports from inside it."""

import random
from collections.abc import Callable, Collection, Container, Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Capabilities:
    """What the verifier can do with a runner, beyond reading its results."""

    # Run only some files or tests.
    narrow: bool = False
    # Add a test that must fail, and tell it from the project's own.
    plant: bool = False
    # Say which changed lines each test ran.
    trace: bool = False
    # Keep failed tests out of the exit status, so that a failure status has some other cause.
    clear_exit_status: bool = False


FULL = Capabilities(narrow=True, plant=True, trace=True, clear_exit_status=True)


@dataclass(frozen=True)
class Runner:
    # As its probe reports it, and as the evidence shows it.
    name: str
    can: Capabilities
    # A regular expression for the start of a command that is sure to run it.
    command: str | None = None
    # Whether the probe takes the place of its reporter, so that it prints no results.
    silenced: bool = False
    # The suffix of the source whose compiling its probe reports.
    compiles: str | None = None
    # Whether each test file gets its own copy of the project's modules, unless set otherwise.
    isolates_files: bool = False


@dataclass(frozen=True)
class Probe:
    """Our code that loads into a language's test processes, and writes events to a file."""

    # Copied into the container of every test run, since `make test` may start any language.
    sources: Path
    # Takes the probes' directory, the test command and the names of the runners that the project
    # was seen to use. Returns the shell assignment that makes a process load the probe.
    variable: Callable[[str, str, Collection[str]], str] = lambda *_: ""
    # For a probe that stands in for build tools instead: each tool's command, with its runner.
    # `sources` is then a Python package, which is run with the command as its arguments.
    stands_in_for: Mapping[str, str] = field(default_factory=dict)
    # Takes the changed source files and all of the tree's paths. Returns more probe options.
    options: Callable[[Collection[str], Collection[str]], Mapping[str, object]] = lambda *_: {}
    # For a probe that cannot plant by itself: returns a test file with a failing test added, and
    # that test's title, or None if the file's style is not known.
    plant_in_source: (
        Callable[[str, random.Random, Container[str]], tuple[str, str] | None] | None
    ) = None
    # The variables that say how many workers a runner starts when it is to use every CPU.
    cpu_variables: tuple[str, ...] = ()
    # Whether tests may run a build's output, whose lines cannot be traced back to the source.
    loses_built_code: bool = False
    # Whether its runners take one pattern of titles for a whole run, and run each file to apply it.
    selects_by_pattern: bool = False
