"""Traces the watched lines with JaCoCo, under either build tool.

Set-up puts each of `ARTIFACTS` in `JARS`. A probe gives `agent_option()` to the tests' JVMs alone,
and calls `report()` when they have ended. A JVM cannot hold two JaCoCo agents, so the probe turns
off the project's own whenever there is such an option.
"""

import os
import re
import shutil
import subprocess
import xml.etree.ElementTree as ET
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from verifier.languages import shim

VERSION = "0.8.14"
JARS = Path("/opt/proofpatch/jacoco")
# By the name that each has in `JARS`: its group, artifact, version and classifier.
ARTIFACTS = {
    "agent.jar": ("org.jacoco", "org.jacoco.agent", VERSION, "runtime"),
    "cli.jar": ("org.jacoco", "org.jacoco.cli", VERSION, "nodeps"),
}

_SUFFIXES = (".java", ".kt")
_PACKAGE = re.compile(r"(?m)^\ufeff?[ \t]*package\s+([\w.`]+)")
_TYPE = re.compile(r"\b(?:class|interface|enum|record|object)\s+(?=(\w+))|JvmName\(\"(\w+)\"\)")


class Source(NamedTuple):
    path: str
    # With slashes, as class files have it.
    package: str
    # The classes that it may compile to, without those nested in them.
    classes: frozenset[str]
    # Kotlin copies such a function's code into its callers, and it runs there.
    has_inline_code: bool

    @property
    def key(self) -> tuple[str, str]:
        """How JaCoCo's report names it."""
        return self.package, Path(self.path).name


def read_source(path: str, text: str) -> Source:
    declared, stem = _PACKAGE.search(text), re.sub(r"\W", "_", Path(path).stem)
    package = declared[1].replace("`", "").replace(".", "/") if declared else ""
    found = {"".join(groups) for groups in _TYPE.findall(text)}
    found |= {stem, f"{stem[:1].upper()}{stem[1:]}Kt"}
    classes = frozenset(f"{package}/{name}".lstrip("/") for name in found)
    is_inline = path.endswith(".kt") and bool(re.search(r"\binline\b", text))
    return Source(path, package, classes, is_inline)


def agent_option() -> str | None:
    """The JVM option that records what runs. None if nothing is to be traced, or can be."""
    if not (_watched() and all((JARS / name).is_file() for name in ARTIFACTS)):
        return None
    sources = list(_watched())
    if any(source.has_inline_code for source in sources):
        sources += [_read(path) for path in _files(shim.ROOT, ".kt")]
    # No other class is touched, which saves time and disturbs no test that reflects on one.
    classes = {name.replace("/", ".") for source in sources for name in source.classes}
    includes = ":".join(f"{name}*" for name in sorted(classes))
    if len(includes) > 50_000:  # too long for one argument
        includes = ":".join(sorted({f"{s.package.replace('/', '.')}*" for s in sources}))
    output = _output()
    return (
        f"-javaagent:{JARS}/agent.jar=destfile={output}/ran.exec,"
        f"classdumpdir={output}/loaded,includes={includes}"
    )


def report() -> None:
    """Emit what the tests ran since the last report, or that it cannot be known."""
    if not shim.options()["trace"]:
        return
    shim.emit_untraceable(_SUFFIXES)
    lines, opaque = _measure() or ({}, {source.path for source in _watched()})
    shutil.rmtree(_output(), ignore_errors=True)
    shim.emit_coverage(["*"], lines)
    for path in sorted(opaque):
        shim.emit("opaque", path=path)


def read_report(
    xml: bytes, sources: Collection[Source]
) -> tuple[dict[str, dict[int, bool]], set[str]]:
    """Whether each line ran, by path, and the files of which the report cannot say."""
    lines: dict[str, dict[int, bool]] = {}
    opaque: set[str] = set()
    for package in ET.fromstring(xml).iter("package"):
        name = package.get("name", "")
        for file in package.iter("sourcefile"):
            paths = [s.path for s in sources if s.key == (name, file.get("name"))]
            ran = {int(n.attrib["nr"]): n.get("ci") != "0" for n in file.iter("line")}
            has_code = file.find("counter") is not None
            if len(paths) > 1 or (has_code and not ran):
                opaque.update(paths)
            elif paths:
                lines[paths[0]] = ran
        # Compiled without debugging information.
        nameless = {c.get("name") for c in package.iter("class") if not c.get("sourcefilename")}
        opaque.update(source.path for source in sources if source.classes & nameless)
    return lines, opaque


def _measure() -> tuple[Mapping[str, Mapping[int, bool]], set[str]] | None:
    output = _output()
    if not (_watched() and (output / "ran.exec").is_file()):
        return None
    (output / "classes").mkdir()
    for number, file in enumerate(_class_files(output / "loaded").values()):
        shutil.copyfile(file, output / "classes" / f"{number}.class")
    java = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-jar", f"{JARS}/cli.jar"]
    command = [*java, "report", "ran.exec", "--classfiles", "classes", "--xml", "report.xml"]
    if subprocess.run(command, cwd=output, capture_output=True, check=False).returncode:
        return None
    return read_report((output / "report.xml").read_bytes(), _watched())


def _class_files(loaded: Path) -> dict[str, Path]:
    """One file for each class: as the tests loaded it, or else as the build left it."""
    wanted = {name for source in _watched() for name in source.classes}
    found: dict[str, Path] = {}
    for file in _files(shim.ROOT, ".class"):
        outer = f"{file.parent}/{file.stem.partition('$')[0]}"
        if name := max((n for n in wanted if outer.endswith(f"/{n}")), key=len, default=None):
            found.setdefault(str(Path(name).with_name(file.stem)), file)
    for file in _files(loaded, ".class"):
        found[str(file.relative_to(loaded)).partition(".")[0]] = file
    return found


def _files(top: Path, suffix: str) -> Iterator[Path]:
    for folder, folders, names in os.walk(top):
        folders[:] = sorted(name for name in folders if name not in (".git", "node_modules"))
        paths = (Path(folder, name) for name in names if name.endswith(suffix))
        yield from filter(Path.is_file, paths)


@cache
def _watched() -> list[Source]:
    paths = (shim.ROOT / path for path in shim.options()["trace"] if path.endswith(_SUFFIXES))
    return [_read(path) for path in paths if path.is_file()]


def _read(file: Path) -> Source:
    return read_source(file.relative_to(shim.ROOT).as_posix(), file.read_text("utf-8", "replace"))


def _output() -> Path:
    return shim.directory() / "jacoco"
