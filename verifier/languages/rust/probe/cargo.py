"""Runs the project's own `cargo test`, with us as its compiler wrapper, runner and rustdoc.

The command is not rewritten, so Cargo picks the same packages, features and variables as ever.
"""

import json
import os
import platform
import shlex
import subprocess
import sys
import tempfile
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from verifier.languages import shim
from verifier.languages.rust.probe import coverage
from verifier.languages.rust.probe.state import State, option

RUNNER = "cargo test"
FAILED = 101

_TAKES_A_VALUE = ("--color", "--config", "-Z", "-C")
_HOSTS = [f"{platform.machine()}-unknown-linux-{libc}" for libc in ("gnu", "musl")]
_RUNNER_VARIABLES = [f"CARGO_TARGET_{host.upper().replace('-', '_')}_RUNNER" for host in _HOSTS]
_LAUNCHER = (
    "import runpy, sys; sys.path.insert(0, sys.argv.pop(1)); "
    f"runpy.run_module({__package__!r}, run_name='__main__')"
)


def runs_tests(command: list[str]) -> bool:
    own = command[: command.index("--")] if "--" in command else command
    words = (
        word
        for before, word in pairwise(own)
        if before not in _TAKES_A_VALUE and not word.startswith(("-", "+"))
    )
    return (
        next(words, "") in ("test", "t")
        and {"--no-run", "--list", "--help", "-h"}.isdisjoint(command)
        and option(own, "--target") in ("", *_HOSTS)
    )


def run(command: list[str]) -> int:
    if not runs_tests(command):
        shim.pass_on(command)
    shim.emit("begin", message=RUNNER)
    _touch_moved_files()
    with tempfile.TemporaryDirectory(dir=shim.directory()) as name:
        folder = Path(name)
        ours = {
            "RUSTC_WRAPPER": _launcher(folder, "rustc"),
            "RUSTDOC": _launcher(folder, "rustdoc"),
            **dict.fromkeys(_RUNNER_VARIABLES, _launcher(folder, "runner")),
        }
        if tools := coverage.prepare():
            # Instrumented code also runs inside build scripts, and would litter the tree.
            ours["LLVM_PROFILE_FILE"] = f"{folder}/%m.unused"
        state = State(name, {key: os.environ.get(key) for key in ours}, _own_runner(), tools)
        status = subprocess.call(command, env={**os.environ, **ours, **state.variable()})
        status = status or (FAILED if state.has_failed() else 0)
    shim.emit("end")
    return status


def _launcher(folder: Path, role: str) -> str:
    words = [sys.executable, "-ISB", "-c", _LAUNCHER, sys.path[0], role]
    (path := folder / f"as-{role}").write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
    path.chmod(0o755)
    return str(path)


def _own_runner() -> list[str]:
    """The program through which the project runs its test binaries, if any."""
    if given := next(filter(None, map(os.environ.get, _RUNNER_VARIABLES)), None):
        return given.split()
    files = [file for up in (Path.cwd(), *Path.cwd().parents) for file in up.glob(".cargo/config*")]
    if not (naming := [file for file in files if b"runner" in file.read_bytes()]):
        return []
    asked = ["cargo", "-Zunstable-options", "config", "get", "--format", "json", "target"]
    targets = json.loads(_output(asked, RUSTC_BOOTSTRAP="1") or "{}").get("target", {})
    for name, keys in sorted(targets.items(), key=lambda target: target[0] not in _HOSTS):
        if (runner := keys.get("runner")) and (name == _HOSTS[0] or _holds(name)):
            program, *rest = runner.split() if isinstance(runner, str) else runner
            return [str(naming[0].parents[1] / program) if "/" in program else program, *rest]
    return []


def _holds(condition: str) -> bool:
    """Only the compiler knows whether `cfg(...)` is true of this machine."""
    if not condition.startswith("cfg("):
        return False
    asked = ["rustc", "-", "--crate-type=lib", "--emit=dep-info=/dev/null"]
    source = f'#[cfg(not({condition[4:-1]}))] compile_error!("");'.encode()
    return not subprocess.run(asked, input=source, capture_output=True, check=False).returncode


def _touch_moved_files() -> None:
    """Cargo goes by mtime, so it would miss a file that was moved or unpacked over a newer one."""
    listing = ["git", "-C", str(shim.ROOT), "ls-files", "-zco", "--exclude-standard"]
    for name in _output(listing).split("\0")[:-1]:
        with suppress(OSError):
            if (times := (shim.ROOT / name).lstat()).st_mtime_ns < times.st_ctime_ns:
                os.utime(shim.ROOT / name, follow_symlinks=False)


def _output(command: list[str], **variables: str) -> str:
    done = subprocess.run(command, capture_output=True, env=os.environ | variables, check=False)
    return os.fsdecode(done.stdout)
