"""The sections of a repository's policy file that govern the agent."""

from typing import Annotated, Literal
from urllib.parse import urlsplit

from pathspec import GitIgnoreSpec
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, field_validator

Action = Literal["allow", "ask", "deny"]
Patterns = Annotated[
    list[Annotated[str, Field(min_length=1)]],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
]


def _compilable(patterns: list[str]) -> list[str]:
    GitIgnoreSpec.from_lines(patterns)  # raises a ValueError that names the pattern
    return patterns


PathPatterns = Annotated[Patterns, AfterValidator(_compilable)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


class Rule(Section):
    """Applies to a call that meets every condition given. One pattern of a list is enough."""

    action: Action
    """What happens to a call that the rule matches."""
    tool: Patterns = []
    """Tool names, with * as a wildcard."""
    path: PathPatterns = []
    """Paths from the repository's root, written as in .gitignore."""
    command: Patterns = []
    """The first words of a shell command, with * as a wildcard."""
    reason: str = ""
    """Shown to the model on a denial, and to people on an ask."""


class Permissions(Section):
    default: Action = "allow"
    """For a call inside the sandbox that no rule matches."""
    rules: list[Rule] = []
    """The first rule that matches decides."""


class Budget(Section):
    steps: int = Field(default=100, gt=0)
    """Model calls in one run."""
    minutes: float = Field(default=60, gt=0, allow_inf_nan=False)
    """Working time in one run. Waiting for people does not count."""
    dollars: float = Field(default=3, gt=0, allow_inf_nan=False)
    """Model cost of one run."""
    daily_dollars: float = Field(default=30, gt=0, allow_inf_nan=False)
    """Model cost of all the repository's runs in the last 24 hours, whenever they began."""


class ToolsPolicy(Section):
    urls: Patterns = []
    """URL prefixes that the agent may fetch. A host may start with `*.`."""
    repositories: Patterns = []
    """Related repositories that the agent may read, as owner/name."""
    secret_files: PathPatterns = []
    """More files to keep from the model, as in .gitignore. A leading ! shows one again."""
    timeout: float = Field(default=300, gt=0, le=3600)
    """The longest that one command may run, in seconds."""

    @field_validator("urls")
    @classmethod
    def _are_web_addresses(cls, urls: list[str]) -> list[str]:
        for url in urls:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError(f"{url!r} is not a URL such as https://docs.python.org/3/")
        return urls

    @field_validator("repositories")
    @classmethod
    def _are_full_names(cls, names: list[str]) -> list[str]:
        for name in names:
            parts = name.split("/")
            if len(parts) != 2 or not all(parts):
                raise ValueError(f"{name!r} is not written as owner/name")
        return names


class AgentPolicy(Section):
    permissions: Permissions = Field(default=Permissions(), description="What the agent may do.")
    budget: Budget = Field(default=Budget(), description="What the agent may spend.")
    tools: ToolsPolicy = Field(default=ToolsPolicy(), description="What the agent may reach.")
