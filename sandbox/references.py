"""Parses image names, so that different spellings of one name compare equal."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase

HUB = "docker.io"

_HOST = r"(?:[A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9A-Fa-f:]+\])(?::[0-9]+)?"
_PART = r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*"
_NAME = re.compile(
    rf"(?:{_HOST}/)?{_PART}(?:/{_PART})*(?::\w[\w.-]{{0,127}})?(?:@sha\d+:[0-9a-f]{{64,}})?",
    re.ASCII,
)
# Engines accept any prefix of an id. We require the 12 digits they print, which cannot be guessed.
_ID = re.compile(r"(?:sha256:)?([0-9a-f]{12,64})")


@dataclass(frozen=True)
class Reference:
    registry: str
    repository: str
    # A tag, or `@` and a digest.
    version: str

    @classmethod
    def of(cls, name: str, default_version: str = "latest") -> "Reference":
        name, at, digest = name.partition("@")
        registry, slash, path = name.partition("/")
        if not (slash and re.search(r"[.:A-Z]|^localhost$", registry)):
            registry, path = HUB, name
        repository, _, tag = path.partition(":")
        registry = registry.lower()
        if registry == f"index.{HUB}":
            registry = HUB
        if registry == HUB and "/" not in repository:
            repository = f"library/{repository}"
        # An engine ignores a tag that stands beside a digest.
        return cls(registry, repository, at + digest or tag or default_version)

    @property
    def basename(self) -> str:
        return self.repository.rpartition("/")[2]

    def is_stored_as(self, name: str) -> bool:
        """Return whether `name` is this image. Podman stores local images under `localhost/`."""
        local = Reference("localhost", self.repository.removeprefix("library/"), self.version)
        return Reference.of(name) in ((self, local) if self.registry == HUB else (self,))

    def matches(self, pattern: str) -> bool:
        """Match a pattern part by part, so that a `*` in the registry cannot match a path."""
        wanted = Reference.of(pattern.lower(), default_version="*")
        return (
            fnmatchcase(self.registry, wanted.registry)
            and fnmatchcase(self.repository, wanted.repository)
            and fnmatchcase(self.version.lower(), wanted.version)
        )


def id_in(name: str) -> str | None:
    """Return the hex digits if `name` is an image's id, or None if it is a name."""
    found = _ID.fullmatch(name)
    return found[1] if found else None


def unambiguous(name: str) -> str:
    """Return the spelling that every engine reads in the same way."""
    if digits := id_in(name):
        return f"sha256:{digits}" if len(digits) == 64 else digits
    # Without a tag, a word such as `cafe` can be taken for the start of an id.
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"


def is_well_formed(name: str) -> bool:
    if name.startswith("sha256:"):
        return id_in(name) is not None
    return len(name) < 500 and _NAME.fullmatch(name) is not None


def is_allowed(name: str, patterns: tuple[str, ...]) -> bool:
    """Return whether a pattern allows the image. An id names no registry, so it must be listed."""
    if not patterns or "*" in patterns:
        return True
    if digits := id_in(name):
        return digits in map(id_in, patterns)
    return any(map(Reference.of(name).matches, patterns))
