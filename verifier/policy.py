"""The sections of the policy file that the verifier reads."""

import posixpath
import re
from collections.abc import Callable
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    field_validator,
    model_validator,
)

from sandbox.recipe import NAMED_SERVICES
from sandbox.references import Reference
from verifier.evidence.document import CHECKS, CheckName
from verifier.patch import paths

POLICY_FILES = (".github/proofpatch.yml", ".github/proofpatch.yaml")


def is_policy_file(path: str) -> bool:
    return posixpath.normpath(path).lower() in POLICY_FILES


def _inside_repository(path: str) -> str:
    normal = posixpath.normpath(path.replace("\\", "/"))
    if paths.leaves_repository(normal):
        raise ValueError("must be a relative path inside the repository")
    return normal


def _valid_pattern(pattern: str) -> str:
    if pattern.startswith(("!", "#")):
        raise ValueError(f"a pattern cannot start with {pattern[0]}")
    pattern = pattern[1:] if pattern.startswith("./") else pattern
    paths.matches("", [pattern])
    return pattern


def _variable_names(env: dict[str, str]) -> dict[str, str]:
    for name in env:
        if not (name.isascii() and name.isidentifier()):
            raise ValueError(f"{name!r} is not a valid variable name")
    return env


def _refuse_repeats(names: list[str]) -> None:
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"{twice[0]} is listed twice")


def _version(value: object) -> str:
    found = re.fullmatch(r"[vV]?(\d+(?:\.\d+){0,2})(\.[x*])*", str(value).strip())
    if not found:
        raise ValueError("should be a version such as 24 or 3.13")
    return found[1]


def _switch(value: object) -> object:
    """For a command that is detected unless it is switched off."""
    return {"false": False, "no": False, "off": False, "true": None}.get(str(value).lower(), value)


def _matching(pattern: str, what: str) -> Callable[[str], str]:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value, re.ASCII):
            raise ValueError(f"{value!r} is not {what}")
        return value

    return check


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
RelativePath = Annotated[str, AfterValidator(_inside_repository)]
Pattern = Annotated[Text, AfterValidator(_valid_pattern)]
Variables = Annotated[dict[str, str], AfterValidator(_variable_names)]
RuntimeName = Literal["python", "node", "go", "rust", "java"]
Version = Annotated[str, BeforeValidator(_version)]
HostName = Annotated[str, AfterValidator(_matching(r"\w[\w.-]{0,62}", "a host name"))]
DebianPackage = Annotated[
    Text, AfterValidator(_matching(r"[a-z0-9][a-z0-9+.-]+", "the name of one Debian package"))
]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class ServicePolicy(Section):
    name: HostName = Field(description="postgres, redis or mysql. With `image`, any host name.")
    version: Version | None = Field(default=None, description="The version of a named service.")
    image: Text | None = Field(default=None, description="The container image to run instead.")
    port: int | None = Field(
        default=None, gt=0, lt=65_536, description="The port that it listens on."
    )
    env: Variables = Field(
        default={}, description="Its variables, such as `POSTGRES_USER` and `POSTGRES_DB`."
    )

    @model_validator(mode="before")
    @classmethod
    def _from_a_name(cls, value: object) -> object:
        """`postgres:16` is short for a name and a version. An image gives its own name."""
        if isinstance(value, str):
            name, _, version = value.strip().lower().partition(":")
            value = {"name": name, "version": version or None}
        if isinstance(value, dict) and "name" not in value and "image" in value:
            return {**value, "name": Reference.of(str(value["image"])).basename}
        return value

    @model_validator(mode="after")
    def _can_be_started(self) -> Self:
        if self.image and self.version:
            raise ValueError("give `version` or `image`, not both")
        if not self.image and self.name not in NAMED_SERVICES:
            raise ValueError(
                f"{self.name} needs an `image`. Only {', '.join(NAMED_SERVICES)} do not"
            )
        return self


