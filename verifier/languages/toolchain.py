"""How a language's projects are recognised, and what that finds: their install steps and checks."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from verifier.evidence.document import CheckName
from verifier.languages.files import Files
from verifier.policy import VerifierPolicy


@dataclass(frozen=True)
class Toolchain:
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
    checks: Mapping[CheckName, str] = field(default_factory=dict)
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


@dataclass(frozen=True)
class Detector:
    # Finds the language's tools in a command.
    tools: re.Pattern[str]
    is_used: Callable[[Files, VerifierPolicy], bool]
    detect: Callable[[Files, VerifierPolicy], Toolchain]
