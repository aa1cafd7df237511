#!/usr/bin/env python3
"""Sets Gradle up in a set-up container.

    gradle-setup configure
    gradle-setup fetch ARGUMENTS... --optional ARGUMENTS...
    gradle-setup share

Each ARGUMENTS is those of one Gradle command, which `fetch` makes able to run offline.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

# Filled in on the way to the container.
_GIVEN = "{}"

_COMMAND = Path("/opt/proofpatch/bin/gradle")
_OURS = Path("/opt/proofpatch/gradle")
# A policy's own image may name its mirror here.
_IMAGE_SCRIPTS = Path("/root/.gradle/init.d")
# It is gone once set-up ends, and every login with it.
_NETWORK = Path("/tmp/java-network")
_OPTIONAL_SECONDS = 240
# A smaller file is as cheap to copy into each container as to link.
_LINKED_BYTES = 100_000

# These win over the project's own. No cache of results may stand in for a compiler or a test.
_PROPERTIES = {
    "org.gradle.caching": "false",
    "org.gradle.configuration-cache": "false",
    "org.gradle.unsafe.configuration-cache": "false",
    "org.gradle.unsafe.isolated-projects": "false",
    "org.gradle.cache.cleanup": "false",
    "org.gradle.daemon": "false",
    "org.gradle.vfs.watch": "false",
    "org.gradle.welcome": "never",
    "org.gradle.console": "plain",
    # A nearby version of Gradle may warn of other things, and the build may make that fatal.
    "org.gradle.warning.mode": "none",
    "kotlin.compiler.execution.strategy": "in-process",
    "kotlin.incremental": "false",
}
_UNRESOLVED = re.compile(r"(?m)^(> )?Could not (resolve|download|determine the dependencies)")
_NO_PORTAL = (
    "Set-up cannot reach the Gradle Plugin Portal, and Maven Central (or MAVEN_MIRROR_URL) lacks "
    "a plugin that this build needs: {}."
)


def properties_text(properties: Mapping[str, str]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[^\w./:@,+-]", lambda c: f"\\u{ord(c[0]):04x}", text, flags=re.ASCII)

    return "".join(f"{name}={escaped(value)}\n" for name, value in properties.items())


def missing_plugin(output: str) -> "str | None":
    found = re.search(
        r"Plugin \[id: '([^']+)'.*was not found"
        r"|(?s:for configuration '[\w:-]*classpath'.*?Could not find ([\w.:-]+\w))",
        output,
    )
    return found[1] or found[2] if found else None


def configure(home: Path) -> None:
    network = json.loads((_NETWORK / "properties.json").read_text())
    mirror = urlsplit(os.environ.get("MAVEN_MIRROR_URL", ""))
    login = {"mirror.user": mirror.username or "", "mirror.password": mirror.password or ""}
    secrets = {**network, **{name: unquote(value) for name, value in login.items()}}
    (_NETWORK / "gradle.properties").write_text(properties_text(secrets))
    _OURS.mkdir(parents=True, exist_ok=True)
    (home / "init.d").mkdir(parents=True, exist_ok=True)
    if _IMAGE_SCRIPTS.is_dir() and not _IMAGE_SCRIPTS.samefile(home / "init.d"):
        shutil.copytree(_IMAGE_SCRIPTS, home / "init.d", dirs_exist_ok=True)
    for name, text in json.loads(_GIVEN)["init"].items():
        (home / "init.d" / name).write_text(text, encoding="utf-8")
    jdks = ",".join(map(str, Path("/opt/runtimes").glob("jdk*/lib/jvm")))
    paths = {"org.gradle.java.installations.paths": jdks} if jdks else {}
    _append(home / "gradle.properties", {**_PROPERTIES, **paths})
    address = mirror._replace(netloc=mirror.netloc.rpartition("@")[2]).geturl()
    _append(home / "proofpatch.properties", {"mirror": address})
    _provide_wrapper(home, network)
    if shutil.which("gradle"):
        _fetch_tools(home)


def fetch(home: Path, needed: Sequence[str], optional: Sequence[str]) -> int:
    """Builds a copy of the repository, so that nothing made from this commit is left behind."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree("/workspace", f"{folder}/workspace", symlinks=True)
        os.chdir(f"{folder}{Path.cwd()}")
        for number, arguments in enumerate(needed):
            configured = Path(folder, f"configured-{number}")
            status, output = _build(arguments, configured)
            if status and (_UNRESOLVED.search(output) or not configured.exists()):
                plugin = missing_plugin(output)
                if plugin and "withoutPortal" in (home / "proofpatch.properties").read_text():
                    print(_NO_PORTAL.format(plugin))
                return 1
        for arguments in optional:
            _build(arguments, Path(folder, "optional"), ("timeout", str(_OPTIONAL_SECONDS)))
    _tidy(home)
    return 0


