"""Detects how a Maven project is set up and checked."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from sandbox.recipe import Runtime
from verifier.evidence.document import CheckName
from verifier.languages.files import Files
from verifier.languages.jvm.calls import arguments_of
from verifier.languages.jvm.maven.pom import NAME, Pom, reactor
from verifier.languages.jvm.probe import coverage
from verifier.languages.jvm.runners import MAVEN
from verifier.languages.toolchain import Context, Member, Toolchain

TOOLS = re.compile(r"\bmvnw?\b")

_HERE = Path(__file__).parent
_WRAPPER = ".mvn/wrapper/maven-wrapper.properties"
# The extension leaves these plugins out. See Extension.java.
_LEAN = "-Dproofpatch.skip=linters,extras"
_LINTERS = re.compile(r"checkstyle|pmd|spotless|format|fmt-|license|apache-rat|animal-sniffer")
# With one of these, a module may need more of its sibling than a folder of classes.
_NEEDS_JARS = re.compile(r"maven-shade-plugin|<packaging>maven-plugin<|<goal>unpack|attachClasses")
# A module-info.java finds such a sibling by a name that only its jar has.
_NAMES_JARS = re.compile(r"moditect|Automatic-Module-Name")
_JAVA_LEVELS = (
    *(f"properties/maven.compiler.{name}" for name in ("release", "source", "target")),
    *(f"properties/maven.compiler.test{name}" for name in ("Release", "Source")),
    "properties/java.version",
    *(
        f"build//plugin[artifactId='maven-compiler-plugin']//{name}"
        for name in ("release", "source", "testRelease", "testSource")
    ),
)


def is_used(files: Files) -> bool:
    return NAME in files


def java_levels(files: Files) -> Iterator[tuple[str, str]]:
    """Each version of the language that is compiled, with the file that says so."""
    for pom in reactor(files):
        for path in _JAVA_LEVELS:
            yield from ((files.path(pom.name), value) for value in pom.values(path))


def java_ranges(files: Files) -> Iterator[tuple[str, str]]:
    """The JDKs that the enforcer allows, such as `[17,22)`. A bare version is the least."""
    for pom in reactor(files)[:1]:
        for value in pom.values("build//requireJavaVersion/version"):
            yield files.path(pom.name), value


def members(files: Files) -> list[Member]:
    """No module runs alone: only the reactor gives it its siblings' code from the same tree."""
    folders = [files.path(posixpath.dirname(pom.name)) for pom in reactor(files)]
    folders = list(dict.fromkeys(folders))[::-1]
    found = [Member(folder, folder, frozenset(), runs_alone=False) for folder in folders]
    return found if len(found) > 1 else []


def detect(files: Files, context: Context) -> Toolchain:
    poms, configured = reactor(files), context.policy.checks.commands
    checks: dict[CheckName, str] = {
        "test": f"mvn -B {_LEAN} {'package' if _needs_jars(files, poms) else 'test'}",
        "build": f"mvn -B {_LEAN} -DskipTests package",
    }
    if _has_linter(poms):
        checks["lint"] = "mvn -B -Dproofpatch.skip=extras -DskipTests verify"
    test = configured.get("test", checks["test"])
    others = [command for name, command in {**checks, **configured}.items() if name != "test"]
    # What a script or a makefile asks of Maven cannot be known, so the usual is fetched.
    needed, wanted = arguments_of("mvnw?", [test]), [*arguments_of("mvnw?", others), "test clean"]
    fetch = shlex.join(["maven-setup", "fetch", *needed, "--optional", *wanted])
    return Toolchain(
        programs=(Runtime("maven", _versions(files)),),
        scripts={"maven-setup": _setup_script()},
        bootstrap=("maven-setup configure",),
        install=(fetch,) if poms or needed else (),
        install_runner=(fetch,) if poms else (),
        run_env={"MAVEN_OFFLINE": "true"},
        checks=checks if poms else {},
        runners=(MAVEN.name,),
    )


def _needs_jars(files: Files, poms: Sequence[Pom]) -> bool:
    text = "".join(files.text(pom.name) for pom in poms) if len(poms) > 1 else ""
    has_modules = any(name.endswith("/java/module-info.java") for name in files.names)
    return bool(_NEEDS_JARS.search(text) or (has_modules and _NAMES_JARS.search(text)))


def _has_linter(poms: Sequence[Pom]) -> bool:
    path = "build/plugins/plugin[executions]/artifactId"
    return any(_LINTERS.search(name) for pom in poms for name in pom.values(path))


def _versions(files: Files) -> tuple[str, ...]:
    """The wrapper's, or else the nearest. Before 3.6, Maven cannot run today's plugins or JDKs."""
    wrapper = files.text(files.nearest(_WRAPPER) or _WRAPPER)
    found = re.search(r"(?m)^\s*distributionUrl.*apache-maven-((\d+)\.(\d+)\.\d+)", wrapper)
    if not found or (int(found[2]), int(found[3])) < (3, 6):
        return ("3.9",)
    return tuple(dict.fromkeys((found[1], f"{found[2]}.{found[3]}", "3.9")))


def _setup_script() -> str:
    """One file goes to the container, so it is given the extension's source and JaCoCo's names."""
    jars = {str(coverage.JARS / name): parts for name, parts in coverage.ARTIFACTS.items()}
    script = (_HERE.parent / "scripts" / "maven_setup.py").read_text(encoding="utf-8")
    extension = (_HERE / "Extension.java").read_text(encoding="utf-8")
    script = script.replace('_EXTENSION = ""', f"_EXTENSION = {extension!r}")
    return script.replace('_JARS = "{}"', f"_JARS = {json.dumps(jars)!r}")
