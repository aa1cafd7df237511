"""Drives one run to its end in this process. However it ends, its records are kept."""

import traceback
from contextlib import closing, suppress
from dataclasses import replace
from threading import Event

from agent.chat import ModelError, Models
from app.errors import ExplainedError
from app.local.host import LocalHost
from app.local.interrupts import interruptible
from app.local.records import DirectoryRecords
from app.local.sandboxes import local_baselines
from app.logs import redact
from app.network_tools.remote import mcp_servers
from app.network_tools.tools import outside_tools
from app.policy import Policy, PolicyError, capped
from app.runs.from_settings import configured_sandboxes, connect_models
from app.runs.pipeline import Pipeline
from app.runs.resources import Resources
from app.runs.run import Run
from app.settings import Settings, load_settings
from sandbox.errors import SandboxError


def local_resources(settings: Settings) -> Resources:
    sandboxes = replace(configured_sandboxes(settings), host_network=True)
    # Loaded before litellm starts loading in a thread, or the two race and print stray warnings.
    _ = sandboxes.docker.engine
    servers, models = mcp_servers(settings), connect_models(settings)
    return Resources(
        sandboxes=sandboxes,
        models=lambda: models,
        baselines=local_baselines(),
        outside=lambda policy: outside_tools(policy.tools, servers=servers),
    )


def local_models() -> Models:
    """For a command that can do without a model. Raises BadSettings if there is none."""
    return connect_models(load_settings())


def capped_config(config: Policy, operator: Policy | None) -> Policy:
    """Cap a `--config` policy, which may raise any budget that the operator does not set."""
    operator = operator or Policy()
    budget = config.budget.model_copy(update=operator.budget.model_dump(exclude_unset=True))
    return capped(config, operator.model_copy(update={"budget": budget}))


def drive(
    run: Run, host: LocalHost, records: DirectoryRecords, resources: Resources, scope: str
) -> tuple[Run, bool]:
    """Return the finished run, and whether a signal interrupted it."""
    cancelled = Event()
    sandboxes = replace(resources.sandboxes, scope=scope, run=run.id, cancelled=cancelled)
    interrupted = False
    with closing(Pipeline(host, records, replace(resources, sandboxes=sandboxes))) as pipeline:
        try:
            with interruptible(cancelled):
                while run.ending is None:
                    run = pipeline.advance(run)
                    run = host.steer(run)  # separately, so Ctrl-C at a question keeps the stage
        except KeyboardInterrupt:
            run, interrupted = run.ended("cancelled", "Interrupted."), True
        except Exception as error:
            run = run.ended("error", explain(error), log=_traceback_of_a_bug(error))
        if run.ending and run.ending.during == "work":
            with suppress(KeyboardInterrupt), interruptible(cancelled):
                pipeline.save_work()
        return pipeline.advance(run), interrupted


def explain(error: Exception) -> str:
    if _is_a_bug(error):
        return redact(f"Proofpatch itself failed, which is a bug: {type(error).__name__}: {error}")
    return redact(str(error))


def _traceback_of_a_bug(error: Exception) -> str:
    return redact("".join(traceback.format_exception(error))) if _is_a_bug(error) else ""


def _is_a_bug(error: Exception) -> bool:
    return not isinstance(error, ExplainedError | PolicyError | SandboxError | ModelError | OSError)
