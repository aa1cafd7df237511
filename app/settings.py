"""The operator's settings, from PROOFPATCH_* environment variables."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict, SettingsError

from agent.providers.options import parse_options
from app.errors import ExplainedError
from sandbox.limits import CONTAINERS_PER_WORKER, Limits

PREFIX = "PROOFPATCH_"

_ADDRESS = re.compile(r"https?://([^\s/?#@]*@)?([\w.-]+|\[[0-9a-fA-F:.]+\])(:\d{1,5})?(/[^\s?#]*)?")


class BadSettings(ExplainedError):
    """The message names the variable, and never repeats its value."""


def _web_address(value: str) -> str:
    if not value.startswith(("http://", "https://")):
        raise ValueError("it must start with https:// or http://")
    if not _ADDRESS.fullmatch(value):
        raise ValueError("it must be a host, with at most a port and a path after it")
    return value.rstrip("/")


def _absolute(path: Path) -> Path:
    try:
        return path.expanduser().absolute()
    except RuntimeError:
        raise ValueError("it starts with the home of a user who does not exist") from None


def _names(value: object) -> object:
    return value.lower().replace(",", " ").split() if isinstance(value, str) else value


def _model_options(value: SecretStr) -> SecretStr:
    parse_options(value.get_secret_value())
    return value


def _default_data_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "proofpatch"


def _key(default: Any, description: str, **limits: Any) -> Any:
    return Field(default=default, description=description, **limits)


Url = Annotated[str, AfterValidator(_web_address)]
AbsolutePath = Annotated[Path, AfterValidator(_absolute)]
Options = Annotated[SecretStr, AfterValidator(_model_options)]
Names = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_names)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX,
        env_ignore_empty=True,
        frozen=True,
        protected_namespaces=(),
        allow_inf_nan=False,
    )

    app_id: str | None = _key(None, "The GitHub App's id or client id.")
    private_key: SecretStr | None = _key(None, "The App's private key: PEM text or a path.")
    webhook_secret: SecretStr | None = _key(None, "Without it, no webhook is accepted.")
    github_url: Url = _key("https://github.com", "GitHub's web address.")
    github_api_url: Url | None = _key(None, "GitHub's API. By default it follows from the above.")
    public_url: Url | None = _key(None, "Where GitHub and reviewers reach this server.")
    allowed_owners: Names = _key((), "Accounts whose repositories are served. Empty means all.")
    operator_token: SecretStr | None = _key(None, "Opens the operator's view and the API.")
    signing_key: SecretStr | None = _key(None, "Signs evidence: Ed25519 PEM text or a path.")
    link_hours: float = _key(168, "How long a link to a run's page works.", gt=0)

    model: str | None = _key(None, "A litellm name. The provider's key keeps its usual variable.")
    model_api_base: Url | None = _key(None, "The model's endpoint, if not the provider's own.")
    model_options: Options | None = _key(None, "Any litellm parameters, as a JSON object.")
    plan_model: str | None = _key(None, "Another model for planning.")
    work_model: str | None = _key(None, "Another model for the work.")
    repair_model: str | None = _key(None, "A stronger model for repairs.")
    review_model: str | None = _key(None, "Another model for reviewing high-risk changes.")
    tester_model: str | None = _key(None, "Another model for the tester, who writes tests blind.")
    fallback_model: str | None = _key(None, "Used while a model is down, or declines to answer.")
    mcp_servers: SecretStr | None = _key(None, "Remote MCP servers, as JSON.")
    policy: AbsolutePath | None = _key(None, "A policy file that no repository can loosen.")

    data_dir: AbsolutePath = Field(
        default_factory=_default_data_dir, description="Holds the database, keys and caches."
    )
    database_url: SecretStr | None = _key(None, "A Postgres URL. By default, SQLite in DATA_DIR.")
    role: Literal["all", "web", "worker"] = _key("all", "What this process does, on Postgres.")
    runs_per_worker: int = _key(2, "Runs at once on one worker.", ge=1)
    runs_per_repository: int = _key(2, "Runs at once for one repository.", ge=1)
    runs_overall: int = _key(16, "Runs at once on all workers.", ge=1)
    stranger_runs_per_worker: int = _key(
        1, "Runs at once on one worker that strangers' pushes started, besides the others.", ge=1
    )
    stranger_runs_per_hour: int = _key(
        10, "Runs that one stranger's pushes may start in an hour, in all repositories.", ge=0
    )
    stranger_runs_per_repository_hour: int = _key(
        30, "Runs that all strangers' pushes may start in an hour in one repository.", ge=0
    )
    commands_per_hour: int = _key(
        120, "Commands that one person may give in an hour.", ge=1, le=10**9
    )
    repository_mb: int = _key(2048, "The largest repository, as GitHub measures it.", ge=1)
    retention_days: float = _key(90, "How long a finished run is kept.", gt=0)
    drain_seconds: float = _key(20, "How long SIGTERM lets a stage finish.", ge=0)
    takeover_seconds: float = _key(60, "Silence after which a worker counts as dead.", ge=2)
    outage_seconds: float = _key(21_600, "How long work waits for GitHub or Docker.", ge=0)
    write_interval: float = _key(1, "Seconds between writes to GitHub.", ge=0)
    log_format: Literal["auto", "json", "text"] = _key("auto", "Auto is text on a terminal.")

    setup_host_network: bool = _key(False, "Let set-up use the host's network if no bridge exists.")
    allowed_images: Names = _key((), "Images that a policy may name, with `*`. Empty means all.")
    container_runtime: str | None = _key(None, "A Docker runtime, such as gVisor's `runsc`.")
    containers_per_worker: int = _key(
        CONTAINERS_PER_WORKER, "Containers at once on one worker, services included.", ge=2
    )
    container_cpus: float = _key(Limits.cpus, "CPUs for each container.", gt=0)
    container_memory_mb: int = _key(Limits.memory_mb, "Memory for each container.", ge=64)
    container_processes: int = _key(Limits.processes, "Processes in each container.", ge=32)
    workspace_mb: int = _key(Limits.workspace_mb, "Room for a checkout, out of that memory.", ge=16)

    @property
    def api_url(self) -> str:
        if self.github_api_url:
            return self.github_api_url
        scheme, _, host = self.github_url.partition("://")
        on_github_com = host == "github.com" or host.endswith(".ghe.com")
        return f"{scheme}://api.{host}" if on_github_com else f"{self.github_url}/api/v3"

    @property
    def litellm_options(self) -> dict[str, Any]:
        return parse_options(self.model_options.get_secret_value()) if self.model_options else {}

    @property
    def limits(self) -> Limits:
        return Limits(
            self.container_cpus,
            self.container_memory_mb,
            self.container_processes,
            self.workspace_mb,
        )

    def serves(self, repository: str) -> bool:
        owner = repository.partition("/")[0].lower()
        return not self.allowed_owners or owner in self.allowed_owners


def load_settings_without(names: Iterable[str]) -> Settings:
    """Load the settings, with these at their defaults whatever the environment says."""
    fields = Settings.model_fields
    return load_settings(**{n: fields[n].get_default(call_default_factory=True) for n in names})


def load_settings(**overrides: Any) -> Settings:
    try:
        return Settings(**overrides)
    except ValidationError as error:
        problems = (
            f"{PREFIX}{str(each['loc'][0]).upper()}: {each['msg'].removeprefix('Value error, ')}"
            for each in error.errors()
        )
        raise BadSettings("; ".join(problems)) from None
    except SettingsError as error:
        raise BadSettings(str(error)) from None
