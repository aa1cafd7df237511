"""What a diagnosis tries next, as pure functions of what it has seen."""

from collections.abc import Iterator
from typing import Any

from app.diagnosis.keys import (
    as_yaml,
    changed,
    environment_of,
    merged,
    parse_proposal,
    with_environment,
)
from app.diagnosis.state import Diagnosis, Keys, ProjectResult, Proposal, Trial
from app.policy import PolicyError
from sandbox.recipe import NAMED_SERVICES
from verifier.verdict.log_text import head

MAX_GUESSES = 5
MAX_PROPOSALS = 3
MAX_MISTAKES = 3


def tried(diagnosis: Diagnosis, trial: Trial) -> Diagnosis:
    """Record a trial, and go on to the keys that the logs point at, if there are any."""
    diagnosis = _but(diagnosis, trials=[*diagnosis.trials, trial], due=None)
    if diagnosis.guesses < MAX_GUESSES:
        for keys, packages in _guesses(diagnosis):
            if _is_new(diagnosis, keys):
                diagnosis = _but(diagnosis, guesses=diagnosis.guesses + 1)
                if not packages:
                    return _but(diagnosis, due=keys)
                reason = f"The tests could not import what {', '.join(packages)} may provide."
                return _proposing(diagnosis, keys, by="logs", reason=reason)
    if diagnosis.best.runs:
        return stopped(diagnosis)
    if diagnosis.proposals >= MAX_PROPOSALS:
        return stopped(diagnosis, f"The model has had its {MAX_PROPOSALS} tries.")
    return diagnosis


def submitted(diagnosis: Diagnosis, text: str, reason: str) -> Diagnosis:
    """Take in the model's answer: as a proposal, or as a mistake that it is told about."""
    diagnosis, reason = _but(diagnosis, told=len(diagnosis.trials), feedback=""), head(reason, 600)
    try:
        proposed = parse_proposal(text)
    except PolicyError as error:
        return _sent_back(diagnosis, str(error))
    if not proposed:
        return stopped(diagnosis, f"The model has no keys to propose. {reason}".strip())
    keys = merged(diagnosis.best.policy_keys, proposed)
    if not _is_new(diagnosis, keys):
        return _sent_back(diagnosis, "Those keys have been tried already.")
    diagnosis = _but(diagnosis, proposals=diagnosis.proposals + 1)
    return _proposing(diagnosis, keys, by="model", reason=reason)


def approved(diagnosis: Diagnosis) -> Diagnosis:
    assert diagnosis.proposal is not None
    return _but(diagnosis, due=diagnosis.proposal.policy_keys, proposal=None)


def stopped(diagnosis: Diagnosis, reason: str = "") -> Diagnosis:
    return _but(diagnosis, stopped=reason)


def with_detected_services(trial: Trial) -> Keys:
    """The trial's keys, and the services that tests passed with although no key names them."""
    keys, paths = trial.policy_keys, [project.path for project in trial.projects]
    for project in trial.projects:
        detected = project.services and "services" not in environment_of(keys, project.path)
        if detected and project.test.passed:
            keys = with_environment(keys, paths, project.path, {"services": project.services})
    return keys


def _guesses(diagnosis: Diagnosis) -> Iterator[tuple[Keys, list[str]]]:
    """Keys worth trying, each with the packages that it would install."""
    *earlier, latest = diagnosis.trials
    # Keys that only changed the error are built on, since one need may hide the next.
    moved_on = all(_symptoms(latest) != _symptoms(trial) for trial in earlier)
    as_good = latest.passed >= diagnosis.best.passed
    for trial in [latest] * (moved_on and as_good) + [diagnosis.best]:
        keys, paths = trial.policy_keys, [project.path for project in trial.projects]
        for project in trial.projects:
            present = environment_of(keys, project.path).get("services", project.services)
            for item in project.test.services:
                if (services := _with_service(project, present, item)) != present:
                    yield with_environment(keys, paths, project.path, {"services": services}), []
        # Shared `packages` would make one project of those in a folder, and drop the other's tests.
        for project in trial.projects if len(set(paths)) == len(paths) else ():
            listed = environment_of(keys, project.path).get("packages", [])
            if new := [name for name in project.test.packages if name not in listed]:
                yield with_environment(keys, paths, project.path, {"packages": listed + new}), new


def _with_service(project: ProjectResult, services: list[Keys], wanted: Keys) -> list[Keys]:
    """The services, with the wanted one added or adjusted."""
    name = wanted["name"]
    present = next((each for each in services if each["name"] == name), None)
    item = present or {"name": name}
    running = next((each for each in project.services if each["name"] == name), {})
    if wanted["port"] not in (None, running.get("port", NAMED_SERVICES[name])):
        if present and project.test.state == "runs":
            return services  # a few tests want a second server, and the rest need this one
        item = item | {"port": wanted["port"]}
    if wanted["env"]:
        item = merged(item, {"env": wanted["env"]})
    return [item if each is present else each for each in services] + [item] * (not present)


def _symptoms(trial: Trial) -> list[object]:
    return [(each.problem, each.test.services, each.test.packages) for each in trial.projects]


def _is_new(diagnosis: Diagnosis, keys: Keys) -> bool:
    return all(keys != trial.policy_keys for trial in diagnosis.trials)


def _proposing(diagnosis: Diagnosis, keys: Keys, **about: Any) -> Diagnosis:
    text = as_yaml(changed(diagnosis.start, keys))
    return _but(diagnosis, proposal=Proposal(policy_keys=keys, text=text, **about))


def _sent_back(diagnosis: Diagnosis, mistake: str) -> Diagnosis:
    diagnosis = _but(diagnosis, mistakes=[*diagnosis.mistakes, mistake], feedback=mistake)
    if len(diagnosis.mistakes) >= MAX_MISTAKES:
        return stopped(diagnosis, f"The model's proposals could not be used. {mistake}")
    return diagnosis


def _but(diagnosis: Diagnosis, **changes: Any) -> Diagnosis:
    return diagnosis.model_copy(update=changes)
