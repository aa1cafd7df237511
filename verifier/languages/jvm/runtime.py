"""Which JDK a project asks for."""

import re
from collections.abc import Iterator

from verifier.languages.files import Files
from verifier.languages.jvm.gradle import versions as gradle
from verifier.languages.jvm.maven import toolchain as maven
from verifier.languages.versions import Constraint, RuntimeRules

_LONG_TERM = (8, 11, 17, 21, 25)
# The last JDK that still compiles each old version of the language.
_LAST_COMPILER = {5: 8, 6: 11, 7: 19}


class _Rules(RuntimeRules):
    def number(self, text: str) -> str | None:
        """The version in `1.8`, `temurin-21.0.2+13` or `17.0.9-tem`, or the next that exists."""
        text = re.sub(r"(?<=[a-z])64\b", "", text)  # jenv names the architecture too
        found = re.search(r"(?<![\d.])(?:1\.)?(\d{1,2})(?!\d)(\.0\.\d{1,3})?", text)
        if not found or re.search(r"\$|\bea\b", text):
            return None
        major = int(found[1])
        if found[1] in self.series or major > _LONG_TERM[-1]:
            return f"{major}{found[2] or ''}" if major > 8 and found[2] != ".0.0" else str(major)
        return str(next(each for each in _LONG_TERM if each >= major))


def _levels(files: Files) -> Iterator[tuple[str, str]]:
    """The versions of the language that the build compiles, each with the file that says so."""
    yield from maven.java_levels(files)
    yield from gradle.java_levels(files)


def _constraint(files: Files) -> Constraint | None:
    levels = {major: source for source, text in _levels(files) if (major := _major(text))}
    least = max(levels, default=0)
    most = min((_LAST_COMPILER.get(level, 99) for level in levels), default=99)
    source = levels.get(least)
    for name, text in (*maven.java_ranges(files), *gradle.java_ranges(files)):
        if found := re.fullmatch(r"[\[(]?([\d._]*)(?:, ?([\d._]*)([\])]))?", text):
            least, source = max(least, _major(found[1])), source or name
            if above := _major(found[2] or ""):
                most = min(most, above - (found[3] == ")" and found[2].endswith(str(above))))
    # Where the two ends contradict each other, some profile settles it on a newer JDK.
    allowed = range(least, most + 1) or range(least, 100)
    return Constraint(source, lambda version: _major(version) in allowed) if source else None


def _major(text: str) -> int:
    found = re.match(r"(?:1\.)?(\d{1,2})(?!\d)", text)
    return int(found[1]) if found else 0


def _pins(files: Files) -> Iterator[tuple[str, str]]:
    if name := files.nearest(".sdkmanrc"):
        for version in re.findall(r"(?m)^\s*java\s*=\s*(\S+)", files.text(name)):
            yield files.path(name), version
    # Pins outrank workflows, and this file is often left behind when a project moves to those.
    root = files.at(".")
    if not any(name.startswith(".github/workflows/") for name in root.names):
        tested = re.findall(r"(?m)^[^#\n]*\b(?:open|oracle)jdk(\d+)", root.text(".travis.yml"))
        for series in sorted(map(int, set(tested)), reverse=True):
            if series in _LONG_TERM:
                yield ".travis.yml", str(series)


RUNTIME = _Rules(
    name="java",
    ours="",
    # 17 runs today's plugins, and the most of yesterday's.
    series=("17", "21", "11", "25", "8", "24", "23", "22", "20"),
    version_files=(".java-version",),
    tool_names=("java",),
    constraint=_constraint,
    pins=_pins,
)
