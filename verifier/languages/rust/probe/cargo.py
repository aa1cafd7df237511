"""Runs the project's own `cargo test`, with us as its compiler wrapper, runner and rustdoc.

The command is not rewritten, so Cargo picks the same packages, features and variables as ever.
"""

import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from collections import deque
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from verifier.languages import shim
from verifier.languages.rust.probe import coverage, sources
from verifier.languages.rust.probe.output import lines_of
from verifier.languages.rust.probe.state import State, option

RUNNER = "cargo test"
FAILED = 101

_TAKES_A_VALUE = ("--color", "--config", "-Z", "-C")
_HOSTS = [f"{platform.machine()}-unknown-linux-{libc}" for libc in ("gnu", "musl")]
_RUNNER_VARIABLES = [f"CARGO_TARGET_{host.upper().replace('-', '_')}_RUNNER" for host in _HOSTS]
_NOT_BUILT = re.compile(r"(?:could not compile|custom build command for) `([\w-]+)")
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_CHATTER = re.compile(
    r"\s*($|cargo:|Compiling |warning: build failed|note: |To improve backtraces)"
)
# Not a shell script: a shell drops variables such as CARGO_BIN_EXE_my-tool, for their dashes.
_LAUNCHER = """\
#!{python} -ISB
import runpy, sys
sys.path.insert(0, {modules!r})
sys.argv.insert(1, {role!r})
runpy.run_module({package!r}, run_name="__main__")
"""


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
        status = _run_what_builds(command, {**os.environ, **ours, **state.variable()}, state)
        status = status or (FAILED if state.has_failed() else 0)
    shim.emit("end")
    return status


def first_error(said: list[str]) -> str:
    """Cargo's own complaint with its causes, less the hashes that differ from tree to tree."""
    lines = [_COLOURS.sub("", line) for line in said]
    at = next((n for n, line in enumerate(lines) if line.startswith("error")), 0)
    kept = (line for line in lines[at : at + 200] if not _CHATTER.match(line))
    return re.sub(r"-[0-9a-f]{16}\b| \(\d+\)(?= panicked)", "", "\n".join(kept))


def _run_what_builds(command: list[str], env: dict[str, str], state: State) -> int:
    """A package that does not build stops Cargo, so the rest of a workspace is run without it."""
    excluded: set[str] = set()
    end = command.index("--") if "--" in command else len(command)
    while True:
        narrowed = [*command[:end], *(f"--exclude={n}" for n in sorted(excluded)), *command[end:]]
        with subprocess.Popen(narrowed, stderr=subprocess.PIPE, env=env) as process:
            assert process.stderr
            said = deque(lines_of(process, process.stderr, sys.stderr.buffer), maxlen=5000)
        if not process.returncode:
            return 0
        if not state.has_failed():
            # As for a manifest, a build script or a dependency. No compiler of ours saw it.
            manifest = shim.in_repository(sources.start_of("Cargo.toml") / "Cargo.toml")
            shim.emit_build_error(manifest or "Cargo.toml", 0, 0, first_error(list(said)))
            state.fail()
        if {"--workspace", "--all"}.isdisjoint(command[:end]):
            return process.returncode
        broken = {name for line in said for name in _NOT_BUILT.findall(line)}
        needing = {user for name in broken for user in _members("--invert", name)}
        if needing <= excluded or needing | excluded >= _members("--depth=0"):
            return process.returncode
        excluded |= needing


def _members(*options: str) -> set[str]:
    listed = _output(["cargo", "tree", "--workspace", "--prefix=none", *options])
    return set(re.findall(rf"(?m)^(\S+) .*\({shim.ROOT}", listed))


def _launcher(folder: Path, role: str) -> str:
    path, where = folder / f"as-{role}", {"modules": sys.path[0], "package": __package__}
    path.write_text(_LAUNCHER.format(python=sys.executable, role=role, **where))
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
