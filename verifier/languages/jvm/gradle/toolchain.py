"""Detects how a Gradle build is set up and checked."""

import json
import re
import shlex
from pathlib import Path

from sandbox.layers.programs import PROGRAMS
from sandbox.recipe import BUILD_CACHE, Runtime
from sandbox.recipe import TOOLS as OUR_FOLDER
from verifier.evidence.document import CheckName
from verifier.languages.files import Files
from verifier.languages.jvm.calls import arguments_of
from verifier.languages.jvm.gradle import layout, versions
from verifier.languages.jvm.probe import coverage
from verifier.languages.jvm.probe.gradle import INIT_SCRIPT
from verifier.languages.jvm.runners import GRADLE
from verifier.languages.toolchain import Context, Toolchain

TOOLS = re.compile(r"(?<![\w.-])gradlew?(?![\w./-])")
is_used, members, MARKERS = layout.is_used, layout.members, layout.MARKERS

_HERE = Path(__file__).parent
_LOCK = "gradle dependencies --write-locks"
# Each linter's task, by the sign that its plugin is applied.
_LINTERS = {
    "checkstyleMain": r"""['"]checkstyle['"]|(?m:^\s*checkstyle\s*$)""",
    "pmdMain": r"""['"]pmd['"]|(?m:^\s*pmd\s*$)""",
    "spotlessCheck": r"\bspotless\s*\{",
    "detekt": r"""\.detekt['")]""",
    "ktlintCheck": r"""gradle\.ktlint['"]""",
}
# A build is over before an optimising compiler or a concurrent collector has paid for itself.
_JVM_OPTIONS = ("-Xms256m", "-Xmx2g", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
# What Gradle gives a daemon. It forks none if its own JVM has the options that the build wants.
_OPENED = """java.base/java.lang java.base/java.lang.invoke java.base/java.net java.base/java.time
    java.base/java.nio.charset java.base/java.util java.base/java.util.concurrent
    java.base/java.util.concurrent.atomic java.prefs/java.util.prefs java.xml/javax.xml.namespace"""
_EXPORTED = "jdk.compiler/com.sun.tools.javac.api jdk.compiler/com.sun.tools.javac.util"


def detect(files: Files, context: Context) -> Toolchain:
    policy, code = context.policy, "\n".join(layout.scripts(files).values())
    java = int(re.sub(r"^1\.", "", context.series).partition(".")[0] or 17)
    checks = _checks(code) if is_used(files) else {}
    commands = {**checks, **policy.checks.commands}
    # What a script or a makefile asks of Gradle cannot be known, so the usual is fetched.
    needed = arguments_of("gradlew?", [commands.pop("test", "")])
    optional = arguments_of(
        "gradlew?", [*commands.values(), *([] if needed else [checks.get("test", "")])]
    )
    env = {"GRADLE_USER_HOME": f"{BUILD_CACHE}/gradle"}
    run_env = {"GRADLE_OFFLINE": "true"}
    finish: tuple[str, ...] = ()
    if policy.environment.image:
        # It may hold all that the build needs, and its JDK is not known.
        needed, optional = [], [*needed, *optional]
    else:
        env["GRADLE_OPTS"] = jvm_options(files.text("gradle.properties"), java)
        if checks and (policy.environment.setup is None or not policy.checks.test):
            finish, run_env["GRADLE_RO_DEP_CACHE"] = ("gradle-setup share",), f"{OUR_FOLDER}/gradle"
    fetch = shlex.join(["gradle-setup", "fetch", *needed, "--optional", *optional])
    others = sorted(n for n in versions.toolchains(files) - {java} if f"jdk{n}" in PROGRAMS)
    return Toolchain(
        programs=(
            Runtime("gradle", versions.gradle_versions(files, java)),
            *(Runtime(f"jdk{number}", (str(number),)) for number in others),
        ),
        scripts={"gradle-setup": _setup_script()},
        bootstrap=("gradle-setup configure",),
        install=(fetch, *finish) if checks else (),
        install_runner=(fetch, *finish) if checks else (),
        env=env,
        run_env=run_env,
        checks=checks,
        locks={"gradle.lockfile": _LOCK} if "gradle.lockfile" in files else {},
        runners=(GRADLE.name,),
    )


def jvm_options(properties: str, java: int) -> str:
    """Ours decide memory and speed. The build's own are kept where they decide what works."""
    found = re.search(r"(?m)^\s*org\.gradle\.jvmargs\s*[=:](.*)", properties.replace("\\\n", " "))
    given = re.sub(r"(--add-\w+)\s+", r"\1=", found[1].replace("\\", "") if found else "").split()
    kept = r"(-D|-Xss|-ea|--enable-preview" + ("|--add-" if java > 8 else "") + r")[\w.=/,:+-]*"
    options = [*_JVM_OPTIONS, *(word for word in given if re.fullmatch(kept, word))]
    if java > 8:
        options += [f"--add-opens={package}=ALL-UNNAMED" for package in _OPENED.split()]
        options += [f"--add-exports={package}=ALL-UNNAMED" for package in _EXPORTED.split()]
    line = " ".join(dict.fromkeys(options))
    return f'{line} "-Dorg.gradle.jvmargs={line}"'


def _checks(code: str) -> dict[CheckName, str]:
    # A Kotlin Multiplatform project has no `test`, and its other targets need other runtimes.
    if re.search(r"""(?i)kotlin(\(["']|[.-])?multiplatform""", code):
        has_others = re.search(r"""kotlin(\(["']|\.)jvm\b|\bjava-library\b""", code)
        return {"test": "gradle jvmTest test" if has_others else "gradle jvmTest"}
    if re.search(r"\bcom\.android\.(application|library)\b", code):
        return {}  # it needs the Android SDK, and so an image and commands from the policy
    checks: dict[CheckName, str] = {"test": "gradle test", "build": "gradle --quiet assemble"}
    if tasks := [task for task, sign in _LINTERS.items() if re.search(sign, code)]:
        checks["lint"] = f"gradle --quiet --continue {' '.join(tasks)}"
    return checks


def _setup_script() -> str:
    """One file goes to the container, so it is given the Gradle scripts and JaCoCo's names."""
    init = (_HERE / "proofpatch-home.gradle", _HERE / "proofpatch-warm.gradle", INIT_SCRIPT)
    given = {
        "init": {path.name: path.read_text(encoding="utf-8") for path in init},
        "tools": (_HERE / "tools.gradle").read_text(encoding="utf-8"),
        "jars": {str(coverage.JARS / n): ":".join(p) for n, p in coverage.ARTIFACTS.items()},
    }
    script = (_HERE.parent / "scripts" / "gradle_setup.py").read_text(encoding="utf-8")
    return script.replace('_GIVEN = "{}"', f"_GIVEN = {json.dumps(given)!r}")