def _build(arguments: str, configured: Path, prefix: Sequence[str] = ()) -> "tuple[int, str]":
    words = [word for word in shlex.split(arguments) if word not in ("--offline", "--scan")]
    result = subprocess.run(
        [*prefix, "gradle", "--continue", "--no-scan", f"-Dproofpatch.warm={configured}", *words],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    # Its advice on options would push the cause out of the part of the log that is shown.
    print(re.sub(r"(?m)^\* Try:\n(.+\n)+", "", result.stdout), flush=True)
    return result.returncode, result.stdout


def _provide_wrapper(home: Path, network: Mapping[str, str]) -> None:
    """Makes `gradle` and `./gradlew` the same: the wrapper's own Gradle, if it can be had."""
    wrappers = (folder / "gradlew" for folder in (Path.cwd(), *Path.cwd().parents))
    if not (wrapper := next(filter(Path.is_file, wrappers), None)):
        return
    options = shlex.join(f"-D{name}={value}" for name, value in network.items())
    result = subprocess.run(
        [shutil.which("bash") or "sh", wrapper, "--version"],
        env={**os.environ, "JAVA_OPTS": options},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if _COMMAND.exists():
        return  # the agent's image holds several builds, and the first one's Gradle is `gradle`
    if launcher := next(home.glob("wrapper/dists/*/*/*/bin/gradle"), None):
        # Compiled scripts are kept by Gradle's real path, which must be the same in the checks.
        folder, own = launcher.parents[1], _OURS / launcher.parents[1].name
        shutil.rmtree(folder / "docs", ignore_errors=True)
        shutil.move(folder, own)
        folder.symlink_to(own)
        _COMMAND.symlink_to(own / "bin/gradle")
    elif installed := shutil.which("gradle"):
        folder, cause = Path(installed).resolve().parents[1], result.stderr.strip().split("\n")[0]
        print(f"The wrapper could not get its Gradle, so {folder.name} stands in for it. {cause}")
        # The wrapper has made the folder in which it will look, and marks a finished download so.
        locks = home.glob("wrapper/dists/*/*/*.lck")
        for lock in (lock for lock in locks if not lock.with_suffix(".ok").exists()):
            (lock.parent / folder.name).symlink_to(folder)
            lock.with_suffix(".ok").touch()


def _fetch_tools(home: Path) -> None:
    """Without them the tests still run, and changed lines are not traced."""
    given = json.loads(_GIVEN)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "settings.gradle").touch()
        Path(folder, "build.gradle").write_text(given["tools"], encoding="utf-8")
        Path(folder, "jars").write_text("\n".join(map(" ".join, given["jars"].items())))
        for path in given["jars"]:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
        subprocess.call(["gradle", "--quiet", "tools"], cwd=folder)
        if Path(folder, "no-portal").exists():
            print("The Gradle Plugin Portal cannot be reached. Maven Central stands in for it.")
            _append(home / "proofpatch.properties", {"withoutPortal": "true"})


def _tidy(home: Path) -> None:
    for pattern in ("caches/build-cache-*", "daemon", ".tmp"):
        for path in home.glob(pattern):
            shutil.rmtree(path, ignore_errors=True)
    jars = (jar for jar in home.glob("caches/**/*.jar") if jar.stat().st_size > _LINKED_BYTES)
    _link(jar for jar in jars if "modules-2" not in jar.parts)
    _link(filter(Path.is_dir, home.glob("jdks/*")))


def share(home: Path) -> None:
    """Makes the downloads Gradle's read-only cache. Kotlin 2 cannot see a jar through a link."""
    modules, found = home / "caches/modules-2", Path(shutil.which("gradle") or "").resolve()
    launchers = found.parents[1].glob("lib/gradle-launcher-*.jar")
    if any(re.search(r"launcher-(5|6\.[01])\b", jar.name) for jar in launchers):
        _link(modules.glob("files-*/*"))  # it has no such cache, and no such Kotlin
    elif modules.is_dir():
        for file in (*modules.glob("*.lock"), *modules.glob("gc.properties")):
            file.unlink()
        shutil.copytree(modules, _OURS / modules.name, dirs_exist_ok=True)
        shutil.rmtree(modules)


def _link(paths: Iterable[Path]) -> None:
    """What is read-only is linked into each container, and not copied."""
    for path in paths:
        path.chmod(path.stat().st_mode & 0o555)


def _append(file: Path, properties: Mapping[str, str]) -> None:
    with file.open("a", encoding="ascii") as stream:
        stream.write(f"\n{properties_text(properties)}")


def main(action: str, *arguments: str) -> int:
    home = Path(os.environ["GRADLE_USER_HOME"]).absolute()
    if action == "configure":
        configure(home)
        return 0
    # A policy's own image may have no Gradle.
    if not shutil.which("gradle"):
        return 0
    if action == "share":
        share(home)
        return 0
    middle = arguments.index("--optional")
    return fetch(home, arguments[:middle], arguments[middle + 1 :])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
