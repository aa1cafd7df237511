"""Which Go a project asks for."""

import re
from collections.abc import Iterator

from verifier.languages.files import Files
from verifier.languages.go.modules import manifests_of, values
from verifier.languages.versions import Constraint, RuntimeRules


def _numbers(version: str) -> tuple[int, ...]:
    """A preview such as 1.24rc1 counts as its series."""
    found = re.match(r"\d{1,3}(\.\d{1,3}){0,2}", version)
    return tuple(map(int, found[0].split("."))) if found else ()


def _constraint(files: Files) -> Constraint | None:
    """The `go` line is a minimum."""
    lines = [(_numbers(v), n) for n in manifests_of(files) for v in values(files.text(n), "go")]
    if not lines:
        return None
    least, name = max(lines)
    return Constraint(files.path(name), lambda version: _numbers(version) >= least)


def _pins(files: Files) -> Iterator[tuple[str, str]]:
    for name in manifests_of(files)[:1]:
        for toolchain in values(files.text(name), "toolchain"):
            yield files.path(name), toolchain.removeprefix("go")


RUNTIME = RuntimeRules(
    name="go",
    ours="",
    # The oldest that fits is the nearest to what was declared, and its vet the least strict.
    series=("1.22", "1.23", "1.24", "1.25", "1.26", "1.27", "1.21", "1.20"),
    version_files=(".go-version",),
    tool_names=("go", "golang"),
    constraint=_constraint,
    pins=_pins,
    aliases={"stable": "1.27", "latest": "1.27", "1.x": "1.27", "oldstable": "1.26"},
    any_will_do=True,
)
