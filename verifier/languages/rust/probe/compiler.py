"""Wraps rustc: reports its errors, adds coverage, and leaves out the tests that nobody wants.

Cargo runs nothing unless every target builds. So a test target that is unwanted, or that does not
compile, is replaced by a placeholder, which our runner skips.
"""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from verifier.languages import shim
from verifier.languages.rust.probe import coverage, sources
from verifier.languages.rust.probe.state import inherited, option, options

PLACEHOLDER = b"#!/bin/sh\necho 'This target was not compiled.' >&2\nexit 1\n"


def run(command: list[str]) -> int:
    state = inherited()
    wrapped = [*filter(None, [state.replaced["RUSTC_WRAPPER"]]), *command]
    source = next((word for word in command if word.endswith(".rs")), "")
    # Build scripts also call the wrapper, to try out the compiler.
    from_cargo = "--error-format=json" in command and "CARGO_CRATE_NAME" in os.environ
    if not (from_cargo and source and (root := shim.in_repository(source))):
        shim.pass_on(wrapped)
    suffix = option(options(command, "-C"), "extra-filename")
    output = Path(option(command, "--out-dir"), option(command, "--crate-name") + suffix)
    kinds = options(command, "--crate-type")
    is_test = "--test" in command or "test" in options(command, "--cfg")
    is_example = output.parent.name == "examples" and kinds == ["bin"]
    if (is_test or is_example) and not _is_wanted(root, is_test=is_test):
        return _leave_placeholder(output)

    runs_in_build = "proc-macro" in kinds or output.name.startswith("build_script_")
    traced = bool(state.coverage_tools) and not runs_in_build
    status, errors = _compile([*wrapped, *(["-Cinstrument-coverage"] if traced else [])], root)
    if not status:
        shim.emit_compiled(files := sources.compiled_into(output.with_suffix(".d")))
        if state.coverage_tools:
            is_program = kinds == ["bin"] and not is_test
            coverage.note_crate(state, files, output if is_program else None, traced=traced)
        return 0
    for error in errors:
        shim.emit_build_error(*error)
    if errors:
        state.fail()
    return _leave_placeholder(output) if errors and (is_test or is_example) else status


def errors_in(
    diagnostic: Mapping[str, Any], root: str, resolve: Callable[[str], str | None]
) -> Iterator[tuple[str, int, int, str]]:
    """An error in a macro is placed where the macro is used."""
    message, spans = diagnostic.get("message", ""), diagnostic.get("spans", [])
    if not diagnostic.get("level", "").startswith("error") or message.startswith("aborting due"):
        return
    primary = [span for span in spans if span["is_primary"]]
    code = (diagnostic.get("code") or {}).get("code")
    label = next((f"\n{span['label']}" for span in primary if span.get("label")), "")
    message = re.sub(r"(?<=\.rs)(:\d+)+", "", f"error{f'[{code}]' * bool(code)}: {message}{label}")
    if not primary:
        yield root, 0, 0, message
    for span in primary:
        place = (root, 0, 0)
        while span:
            if path := resolve(span["file_name"]):
                place = (path, span["line_start"], span["column_start"])
            span = (span.get("expansion") or {}).get("span")  # noqa: PLW2901
        yield *place, message


def _compile(command: list[str], root: str) -> tuple[int, list[tuple[str, int, int, str]]]:
    errors: list[tuple[str, int, int, str]] = []
    # Cargo's job server is a pair of inherited descriptors.
    with subprocess.Popen(command, stderr=subprocess.PIPE, close_fds=False) as process:
        for line in process.stderr or ():
            sys.stderr.buffer.write(line)
            sys.stderr.flush()
            if line.startswith(b"{") and b'"level":"error' in line:
                errors += errors_in(json.loads(line), root, _tracked)
    return process.returncode, errors


def _tracked(name: str) -> str | None:
    return shim.in_repository(name) if Path(name).is_file() else None


def _is_wanted(root: str, *, is_test: bool) -> bool:
    if (files := sources.wanted_files()) is None:
        return True
    if any(sources.may_hold(root, file) for file in files if file.endswith(".rs")):
        return True
    # A test may run an example as a program.
    name = Path(root).stem
    return not is_test and any(f'{name}"' in sources.read(file) for file in files)


def _leave_placeholder(output: Path) -> int:
    output.unlink(missing_ok=True)
    output.write_bytes(PLACEHOLDER)
    output.chmod(0o755)
    # It depends on a file that is never there, so a later run cannot take it for fresh.
    output.with_suffix(".d").write_text(f"{output}: {output}.missing\n")
    return 0
