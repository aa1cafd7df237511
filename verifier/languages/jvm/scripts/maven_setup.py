#!/usr/bin/env python3
"""Sets Maven up in a set-up container.

    maven-setup configure
    maven-setup fetch ARGUMENTS... --optional ARGUMENTS...

Each ARGUMENTS is those of one Maven command, which `fetch` makes able to run offline.
"""

import contextlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit
from xml.sax.saxutils import escape

# Both are filled in on the way to the container.
_EXTENSION = ""
_JARS = "{}"

_OURS = Path("/opt/proofpatch/maven")
# Maven's user.home. Each container gets what is in the build cache.
_HOME = Path("/var/cache/proofpatch/maven")
# It is gone once set-up ends, and every login with it.
_NETWORK = Path("/tmp/java-network")
_OPTIONAL_SECONDS = 180

_COMPONENTS = """<component-set><components><component>
<role>org.apache.maven.AbstractMavenLifecycleParticipant</role><role-hint>proofpatch</role-hint>
<implementation>proofpatch.Extension</implementation>
</component></components></component-set>"""
_EMPTY_POM = """<project><modelVersion>4.0.0</modelVersion><groupId>proofpatch</groupId>
<artifactId>empty</artifactId><version>1</version><packaging>pom</packaging></project>"""
# Maven's launcher runs this, and so do the older wrappers, before they download anything. The
# project's own options come later, and win. No cache of build results may stand in for a test.
_MAVENRC = f"""
case $0 in *mvnw) exec mvn "$@" ;; esac
MAVEN_OPTS="-XX:+IgnoreUnrecognizedVMOptions -XX:TieredStopAtLevel=1 -Xshare:auto -Xlog:disable \\
  -Duser.home={_HOME} -Daether.offline.protocols=file -Dmaven.build.cache.enabled=false \\
  -Ddevelocity.cache.local.enabled=false -Dgradle.cache.local.enabled=false \\
  $(cat {_OURS}/options {_NETWORK}/maven-options 2>/dev/null) $MAVEN_OPTS"
[ -z "$MAVEN_OFFLINE" ] || set -- --offline "$@"
# A project's own settings file would replace ours, which has the operator's proxy and mirror.
case " $* $(cat .mvn/maven.config 2>/dev/null | tr '\\n' ' ')" in *" -s"* | *" --settings"*)
  ! grep -qs '<id>' {_NETWORK}/settings.xml || set -- -gs {_NETWORK}/settings.xml "$@"
esac
"""
_UNRESOLVED = re.compile(
    r"Could not (resolve|find artifact|transfer|collect)|not be resolved"
    r"|Non-resolvable|Unresolve?able"
)


def settings_xml(mirror: str, properties: Mapping[str, str]) -> str:
    def element(tag: str, **children: str) -> str:
        inside = "".join(f"<{k}>{escape(v)}</{k}>" for k, v in children.items() if v)
        return f"<{tag}>{inside}</{tag}>"

    mirrors = servers = ""
    if mirror:
        url = urlsplit(mirror)
        address = url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()
        # Maven notes where each file came from, and offline takes only those of a known source.
        mirrors = element("mirror", id="central", mirrorOf="external:*", url=address)
        if url.username:
            user, password = unquote(url.username), unquote(url.password or "")
            servers = element("server", id="central", username=user, password=password)
    proxies = "".join(
        element(
            "proxy",
            id=scheme,
            protocol=scheme,
            host=properties[f"{scheme}.proxyHost"],
            port=properties[f"{scheme}.proxyPort"],
            username=properties.get(f"{scheme}.proxyUser", ""),
            password=properties.get(f"{scheme}.proxyPassword", ""),
            nonProxyHosts=properties["http.nonProxyHosts"],
        )
        for scheme in ("https", "http")
        if f"{scheme}.proxyHost" in properties
    )
    return (
        f"<settings><mirrors>{mirrors}</mirrors><servers>{servers}</servers>"
        f"<proxies>{proxies}</proxies></settings>"
    )


def wrapper_folder(properties: str) -> "str | None":
    """Where a wrapper that is only a script looks for the Maven that it would download."""
    found = re.search(r"(?m)^\s*distributionUrl\s*=\s*(\S+)", properties)
    if not found:
        return None
    code = 0
    for character in found[1]:
        code = (code * 31 + ord(character)) % 2**32
    name = re.sub(r"(-bin)?\.\w+$", "", found[1].rpartition("/")[2])
    return f".m2/wrapper/dists/{name}/{code:x}"


def could_not_fetch(output: str) -> bool:
    """After one module fails for a cause of its own, those that need it cannot find it either."""
    failures = re.findall(
        r"(?m)^\[(?:ERROR|FATAL)\] (?:Failed to execute|Plugin|.*resolv).*", output
    )
    transfers = any("Could not transfer" in failure for failure in failures)
    return transfers or any(map(_UNRESOLVED.search, failures[:1]))


