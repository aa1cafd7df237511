"""A project's runtimes, services, variables and system packages, and where each came from.

The policy comes first, then the job that tests the project, then the repository's other files.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from sandbox.recipe import Runtime, Service
from verifier.evidence.document import Fact
from verifier.languages.files import Files
from verifier.languages.job import Job
from verifier.languages.registry import DETECTORS
from verifier.languages.versions import Choice, choose
from verifier.policy import ServicePolicy, VerifierPolicy
from verifier.projects.declared import services as declared
from verifier.projects.declared.choice import job_for
from verifier.projects.declared.containers import read_compose_files, read_devcontainer
from verifier.projects.declared.settings import system_packages, usable_variables
from verifier.projects.declared.workflows import read_workflows

POLICY = "the policy"


@dataclass(frozen=True)
class Declarations:
    """A repository's jobs, read once for all of its projects."""

    root: Files

    @cached_property
    def jobs(self) -> list[list[Job]]:
        return read_workflows(self.root)

    @cached_property
    def for_developers(self) -> list[Job]:
        """The set-up for Copilot's agent, and the devcontainer. Neither runs tests."""
        copilot = [rows[0] for rows in self.jobs if "/copilot-setup-steps." in rows[0].source]
        return [*copilot, *filter(None, [read_devcontainer(self.root)])]


class Chosen(NamedTuple):
    """A language's runtime, and the row of its test job that uses it."""

    runtime: Choice
    job: Job


class Surroundings(NamedTuple):
    runtimes: tuple[Runtime, ...]
    services: tuple[Service, ...]
    env: Mapping[str, str]
    system_packages: tuple[str, ...]
    facts: tuple[Fact, ...]


def choose_runtime(
    declarations: Declarations,
    files: Files,
    language: str,
    policy: VerifierPolicy,
    others: Collection[str],
) -> Chosen:
    """`others` are the folders of the repository's other projects."""
    rules = DETECTORS[language].runtime
    rows = job_for(declarations.jobs, DETECTORS[language].runs_tests, files.workdir, others)
    if version := _configured_runtimes(policy).get(rules.name):
        choice = Choice((version,), rules.series_of(version), POLICY)
    else:
        choice = choose(rules, files, [rows, *([job] for job in declarations.for_developers)])
    named = ((row, rules.number(row.versions.get(rules.name, ""))) for row in rows)
    matching = (row for row, number in named if number and rules.series_of(number) == choice.series)
    return Chosen(choice, next(matching, rows[0] if rows else Job()))


def surroundings(
    declarations: Declarations, files: Files, chosen: Mapping[str, Chosen], policy: VerifierPolicy
) -> Surroundings:
    """`chosen` has the project's languages, the main one first."""
    environment, facts = policy.environment, []
    runtimes = {name: Runtime(name, (v,)) for name, v in _configured_runtimes(policy).items()}
    job = next((each.job for each in chosen.values()), Job())
    packages: list[str] = []
    # An image that the policy names has the runtimes and the packages that its author wants.
    if not environment.image:
        for language, (choice, _) in chosen.items():
            name = DETECTORS[language].runtime.name
            facts.append(Fact(what=name, value=choice.series, source=choice.source))
            if choice.versions:
                runtimes[name] = Runtime(name, choice.versions)
        for source in [job] if job.test else declarations.for_developers:
            if listed := system_packages(source):
                packages += listed
                facts.append(_fact("system packages", listed, source))

    source = next(_with_services(declarations, files, job, list(chosen)), job)
    env = usable_variables(source.test.env if source.test else source.env)
    containers = declared.containers_of(source)
    detected = declared.services_of(containers, source, env)
    services = _services(detected, policy)
    if len(services) < len(detected) or (source is not job and not services):
        env = {}  # its addresses are those of a service that is not started
    if taken := [s.name for s in services if any(s.name == other.name for other in detected)]:
        facts.append(_fact("services", taken, source))
    started = {service.image for service in services}
    if others := [
        c.image for c in containers if not (declared.kind_of(c.image) or c.image in started)
    ]:
        facts.append(_fact("services that need an `image` in the policy", others, source))
    for each, variables in ((job, _without_services(job, source)), (source, env)):
        if variables:
            facts.append(_fact("variables", sorted(variables), each))
    env = {**_without_services(job, source), **env}
    return Surroundings(tuple(runtimes.values()), services, env, tuple(packages), tuple(facts))


def _configured_runtimes(policy: VerifierPolicy) -> dict[str, str]:
    return {str(name): version for name, version in policy.environment.runtimes.items()}


def _without_services(job: Job, source: Job) -> dict[str, str]:
    """The test job's variables, where another file is what names the services."""
    return usable_variables(job.test.env) if job.test and job is not source else {}


def _with_services(
    declarations: Declarations, files: Files, job: Job, languages: Sequence[str]
) -> Iterator[Job]:
    if declared.containers_of(job):
        yield job
    # A job that tests without services is the best sign that the tests need none.
    if job.test and (job.containers or not any("compose" in c.text for c in job.commands)):
        return
    markers = [name for language in languages for name in DETECTORS[language].markers]
    lists = [name for name in files.names if re.fullmatch(r"[^/]*requirements.*\.txt", name)]
    manifests = " ".join(map(files.text, [*markers, *lists[:10]]))
    for other in (
        *declarations.for_developers,
        *read_compose_files(declarations.root, files.workdir),
    ):
        kinds = ((c, declared.kind_of(c.image)) for c in declared.containers_of(other))
        if used := [c for c, kind in kinds if kind and declared.has_client(kind, manifests)]:
            yield replace(other, containers=tuple(used), commands=())


def _services(detected: Sequence[Service], policy: VerifierPolicy) -> tuple[Service, ...]:
    if policy.environment.services is None:
        # A policy's own commands may start the server, and ours would take its port.
        return tuple(s for s in detected if not declared.is_started_by(s.name, policy.all_commands))
    by_name = {service.name: service for service in detected}
    return tuple(_configured(keys, by_name.get(keys.name)) for keys in policy.environment.services)


def _configured(keys: ServicePolicy, detected: Service | None) -> Service:
    """What the policy leaves unsaid is as the job has it."""
    service = detected or Service(keys.name)
    return replace(
        service,
        versions=(keys.version,) if keys.version else service.versions,
        image=keys.image,
        port=keys.port or service.port,
        env={**service.env, **keys.env},
    )


def _fact(what: str, values: Sequence[str], job: Job) -> Fact:
    return Fact(what=what, value=", ".join(values), source=job.source)
