"""The sections of the policy file that the verifier reads."""

import posixpath
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    field_validator,
    model_validator,
)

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


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
RelativePath = Annotated[str, AfterValidator(_inside_repository)]
Pattern = Annotated[Text, AfterValidator(_valid_pattern)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class EnvironmentPolicy(Section):
    image: Text | None = Field(
        default=None,
        description="The container image to start from. Default: the Proofpatch runner.",
    )
    packages: list[Text] = Field(
        default=[], description="Extra packages, installed last by the project's package manager."
    )
    setup: list[Text] | None = Field(
        default=None,
        description="Shell commands, run with network, that replace the detected install.",
    )
    workdir: RelativePath = Field(
        default=".", description="The project's directory, when it is inside a larger repository."
    )
    env: dict[str, str] = Field(default={}, description="Environment variables for every command.")

    @field_validator("env")
    @classmethod
    def _variable_names(cls, env: dict[str, str]) -> dict[str, str]:
        for name in env:
            if not (name.isascii() and name.isidentifier()):
                raise ValueError(f"{name!r} is not a valid variable name")
        return env


class ChecksPolicy(Section):
    test: Text | None = Field(
        default=None, description="The test command. Replaces the detected one."
    )
    typecheck: Text | None = Field(default=None, description="The type checker's command.")
    lint: Text | None = Field(default=None, description="The linter's command.")
    build: Text | None = Field(default=None, description="The build command.")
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

    @property
    def all_commands(self) -> str:
        """The configured checks and set-up steps as one text, to search for the tools they use."""
        return " ".join([*self.checks.commands.values(), *(self.environment.setup or [])])
