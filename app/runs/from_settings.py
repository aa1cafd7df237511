"""Builds models, sandboxes and the operator's policy from the settings."""

import gc
import os
import threading
from functools import cache

from agent.chat import Models
from app.policy import Policy, PolicyError, parse_policy
from app.settings import PREFIX, BadSettings, Settings
from sandbox.registries import Registries
from sandbox.sandboxes import Docker, Sandboxes


def connect_models(settings: Settings) -> Models:
    from agent.model import connect  # `verify` needs this module, but no model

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
        tester=settings.tester_model,
        fallback=settings.fallback_model,
    )


@cache
def _import_model_client() -> None:
    from agent.providers.client import load_litellm

    load_litellm()
    # Its objects never die, and each full collection would stop every thread to look through them.
    gc.freeze()


def configured_sandboxes(settings: Settings) -> Sandboxes:
    return Sandboxes(
        Docker(settings.container_runtime, settings.containers_per_worker),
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
