"""What a pipeline works with, and how the operator's settings provide it."""

import gc
import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import TypeAdapter, ValidationError

from agent.chat import Models
from agent.model import connect, load_litellm
from agent.tools.base import OutsideTool
from app.network_tools.remote import McpServer
from app.policy import Policy, PolicyError, parse_policy
from app.settings import PREFIX, BadSettings, Settings
from sandbox.registries import Registries
from sandbox.sandboxes import Docker, Sandboxes
from verifier.baseline import Baselines


@dataclass(frozen=True)
class Resources:
    # Its `cancelled` event stops the whole run, the model's wait included.
    sandboxes: Sandboxes
    models: Callable[[], Models]
    baselines: Baselines | None = None
    outside: Callable[[Policy], Sequence[OutsideTool]] = lambda _: ()
    spent_today: Callable[[], float] = lambda: 0
    signing_key: Ed25519PrivateKey | None = None


def connect_models(settings: Settings) -> Models:
    if settings.model is None:
        raise BadSettings(f"No model is configured. Set {PREFIX}MODEL to a litellm name.")
    # The import takes seconds, which can pass while the environment is being built.
    threading.Thread(target=_import_model_client, daemon=True).start()
    return connect(
        settings.model,
        settings.model_api_base,
        settings.litellm_options,
        plan=settings.plan_model,
        work=settings.work_model,
        repair=settings.repair_model,
        review=settings.review_model,
        fallback=settings.fallback_model,
    )


@cache
def _import_model_client() -> None:
    load_litellm()
    # Its objects never die, and each full collection would stop every thread to look through them.
    gc.freeze()


def configured_sandboxes(settings: Settings) -> Sandboxes:
    return Sandboxes(
        Docker(settings.container_runtime),
        settings.limits,
        Registries.from_environment(os.environ),
        host_network=settings.setup_host_network,
        allowed_images=settings.allowed_images,
    )


def operator_policy(settings: Settings) -> Policy | None:
    if settings.policy is None:
        return None
    try:
        return parse_policy(settings.policy.read_bytes(), str(settings.policy))
    except (OSError, PolicyError) as error:
        raise BadSettings(f"{PREFIX}POLICY: {error}") from error


def mcp_servers(settings: Settings) -> list[McpServer]:
    if settings.mcp_servers is None:
        return []
    try:
        return TypeAdapter(list[McpServer]).validate_json(settings.mcp_servers.get_secret_value())
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise BadSettings(f"{PREFIX}MCP_SERVERS {where}: {first['msg']}") from None
