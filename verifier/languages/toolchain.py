"""How a language's projects are recognised, and what that finds: their install steps and checks."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from sandbox.recipe import Runtime
from verifier.evidence.document import CheckName
from verifier.languages.files import Files
from verifier.languages.formatter import Formatter
from verifier.languages.job import Job
from verifier.languages.versions import RuntimeRules
from verifier.policy import VerifierPolicy


@dataclass(frozen=True)
class Toolchain:
    # The programs from conda-forge that it needs beside its runtime, such as a build tool.
    programs: tuple[Runtime, ...] = ()
    # Scripts of ours that its steps and checks call, by name. They are put on the PATH.
    scripts: Mapping[str, str] = field(default_factory=dict)
    # Makes the package manager usable. It runs even when the policy replaces `install`.
    bootstrap: tuple[str, ...] = ()
    install: tuple[str, ...] = ()
    # The command to which the policy's extra packages are appended.
    add: str = ""
    prepare: tuple[str, ...] = ()
    # What `install` does that may generate files from the source: each step, with what it runs.
    generate: tuple[tuple[str, str], ...] = ()
    # Whether set-up compiles source that nothing compiles again for each tree.
    built_once: bool = False
    env: Mapping[str, str] = field(default_factory=dict)
    # Variables that set-up does not get, such as one that keeps a tool off the network.
    run_env: Mapping[str, str] = field(default_factory=dict)
    checks: Mapping[CheckName, str] = field(default_factory=dict)
    formatter: Formatter | None = None
    # Each lock file, with the command that brings it up to date.
    locks: Mapping[str, str] = field(default_factory=dict)
    # Whether `install` follows the lock even where the manifest has moved on.
    installs_from_lock: bool = False
    # Installs the detected test runner, when the policy replaces `install`.
    install_runner: tuple[str, ...] = ()
    # For a policy's own install steps: variables that put the tree ahead of an installed copy.
    source_first: Mapping[str, str] = field(default_factory=dict)
    # The runners that the probe must be told of before the test command starts.
    runners: tuple[str, ...] = ()
    # Builds what the tests may import. It is used if the base's tests do better with it.
    build: tuple[str, ...] = ()
    # The variable with which `install` takes packages as of a date. None if a lock decides all.
    date_variable: str | None = None
    # The variables with which `install` ignores the lock file.
    without_lock: Mapping[str, str] = field(default_factory=dict)
    # For each module that `install` may have left out, the step that would install it.
    spares: Mapping[str, str] = field(default_factory=dict)
    # Debian packages that its dependencies are known to need.
    system_packages: tuple[str, ...] = ()
    # Variables that its own settings give to the tests, and the file that they are in.
    test_env: tuple[str, Mapping[str, str]] = ("", {})
    # What was taken from the job: each a kind of fact, and its value.
    from_job: tuple[tuple[str, str], ...] = ()


class Context(NamedTuple):
    """What a detector knows, besides the project's files."""

    policy: VerifierPolicy
    # The job that tests the project, which may be empty.
    job: Job
    # The series of the language's runtime, such as "3.12".
    series: str


class Member(NamedTuple):
    """A package of a workspace, which the workspace's root installs."""

    path: str
    name: str
    # The names of all that it depends on.
    needs: frozenset[str]
    # Whether its tests, if it has any, can be run by themselves.
    runs_alone: bool


@dataclass(frozen=True)
class Detector:
    # Finds the language's tools in a command.
    tools: re.Pattern[str]
    is_used: Callable[[Files, VerifierPolicy], bool]
    detect: Callable[[Files, Context], Toolchain]
    runtime: RuntimeRules
    # Matches the start of a job's command that runs tests.
    runs_tests: re.Pattern[str]
    # The files that make a folder below the root a project of its own.
    markers: tuple[str, ...]
    # The packages of the workspace whose root this is, the root itself last. Else empty.
    members: Callable[[Files], list[Member]]
