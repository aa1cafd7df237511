"""The steps that build a project's environment image, and the key under which it is cached."""

import hashlib
import json
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

WORKSPACE = "/workspace"
TOOLS = "/opt/proofpatch"

_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")


@dataclass(frozen=True)
class Recipe:
    image: str | None = None
    workdir: str = "."
    env: Mapping[str, str] = field(default_factory=dict)
    # Run once, as root and with network. The result is saved as an image.
    setup: tuple[str, ...] = ()
    # Run offline on every tree, for whatever is built from the source.
    prepare: tuple[str, ...] = ()
    # Paths from the repository's root whose content decides what `setup` installs.
    manifests: tuple[str, ...] = ()

    @property
    def directory(self) -> str:
        return posixpath.normpath(posixpath.join(WORKSPACE, self.workdir))

    @property
    def inputs(self) -> list[str]:
        """The manifests, and any path that a set-up command names, such as a script."""
        words = [word for command in self.setup for word in re.findall(r"[\w./-]+", command)]
        if "make" in words:
            words += _MAKEFILES
        named = (posixpath.normpath(posixpath.join(self.workdir, word)) for word in words)
        return sorted({*self.manifests, *named})

    def key(self, *context: object) -> str:
        facts = [self.workdir, sorted(self.env.items()), self.setup, *context]
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Environment:
    image: str
    base_image: str
    recipe: Recipe
