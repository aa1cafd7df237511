"""The steps that build a project's environment image, and the key under which it is cached."""

import hashlib
import json
import posixpath
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from sandbox.footprint import Footprint

WORKSPACE = "/workspace"
TOOLS = "/opt/proofpatch"
# A folder for each program from conda-forge, with their commands in `bin` and variables in `env`.
RUNTIMES = "/opt/runtimes"
# What set-up leaves here, each container gets a writable copy of. See build_cache.py.
BUILD_CACHE = "/var/cache/proofpatch"
# The services that need no image, each with its usual port.
NAMED_SERVICES = {"postgres": 5432, "redis": 6379, "mysql": 3306}

_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")


def in_folder(path: str, step: str) -> str:
    """A step that runs in a folder of the repository, wherever it is started."""
    return f"cd {shlex.quote(posixpath.normpath(posixpath.join(WORKSPACE, path)))} && {{ {step}\n}}"


@dataclass(frozen=True)
class Runtime:
    """A language's interpreter or compiler, at a version that the base image may lack."""

    # One of the programs in layers/programs.py.
    name: str
    # Such as "3.12.1" and then "3.12". The first that can be had is used.
    versions: tuple[str, ...]


@dataclass(frozen=True)
class Service:
    """A server that runs beside each workspace, on its loopback."""

    # With no image: postgres, redis or mysql. It is also a host name.
    name: str
    # As for a runtime. An empty string stands for any version.
    versions: tuple[str, ...] = ("",)
    image: str | None = None
    # Default: the usual one of a named service, or the first that an image exposes.
    port: int | None = None
    # As the official images read them, such as POSTGRES_USER and MYSQL_DATABASE.
    env: Mapping[str, str] = field(default_factory=dict)
    # More host names, and more databases to create.
    hosts: tuple[str, ...] = ()
    databases: tuple[str, ...] = ()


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
    runtimes: tuple[Runtime, ...] = ()
    # Debian packages. The optional ones are guesses, and are left out if Debian has none such.
    system_packages: tuple[str, ...] = ()
    optional_packages: tuple[str, ...] = ()
    services: tuple[Service, ...] = ()
    # Variables for workspaces, which set-up does not get. `env` wins over them.
    run_env: Mapping[str, str] = field(default_factory=dict)
    # Where `setup` runs, if not in `workdir`. The members of a workspace share one install.
    setup_dir: str | None = None
    # Scripts of ours, by name, which are on the PATH from the start of set-up.
    scripts: Mapping[str, str] = field(default_factory=dict)

    @property
    def for_setup(self) -> "Recipe":
        """The recipe as set-up sees it."""
        return replace(self, workdir=self.setup_dir or self.workdir, setup_dir=None, run_env={})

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
        facts += sorted(self.scripts.items())
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Launch:
    """The shell code that runs a server."""

    command: str
    # What it logs when it is ready. Default: it is ready when its port listens.
    ready_line: str = ""
    # Run once it is ready.
    configure: str = ""


@dataclass(frozen=True)
class Member:
    """A service whose image is at hand, as one container of a workspace's group."""

    name: str
    image: str
    hosts: tuple[str, ...]
    port: int
    uid: int
    # Each of these folders is an empty tmpfs.
    writable: tuple[str, ...]
    launch: Launch


@dataclass(frozen=True)
class Environment:
    image: str
    base_image: str
    recipe: Recipe
    # The exact version of each runtime and named service, such as {"python": "3.12.4"}.
    versions: Mapping[str, str] = field(default_factory=dict)
    services: tuple[Member, ...] = ()
    # The room that the base commit takes, with what set-up generated.
    footprint: Footprint = field(default_factory=Footprint, compare=False)