def configure() -> None:
    properties = json.loads((_NETWORK / "properties.json").read_text())
    settings = settings_xml(os.environ.get("MAVEN_MIRROR_URL", ""), properties)
    (_NETWORK / "settings.xml").write_text(settings, encoding="utf-8")
    options = (f"-D{name}={value}" for name, value in properties.items() if ".ssl." in name)
    (_NETWORK / "maven-options").write_text(" ".join(options))
    (_HOME / ".m2").mkdir(parents=True, exist_ok=True)
    # A policy's own image may name its mirror, and its steps may expect the downloads, in /root.
    own = Path("/root/.m2/settings.xml")
    uses_own = own.is_file() and not os.environ.get("MAVEN_MIRROR_URL")
    for link, target in (
        (_HOME / ".m2/settings.xml", own if uses_own else _NETWORK / "settings.xml"),
        (Path("/root/.m2"), _HOME / ".m2"),
    ):
        with contextlib.suppress(FileExistsError, FileNotFoundError):
            link.symlink_to(target)
    with Path("/etc/mavenrc").open("a", encoding="utf-8") as file:
        file.write(_MAVENRC)
    _stand_in_for_wrappers()
    if _build_extension():
        _fetch_coverage_tools()


def fetch(needed: Sequence[str], optional: Sequence[str]) -> int:
    """Builds a copy of the repository, so that nothing made from this commit is left behind."""
    status, archive = 0, _OURS / "classes.jsa"
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree("/workspace", f"{folder}/workspace", symlinks=True)
        os.chdir(f"{folder}{Path.cwd()}")
        for arguments in needed:
            # The classes that the JVM loaded are saved, which shortens its next start.
            output = _build(arguments, f"-XX:ArchiveClassesAtExit={archive}")
            if could_not_fetch(output):
                status = 1
                break
        if archive.exists():
            _add_option(f"-XX:SharedArchiveFile={archive}")
        for arguments in () if status else optional:
            _build(arguments, prefix=("timeout", str(_OPTIONAL_SECONDS)))
    _tidy(_HOME / ".m2/repository")
    return status


def _build(arguments: str, option: str = "", prefix: Sequence[str] = ()) -> str:
    # Nothing may be installed: a module would then find its sibling as it was on this commit.
    words = ["verify" if w in ("install", "deploy") else w for w in shlex.split(arguments)]
    words = [word for word in words if word not in ("-o", "--offline")]
    if any(re.match(r"-pl|--projects", word) for word in words):
        words.append("--also-make")
    quiet = "-Dorg.slf4j.simpleLogger.log.org.apache.maven.cli.transfer.Slf4jMavenTransferListener"
    command = ["mvn", "-B", "--fail-never", "-Dmaven.compiler.failOnError=false", *words]
    result = subprocess.run(
        [*prefix, *command, f"-Dproofpatch.warm={_OURS}/warm"],
        env={
            **os.environ,
            "MAVEN_OPTS": f"{os.environ.get('MAVEN_OPTS', '')} {quiet}=warn {option}",
        },
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    print(result.stdout, flush=True)
    return result.stdout


def _tidy(repository: Path) -> None:
    """A read-only file is linked into each container, and not copied."""
    for file in filter(Path.is_file, list(repository.rglob("*"))):
        # These name the mirror, or tie a file to a repository that checks do not know.
        if file.name.endswith((".sha1", ".lastUpdated", ".repositories", "-status.properties")):
            file.unlink()
        elif file.suffix != ".xml":
            file.chmod(file.stat().st_mode & 0o555)


def _stand_in_for_wrappers() -> None:
    """`./mvnw` then runs the `mvn` on the PATH, which needs no download and has the probe."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        file = folder / ".mvn/wrapper/maven-wrapper.properties"
        if file.is_file() and (name := wrapper_folder(file.read_text("utf-8", "replace"))):
            launcher = Path.home() / name / "bin/mvn"
            launcher.parent.mkdir(parents=True, exist_ok=True)
            launcher.write_text('#!/bin/sh\nexec mvn "$@"\n')
            launcher.chmod(0o755)


def _build_extension() -> bool:
    libraries = Path(shutil.which("mvn") or "").resolve().parents[1] / "lib"
    (_OURS / "extension/META-INF/plexus").mkdir(parents=True, exist_ok=True)
    (_OURS / "extension/META-INF/plexus/components.xml").write_text(_COMPONENTS)
    (_OURS / "warm").mkdir(exist_ok=True)
    (_OURS / "Extension.java").write_text(_EXTENSION, encoding="utf-8")
    (_OURS / "WarmTest.java").write_text("public class WarmTest { public void testNothing() {} }")
    javac = ["javac", "-proc:none", "-cp", f"{libraries}/*", "-d", "extension"]
    if subprocess.call([*javac, "Extension.java", "WarmTest.java"], cwd=_OURS):
        return False
    (_OURS / "extension/WarmTest.class").replace(_OURS / "warm/WarmTest.class")
    Path(shutil.make_archive(f"{_OURS}/extension", "zip", _OURS / "extension")).replace(
        _OURS / "extension.jar"
    )
    _add_option(f"-Dmaven.ext.class.path={_OURS}/extension.jar")
    return True


def _fetch_coverage_tools() -> None:
    """Without them the tests still run, and changed lines are not traced."""
    jars = ",".join(
        f"{path}={group}:{name}:jar:{classifier}:{version}"
        for path, (group, name, version, classifier) in json.loads(_JARS).items()
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pom.xml").write_text(_EMPTY_POM)
        subprocess.call(["mvn", "-B", "-q", f"-Dproofpatch.copy={jars}", "validate"], cwd=folder)


def _add_option(option: str) -> None:
    with (_OURS / "options").open("a", encoding="utf-8") as file:
        file.write(f"{option} ")


def main(action: str, *arguments: str) -> int:
    # A policy's own image may have no Maven, or only a wrapper.
    if not (shutil.which("mvn") and shutil.which("javac")):
        return 0
    if action == "configure":
        configure()
        return 0
    middle = arguments.index("--optional")
    return fetch(arguments[:middle], arguments[middle + 1 :])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