class EnvironmentPolicy(Section):
    image: Text | None = Field(
        default=None,
        description="The container image to start from. Default: the Proofpatch runner.",
    )
    packages: list[Text] = Field(
        default=[], description="Extra Python or npm packages, installed last."
    )
    setup: list[Text] | None = Field(
        default=None,
        description="Shell commands, run with network, that replace the detected install.",
    )
    workdir: RelativePath = Field(
        default=".", description="The project's directory, when it is inside a larger repository."
    )
    env: Variables = Field(default={}, description="Environment variables for every command.")
    runtimes: dict[RuntimeName, Version] = Field(
        default={},
        description="Versions of python, node, go, rust or java. Default: the repository's own.",
    )
    services: list[ServicePolicy] | None = Field(
        default=None,
        description="Servers that run beside every container. Default: those that its CI has.",
    )
    system_packages: list[DebianPackage] = Field(
        default=[], description="Debian packages, installed before the project."
    )

    @field_validator("services")
    @classmethod
    def _each_named_once(cls, services: list[ServicePolicy] | None) -> list[ServicePolicy] | None:
        _refuse_repeats([service.name for service in services or ()])
        return services


class ChecksPolicy(Section):
    test: Text | None = Field(
        default=None, description="The test command. Replaces the detected one."
    )
    typecheck: Text | None = Field(default=None, description="The type checker's command.")
    lint: Text | None = Field(default=None, description="The linter's command.")
    build: Text | None = Field(default=None, description="The build command.")
    format: Annotated[Text | Literal[False] | None, BeforeValidator(_switch)] = Field(
        default=None,
        description="The formatter's command, run on the agent's change before it is judged. "
        "`false` runs none. Default: detected.",
    )
    report: RelativePath | None = Field(
        default=None,
        description="The JUnit XML or TAP file that the test command writes, relative to workdir.",
    )
    timeout: int = Field(
        default=900, gt=0, le=86_400, description="Seconds allowed for each check."
    )

    @property
    def commands(self) -> dict[CheckName, str]:
        return {name: command for name in CHECKS if (command := getattr(self, name))}


class ProjectPolicy(Section):
    path: RelativePath = Field(description="The project's directory.")
    environment: EnvironmentPolicy = Field(
        default=EnvironmentPolicy(), description="Keys that replace those of `environment`."
    )
    checks: ChecksPolicy = Field(
        default=ChecksPolicy(), description="Keys that replace those of `checks`."
    )

    @model_validator(mode="before")
    @classmethod
    def _from_a_path(cls, value: object) -> object:
        """A bare directory is short for `path`, and `environment.workdir` may stand for it."""
        if isinstance(value, dict) and "path" not in value:
            workdir = (value.get("environment") or {}).get("workdir")
            return {**value, "path": workdir} if workdir else value
        return {"path": value} if isinstance(value, str) else value


class Thresholds(Section):
    medium: int = Field(default=10, ge=0, description="The score at which risk becomes medium.")
    high: int = Field(default=60, ge=0, description="The score at which risk becomes high.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.medium > self.high:
            raise ValueError(f"medium ({self.medium}) must not be above high ({self.high})")
        return self


class PathRule(Section):
    paths: list[Pattern] = Field(min_length=1, description="Patterns, as in .gitignore.")
    level: Literal["medium", "high"] = Field(
        default="high", description="The least risk level of a change to these paths."
    )
    reason: Text | None = Field(default=None, description="Shown to the reviewer with the score.")


class RiskPolicy(Section):
    thresholds: Thresholds = Field(default=Thresholds(), description="Where the levels begin.")
    rules: list[PathRule] = Field(default=[], description="Paths that raise the risk of a change.")


class VerifierPolicy(Section):
    environment: EnvironmentPolicy = Field(
        default=EnvironmentPolicy(), description="How the project is installed."
    )
    checks: ChecksPolicy = Field(default=ChecksPolicy(), description="How a change is checked.")
    projects: list[ProjectPolicy] | None = Field(
        default=None,
        description="The repository's projects: each a directory, or keys. Default: detected.",
    )
    risk: RiskPolicy = Field(default=RiskPolicy(), description="How a change is scored.")
    protected: list[Pattern] = Field(
        default=[],
        description="Paths that no patch may touch, as in .gitignore. "
        "The agent may never touch workflows or this file.",
    )
    allow_secrets: list[Pattern] = Field(
        default=[],
        description="Paths that hold throw-away keys, which the secret guard leaves alone.",
    )

    @field_validator("projects")
    @classmethod
    def _each_listed_once(cls, projects: list[ProjectPolicy] | None) -> list[ProjectPolicy] | None:
        _refuse_repeats([project.path for project in projects or ()])
        return projects

    @property
    def all_commands(self) -> str:
        """The configured checks and set-up steps as one text, to search for the tools they use."""
        return " ".join([*self.checks.commands.values(), *(self.environment.setup or [])])
