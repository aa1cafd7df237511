"""What one `cargo test` hands down to the processes in which Cargo calls us back."""

import json
import os
from pathlib import Path
from typing import NamedTuple

_VARIABLE = "PROOFPATCH_CARGO"


class State(NamedTuple):
    folder: str
    # The project's own value of each variable that we replaced.
    replaced: dict[str, str | None]
    runner: list[str]
    # The folder of llvm-cov. Empty unless lines are being traced.
    coverage_tools: str

    def variable(self) -> dict[str, str]:
        return {_VARIABLE: json.dumps(self)}

    def own_env(self) -> dict[str, str]:
        """A test may run Cargo itself, and must then get the real thing."""
        merged = {**os.environ, **self.replaced, _VARIABLE: None}
        return {name: value for name, value in merged.items() if value is not None}

    def fail(self) -> None:
        """Fail the command at its end. Told of it now, Cargo would skip the other targets."""
        Path(self.folder, "failed").touch()

    def has_failed(self) -> bool:
        return Path(self.folder, "failed").exists()


def inherited() -> State:
    return State(*json.loads(os.environ[_VARIABLE]))


def options(words: list[str], name: str) -> list[str]:
    """The values of an option, whether written `--name value` or `--name=value`."""
    return [
        following if word == name else word.partition("=")[2]
        for word, following in zip(words, [*words[1:], ""], strict=False)
        if word.partition("=")[0] == name
    ]


def option(words: list[str], name: str) -> str:
    return next(iter(options(words, name)), "")


def without(words: list[str], *names: str) -> list[str]:
    """Leaves out these options and their values."""
    return [
        word
        for before, word in zip(["", *words], words, strict=False)
        if before not in names and word.partition("=")[0] not in names
    ]
