"""What the probes that stand in for a build tool share. It runs in the project's container.

Such a probe stays outside the tests' processes. It may import only this, its own folder and the
standard library of Python 3.10.
"""

import json
import os
import re
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

ROOT = Path("/workspace")


@cache
def options() -> dict[str, Any]:
    loaded: dict[str, Any] = json.loads((directory() / "options.json").read_bytes())
    return loaded


def directory() -> Path:
    return Path(os.environ["PROOFPATCH_PROBE"])


def pass_on(command: list[str]) -> NoReturn:
    """For a command that runs no tests."""
    os.execvp(command[0], command)


def emit(event: str, **facts: object) -> None:
    if len(message := str(facts.get("message", ""))) > 2000:
        facts["message"] = f"{message[:1400]}\n...\n{message[-600:]}"
    with (directory() / "events").open("a", encoding="utf-8") as stream:
        stream.write(json.dumps({"event": event, **facts}) + "\n")


def emit_build_error(file: str, line: int, column: int, message: str) -> None:
    emit("unbuilt", file=file, line=line, column=column, message=message)


def emit_compiled(paths: Iterable[str | None]) -> None:
    for path in set(options()["changed"]).intersection(paths):
        emit("compiled", path=path)


def emit_coverage(tests: Collection[str], lines: Mapping[str, Mapping[int, bool]]) -> None:
    """Report what some tests ran. `lines` says of each line that holds code whether it did.

    It must have a key for each watched file that was compiled into them, even one without code.
    """
    for path, watched in options()["trace"].items():
        if path not in lines:
            continue
        emit("line", id="", path=path, line=0)
        for line in lines[path].keys() & watched:
            emit("runnable", path=path, line=line)
            for test in tests if lines[path][line] else ():
                emit("line", id=test, path=path, line=line, nested=True)


def emit_untraceable(suffixes: tuple[str, ...]) -> None:
    """Coverage cannot show that a data file was read, or code of another language run."""
    for path in options()["trace"]:
        if not path.endswith(suffixes):
            emit("opaque", path=path)


def in_repository(path: str | Path, start: str | Path = ".") -> str | None:
    """The path from the repository's root, or None if it is elsewhere."""
    real = Path(os.path.realpath(Path(start, path)))
    return real.relative_to(ROOT).as_posix() if real.is_relative_to(ROOT) else None


def is_narrowed() -> bool:
    return any(options()[key] is not None for key in ("files", "functions", "named"))


def wants_file(file: str) -> bool:
    return options()["files"] is None or file in options()["files"]


def wants(function: str) -> bool:
    """Whether to run a test function, given as `file::name`."""
    file, _, name = function.partition("::")
    functions, named = options()["functions"], options()["named"]
    if not wants_file(file) or (functions is not None and function not in functions):
        return False
    # The agent may name one case of a function, whose cases are not known until it runs.
    return named is None or any(
        (each["files"] is None or file in each["files"])
        and (re.search(each["pattern"], name) or _names_a_case(each["title"], name))
        for each in named
    )


def _names_a_case(title: str, name: str) -> bool:
    return bool(re.search(rf"(^|::|[.#]){re.escape(name.rpartition('::')[2])}( > |[/\[(])", title))
