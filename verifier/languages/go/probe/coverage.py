"""Traces the watched files with Go's own coverage, which is compiled into their packages alone."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from verifier.languages import shim
from verifier.languages.go.probe.command import Command
from verifier.languages.go.probe.packages import Package, go_list

_BLOCK = re.compile(r"(?m)^(.+):(\d+)\.\d+,(\d+)\.\d+ \d+ (\d+)$")


def watched_files(command: Command, packages: Sequence[Package]) -> dict[str, dict[str, str]]:
    """For each package, the watched files in its test binary: their paths by a profile's names."""
    targets = [target for package in packages for target in package.targets]
    records, status, _ = go_list([*command.loading_flags, "-deps", "-test", *targets])
    if status:
        report_untraced(shim.options()["trace"])
    files = {
        record["ImportPath"]: {
            f"{record['ImportPath'].partition(' ')[0]}/{name}": path
            for name in (*record.get("GoFiles", ()), *record.get("CgoFiles", ()))
            if (path := shim.in_repository(name, record["Dir"])) and path in shim.options()["trace"]
        }
        for record in records
        if not record.get("Standard")
    }
    # A generator's `//line` makes the profile speak of another file's lines.
    paths = {path for each in files.values() for path in each.values()}
    report_untraced(path for path in paths if b"\n//line " in (shim.ROOT / path).read_bytes())
    needs = {record["ImportPath"]: record.get("Deps", ()) for record in records}
    return {
        package.name: {
            name: path
            for needed in needs.get(f"{package.name}.test", ())
            for name, path in files.get(needed, {}).items()
        }
        for package in packages
    }


def report_untraced(paths: Iterable[str]) -> None:
    for path in paths:
        shim.emit("opaque", path=path)


def cover_flags(files: Collection[str], profile: Path) -> dict[str, str]:
    covered = ",".join(sorted({name.rpartition("/")[0] for name in files}))
    return {"coverpkg": covered, "coverprofile": str(profile)}


def lines_run(profile: str, files: Mapping[str, str]) -> dict[str, dict[int, bool]]:
    """A line that several blocks share has run if any of them has."""
    lines: dict[str, dict[int, bool]] = {path: {} for path in files.values()}
    for name, first, last, count in _BLOCK.findall(profile):
        if name in files:
            own = lines[files[name]]
            for number in range(int(first), int(last) + 1):
                own[number] = own.get(number, False) or count != "0"
    return lines
