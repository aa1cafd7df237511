"""Runs every check, in parallel, and reports them in a fixed order."""

import queue
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from app.doctor import containers, github, model, storage
from app.doctor.check import Check, attempt, skipped
from app.keys import signing_key
from app.settings import PREFIX, BadSettings, Settings, load_settings, load_settings_without

PATIENCE_SECONDS = 90


class Group(NamedTuple):
    names: Sequence[str]
    run: Callable[[Settings], Iterator[Check]]
    # If one of these is wrong, its default would send credentials to the wrong place.
    addresses: tuple[str, ...] = ()


GROUPS = (
    Group(containers.NAMES, containers.check_containers),
    Group(storage.NAMES, storage.check_storage),
    Group(github.NAMES, github.check_github, ("github_url", "github_api_url")),
    Group(model.NAMES, model.check_model, ("model_api_base", "model_options")),
)


def run_checks(patience: float = PATIENCE_SECONDS) -> Iterator[Check]:
    settings, wrong = _usable_settings()
    deadline = time.monotonic() + patience
    started = [
        (skipped(name, "settings") for name in group.names)
        if wrong.intersection(group.addresses)
        else _start(group, settings, deadline)
        for group in GROUPS
    ]
    yield attempt("settings", _settings, "Correct or unset what is named.")
    for checks in started:
        yield from checks


def _usable_settings() -> tuple[Settings, set[str]]:
    """The settings with a default in place of each wrong value, and the names of those."""
    try:
        return load_settings(), set()
    except BadSettings as error:
        wrong = {name.lower() for name in re.findall(rf"{PREFIX}(\w+):", str(error))}
    return load_settings_without(wrong), wrong


def _settings() -> str:
    settings = load_settings()
    if settings.policy or settings.mcp_servers:
        from app.network_tools.remote import mcp_servers
        from app.runs.from_settings import operator_policy

        operator_policy(settings)
        mcp_servers(settings)
    if settings.signing_key:
        signing_key(settings, app_key="")
    closed = f" The operator's view is closed until {PREFIX}OPERATOR_TOKEN is set."
    return f"Every value is valid.{'' if settings.operator_token else closed}"


def _start(group: Group, settings: Settings, deadline: float) -> Iterator[Check]:
    found: queue.Queue[Check] = queue.Queue()

    def work() -> None:
        for check in group.run(settings):
            found.put(check)

    # A daemon, so that a service that never answers cannot keep the command from ending.
    threading.Thread(target=work, daemon=True).start()
    return _collect(group.names, found, deadline)


def _collect(names: Sequence[str], found: queue.Queue[Check], deadline: float) -> Iterator[Check]:
    for position, name in enumerate(names):
        try:
            yield found.get(timeout=max(deadline - time.monotonic(), 0))
        except queue.Empty:
            cure = "Check that the service is running, and that no firewall drops its traffic."
            yield Check(name, "failed", "No answer came in time.", cure)
            yield from (skipped(later, name) for later in names[position + 1 :])
            return
