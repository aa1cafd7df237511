"""Which Rust a project asks for. conda-forge has the stable releases, and no other channel."""

import re
from collections.abc import Iterator
from datetime import date

from verifier.languages.files import Files, table
from verifier.languages.versions import Constraint, RuntimeRules

_FILES = ("rust-toolchain", "rust-toolchain.toml")
# What `stable` stands for. A later release is installed if the project names it.
_NEWEST = 96
# The first with coverage, with the sparse index, and whose Cargo picks crates that it can compile.
_OLDEST, _SPARSE, _RESOLVES = 60, 70, 85
# A release is made every six weeks, counted from here. Beta is one ahead, and nightly two.
_FIRST_RELEASE = date(2015, 5, 14)
_AHEAD = {"stable": 0, "beta": 1, "nightly": 2}


def pinned_channel(files: Files) -> tuple[str, str]:
    """The file that names a toolchain, and that name. Both are empty if there is none."""
    for name in filter(None, map(files.nearest, _FILES)):
        channel = table(files.toml(name), "toolchain").get("channel", files.text(name).strip())
        return files.path(name), str(channel)
    return "", ""


def _pins(files: Files) -> Iterator[tuple[str, str]]:
    source, channel = pinned_channel(files)
    if version := re.match(r"1\.\d+(\.\d+)?", channel):
        yield source, version[0]
    elif named := re.match(r"(stable|beta|nightly)(?:-(\d{4}-\d\d-\d\d))?", channel):
        try:
            release = (date.fromisoformat(named[2] or "") - _FIRST_RELEASE).days // 42
        except ValueError:
            release = _NEWEST
        swapped = "" if named[1] == "stable" else f", with a stable release in place of {channel}"
        yield source + swapped, f"1.{min(release + _AHEAD[named[1]], _NEWEST)}"


def _constraint(files: Files) -> Constraint:
    """Unless a file pins it, an old release is in CI to check the minimum, and will not do."""
    floor = _SPARSE if files.nearest("Cargo.lock") else _RESOLVES
    least = [((1, 0 if pinned_channel(files)[0] else floor, 0), "the newest stable release known")]
    for name in ("../" * up + "Cargo.toml" for up in range(files.depth + 1)):
        for keys in (["package"], ["workspace", "package"]):
            declared = str(table(files.toml(name), *keys).get("rust-version"))
            if found := re.fullmatch(r"1\.(\d{1,3})(?:\.(\d))?", declared):
                least.append(((1, int(found[1]), int(found[2] or 0)), files.path(name)))
    minimum, _ = max(least)
    source = max(least)[1] if minimum > (1, _NEWEST, 0) else least[0][1]
    return Constraint(source, lambda version: tuple(map(int, version.split("."))) >= minimum)


RUNTIME = RuntimeRules(
    name="rust",
    ours="",
    series=tuple(
        f"1.{n}" for n in (*range(_NEWEST, _OLDEST - 1, -1), *range(_NEWEST + 1, _NEWEST + 30))
    ),
    version_files=_FILES,
    tool_names=("rust",),
    constraint=_constraint,
    pins=_pins,
    aliases=dict.fromkeys(("stable", "latest"), f"1.{_NEWEST}"),
)
