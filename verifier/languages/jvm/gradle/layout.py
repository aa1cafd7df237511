"""The files of a Gradle build, and the folders of its projects."""

import posixpath
import re

from verifier.languages.files import Files
from verifier.languages.jvm.lexing import without_comments
from verifier.languages.toolchain import Member

SETTINGS = ("settings.gradle", "settings.gradle.kts")
MARKERS = ("build.gradle", "build.gradle.kts", *SETTINGS)
# For `any_of`.
MANIFESTS = """*.gradle *.gradle.kts *.versions.toml gradle.properties gradle-wrapper.properties
    gradle-daemon-jvm.properties verification-metadata.xml"""
LOCK_FILES = "*gradle.lockfile"

_BUILD_LOGIC = re.compile(r"(.*/)?(buildSrc|build-logic)/(.*/)?src/main/.*\.(kts?|java|groovy)")
_MAX_FILES = 500


def is_used(files: Files) -> bool:
    return any(name in files for name in MARKERS)


def is_build_logic(path: str) -> bool:
    """Code that is part of the build script, and so may name dependencies."""
    return bool(_BUILD_LOGIC.fullmatch(path))


def members(files: Files) -> list[Member]:
    """No project runs alone: only the whole build gives it its siblings from the same tree."""
    if not any(name in files for name in SETTINGS):
        return []
    # Gradle runs no test of an included build, so that is a project of its own.
    own = _own(files, "include")
    marked = (posixpath.dirname(n) for n in own if posixpath.basename(n) in MARKERS)
    paths = [*map(files.path, filter(None, dict.fromkeys(marked))), files.workdir]
    found = [Member(path, path, frozenset(), runs_alone=False) for path in paths]
    return found if len(found) > 1 else []


def scripts(files: Files) -> dict[str, str]:
    """The code of the build's scripts and plugins, by path from the repository's root."""
    own = _own(files, "include(?:Build)?")
    names = (n for n in own if n.endswith((".gradle", ".gradle.kts")) or is_build_logic(n))
    shallowest = sorted(names, key=lambda name: name.count("/"))[:_MAX_FILES]
    return {files.path(name): without_comments(files.text(name)) for name in shallowest}


def _own(files: Files, including: str) -> list[str]:
    """A folder with settings of its own is another build, unless this one includes it."""
    settings = "".join(map(files.text, SETTINGS))
    named = re.findall(rf"""\b{including}\s*\(?\s*['"]:?([^'"]+)""", settings)
    included = {"", "buildSrc", *(posixpath.normpath(name.replace(":", "/")) for name in named)}
    roots = {posixpath.dirname(n) for n in files.names if posixpath.basename(n) in SETTINGS}
    others = tuple(f"{folder}/" for folder in roots - included)
    return [n for n in files.names if not (n.startswith(others) or "/resources/" in n)]
