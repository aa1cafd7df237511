"""Chooses a runtime's version from what a repository declares."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from verifier.languages.files import Files, table
from verifier.languages.job import Job


class Constraint(NamedTuple):
    source: str
    # Takes a version with all three numbers.
    allows: Callable[[str], bool]


class Choice(NamedTuple):
    # To be tried in order. Empty where the default image's own will do.
    versions: tuple[str, ...]
    # Such as "3.12" or "24".
    series: str
    source: str


@dataclass(frozen=True)
class RuntimeRules:
    name: str
    # The default image's version, or the oldest that it may have. Empty if it has none.
    ours: str
    # Each series that is worth running, the best for a repository that names none first.
    series: tuple[str, ...]
    version_files: tuple[str, ...]
    # Its names in .tool-versions and in mise's settings.
    tool_names: tuple[str, ...]
    constraint: Callable[[Files], Constraint | None]
    # Pins in the language's own manifests: each a source and a version.
    pins: Callable[[Files], Iterator[tuple[str, str]]]
    # Names that stand for a series.
    aliases: Mapping[str, str] = field(default_factory=dict)
    # Whether the newest release serves, where the chosen series cannot be had.
    any_will_do: bool = False

    def number(self, text: str) -> str | None:
        """The version in `v22.1.0`, `3.12.x` or `lts/iron`. None for a preview or another build."""
        text = self.aliases.get(text.lower(), text)
        found = re.fullmatch(r"(?:v|c?python-|[=^~])?(\d{1,3}(?:\.\d{1,3}){0,2})(?:\.[x*])*", text)
        version = ".".join(map(str, _numbers(found[1]))) if found else None
        return version if version and self._is_usable(version) else None

    def series_of(self, version: str) -> str:
        return ".".join(version.split(".")[: self.series[0].count(".") + 1])

    def _is_usable(self, version: str) -> bool:
        oldest = min(map(_numbers, self.series))
        return len(_numbers(version)) >= len(oldest) and _numbers(version) >= oldest


def choose(rules: RuntimeRules, files: Files, jobs: Sequence[Sequence[Job]]) -> Choice:
    """A version file decides, then the first job that names a version, then the manifest's range.

    Each of `jobs` is the rows of one job.
    """
    constraint = rules.constraint(files) or Constraint("the default image", lambda _: True)

    def fits(version: str) -> bool:
        return any(map(constraint.allows, _releases(version)))

    for source, text in _pins(rules, files):
        if (version := rules.number(text)) and fits(version):
            return _choice(rules, version, source, constraint)
    for rows in jobs:
        named = (rules.number(row.versions.get(rules.name, "")) for row in rows)
        if tested := [s for s in map(rules.series_of, filter(None, named)) if fits(s)]:
            best = min(tested, key=lambda s: rules.series.index(s) if s in rules.series else 99)
            return _choice(rules, best, rows[0].source, constraint)
    allowed = next(filter(fits, rules.series), rules.series[0])
    return _choice(rules, allowed, constraint.source, constraint)


def _choice(rules: RuntimeRules, version: str, source: str, constraint: Constraint) -> Choice:
    series = rules.series_of(version)
    if version == series and not constraint.allows(_releases(version)[0]):
        version = next(filter(constraint.allows, _releases(version)), version)
    if version != rules.series_of(rules.ours):
        last = [""] if rules.any_will_do else []
        return Choice(tuple(dict.fromkeys((version, series, *last))), series, source)
    if constraint.allows(rules.ours):
        return Choice((), series, source)
    # The image's own is of the right series but too old, so the series alone would not replace it.
    newer = [release for release in _releases(version) if constraint.allows(release)]
    return Choice((*newer[::-1][:8], series), series, source)


def _releases(version: str) -> list[str]:
    """The releases that a version may stand for, the newest first."""
    ranges = [range(29, -1, -1), range(3, -1, -1)][: 2 - version.count(".")]
    found = [version]
    for numbers in ranges:
        found = [f"{start}.{number}" for start in found for number in numbers]
    return found


def _pins(rules: RuntimeRules, files: Files) -> Iterator[tuple[str, str]]:
    for name in filter(None, map(files.nearest, rules.version_files)):
        for word in re.sub(r"#.*", "", files.text(name)).split():
            yield files.path(name), word
    if listed := files.nearest(".tool-versions"):
        for tool, version in re.findall(r"(?m)^\s*(\S+)[ \t]+(\S+)", files.text(listed)):
            if tool in rules.tool_names:
                yield files.path(listed), version
    for name in filter(None, map(files.nearest, ("mise.toml", ".mise.toml"))):
        for tool, version in table(files.toml(name), "tools").items():
            if tool in rules.tool_names:
                yield files.path(name), str(table(version).get("version", version))
    yield from rules.pins(files)


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))
