"""Traces changed lines with `-C instrument-coverage`, and the LLVM tools that come with rustc."""

import os
import subprocess
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from verifier.languages import shim
from verifier.languages.rust.probe.state import State


def prepare() -> str:
    """The tools' folder, if lines are to be traced and can be. Another LLVM's would not do."""
    if not shim.options()["trace"]:
        return ""
    asked = subprocess.run(["rustc", "--print=target-libdir"], capture_output=True, check=False)
    libraries = Path(os.fsdecode(asked.stdout.strip()))
    tools = libraries.with_name("bin") if libraries.name else libraries
    usable = (tools / "llvm-cov").is_file() and any(libraries.glob("libprofiler_builtins*"))
    shim.emit_untraceable((".rs",) if usable else ())
    return str(tools) if usable else ""


def note_crate(state: State, files: Collection[str], program: Path | None, *, traced: bool) -> None:
    """A build script or a procedural macro runs inside the build, where no test can be credited."""
    if not traced:
        for path in shim.options()["trace"].keys() & files:
            shim.emit("opaque", path=path)
        return
    shim.emit_coverage([], {path: {} for path in files})
    if program:  # which a test may start
        Path(state.folder, f"{program.name}.program").symlink_to(program)


@contextmanager
def tracing(state: State, tests: Collection[str], built: Path) -> Iterator[dict[str, str]]:
    """Gives the variables for a run, and then credits `tests` with what it ran.

    `built` is the tests' binary, or a folder of them.
    """
    if not state.coverage_tools:
        yield state.own_env()
        return
    with tempfile.TemporaryDirectory(dir=state.folder) as folder:
        yield {**state.own_env(), "LLVM_PROFILE_FILE": f"{folder}/%4m.profraw"}
        if tests and (profiles := list(map(str, Path(folder).glob("*.profraw")))):
            binaries = [*built.glob("*/rust_out")] if built.is_dir() else [built]
            binaries += Path(state.folder).glob("*.program")
            _emit(state, tests, profiles, binaries, f"{folder}/merged")


def read_lcov(text: str) -> Iterator[tuple[str, int, bool]]:
    file = ""
    for line in text.splitlines():
        if line.startswith("SF:"):
            file = line[3:]
        elif line.startswith("DA:"):
            number, count, *_ = line[3:].split(",")
            yield file, int(number), count != "0"


def _emit(
    state: State, tests: Collection[str], profiles: list[str], binaries: list[Path], merged: str
) -> None:
    tools = state.coverage_tools
    merge = [f"{tools}/llvm-profdata", "merge", "-sparse", "-failure-mode=all", "-o", merged]
    export = [f"{tools}/llvm-cov", "export", "-format=lcov", "-skip-functions"]
    export += [f"-instr-profile={merged}", *map(str, binaries[:1])]
    export += [f"-object={binary}" for binary in binaries[1:]]
    subprocess.run([*merge, *profiles], capture_output=True, check=False)
    done = subprocess.run(export, capture_output=True, check=False)
    if done.returncode:
        shim.emit_untraceable(())
        return
    lines: dict[str, dict[int, bool]] = {}
    paths: dict[str, str] = {}
    for file, number, ran in read_lcov(os.fsdecode(done.stdout)):
        if file not in paths:
            paths[file] = shim.in_repository(file) or ""
        known = lines.setdefault(paths[file], {})
        known[number] = ran or known.get(number, False)
    shim.emit_coverage(tests if shim.options()["per_test"] else ["*"], lines)
