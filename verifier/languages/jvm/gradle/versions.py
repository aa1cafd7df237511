"""Which Gradle a build asks for, and which JDKs."""

import re
from collections.abc import Iterator

from verifier.languages.files import Files
from verifier.languages.jvm.gradle.layout import is_used, scripts

_WRAPPER = "gradle/wrapper/gradle-wrapper.properties"
_DAEMON = "gradle/gradle-daemon-jvm.properties"
_ON_CONDA_FORGE = (
    (5, 3), (5, 5), (5, 6), (6, 1), (6, 2), (6, 6), (6, 8), (7, 0), (7, 4), (8, 9), (8, 10),
    (8, 11), (9, 0), (9, 2), (9, 3),
)  # fmt: skip
# The first Gradle that runs on each JDK.
_RUNS_ON = {
    8: (0, 0), 11: (5, 0), 17: (7, 3), 20: (8, 3), 21: (8, 5), 22: (8, 8), 23: (8, 10),
    24: (8, 14), 25: (9, 1), 26: (9, 4),
}  # fmt: skip
_TOOLCHAIN = re.compile(r"(?:JavaLanguageVersion\.of|jvmToolchain)\s*\(([^\n;}]{1,100})")
_LEVEL = re.compile(r"\b(?:(?:source|target)Compatibility|options\.release)\b([^\n;}]{1,100})")
_NUMBER = r"""(?:VERSION_|(?<![\w.]))(?:1[._])?(\d{1,2})(?![\d.])"""


def gradle_versions(files: Files, java: int) -> tuple[str, ...]:
    """For conda-forge: the wrapper's series, or the nearest of the same major version."""
    if not (wanted := _wrapper(files)):
        return ("8",) if java <= 23 else ("9",)
    return tuple(dict.fromkeys(f"{major}.{minor}" for major, minor in (wanted, _nearest(wanted))))


def java_ranges(files: Files) -> Iterator[tuple[str, str]]:
    """The JDKs that the wrapper's Gradle and its stand-in run on, as Maven writes a range."""
    if is_used(files) and (wanted := _wrapper(files)):
        least = 17 if wanted >= (9, 0) else 8
        levels = (int(level) for _, level in java_levels(files))
        most = max([_newest_java(min(wanted, _nearest(wanted))), *levels])
        yield files.path(files.nearest(_WRAPPER) or ""), f"[{least},{most}]"


def java_levels(files: Files) -> Iterator[tuple[str, str]]:
    """Each version of the language that is compiled, with the file that says so.

    Gradle compiles faster in its own JVM, so a toolchain counts if Gradle can run on it.
    """
    if is_used(files):
        declared = [*_toolchains(files)] or _declared(files, _LEVEL)
        newest = _newest_java(_wrapper(files) or _ON_CONDA_FORGE[-1])
        yield from ((path, str(number)) for path, number in declared if number <= newest)


def toolchains(files: Files) -> set[int]:
    """The JDKs for which the build will take no other."""
    return {number for _, number in _toolchains(files)}


def _toolchains(files: Files) -> Iterator[tuple[str, int]]:
    yield from _declared(files, _TOOLCHAIN)
    for number in re.findall(r"(?m)^toolchainVersion\s*=\s*(\d{1,2})\b", files.text(_DAEMON)):
        yield files.path(_DAEMON), int(number)


def _declared(files: Files, setting: re.Pattern[str]) -> Iterator[tuple[str, int]]:
    """A value may be a number, or the name of one in a script, the properties or the catalog."""
    found = scripts(files)
    named = [files.text("gradle.properties"), files.text("gradle/libs.versions.toml")]
    for path, text in found.items():
        for value in dict.fromkeys(setting.findall(text)[:20]):
            words = re.sub(r"\b(get|set|to[A-Z]\w+|as|Integer|libs|versions)\b", "", value)
            names = re.findall(r"[A-Za-z_]\w*", words)
            endings = ("[-._]?".join(names[start:]) for start in range(len(names)))
            definitions = (
                re.search(rf"""(?<![\w-]){name}\s*=\s*["']?(?:JavaVersion\.)?{_NUMBER}""", each)
                for name in endings
                for each in (text, *named, *list(found.values())[:20])
            )
            if number := re.search(_NUMBER, value) or next(filter(None, definitions), None):
                yield path, int(number[1])


def _nearest(wanted: tuple[int, int]) -> tuple[int, int]:
    alike = [each for each in _ON_CONDA_FORGE if each[0] == wanted[0]] or _ON_CONDA_FORGE
    return next((each for each in alike if each >= wanted), alike[-1])


def _newest_java(gradle: tuple[int, int]) -> int:
    return max(java for java, first in _RUNS_ON.items() if first <= gradle)


def _wrapper(files: Files) -> tuple[int, int] | None:
    text = files.text(files.nearest(_WRAPPER) or _WRAPPER)
    found = re.search(r"(?m)^\s*distributionUrl\b.*gradle-(\d{1,3})\.(\d{1,3})", text)
    return (int(found[1]), int(found[2])) if found else None
