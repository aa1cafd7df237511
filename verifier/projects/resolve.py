"""Resolves a repository's projects from its files. The policy overrides what is detected."""

from collections import Counter
from dataclasses import replace
from fnmatch import fnmatchcase

from sandbox.checkpoint import Checkpoint
from sandbox.errors import SetupFailed
from sandbox.snapshot import directories_of
from verifier.languages.file_kinds import is_test
from verifier.languages.files import Files
from verifier.policy import ProjectPolicy, Section, VerifierPolicy
from verifier.projects.assemble import Assembler
from verifier.projects.layout import Place, find_places, place_at
from verifier.projects.project import Project


def resolve_projects(
    checkpoint: Checkpoint, tree: str, policy: VerifierPolicy
) -> tuple[Project, ...]:
    """At least one. Runs nothing, so the same tree and policy always give the same projects."""
    root = Files(checkpoint, tree, ".", is_test)
    wanted = _configured(root, policy) or [(place, policy) for place in find_places(root)]
    assembler = Assembler(root, [place.path for place, _ in wanted])
    found = [assembler.project(place, keys) for place, keys in wanted]
    if not policy.projects:
        found = [project for project in found if project.test_command]
    if not found:
        return (assembler.project(Place(policy.environment.workdir), policy),)
    sharing = Counter(project.path for project in found)
    return tuple(
        _named(project, sharing[project.path] > 1) if len(found) > 1 else project
        for project in found
    )


def _configured(root: Files, policy: VerifierPolicy) -> list[tuple[Place, VerifierPolicy]]:
    if policy.projects:
        return [
            (place_at(root, path), _own(policy, item))
            for item in policy.projects
            for path in _folders(root, item.path)
        ]
    environment = policy.environment
    # These keys describe one project, so nothing else is looked for.
    describes_one = environment.setup is not None or environment.image or environment.packages
    if (
        describes_one
        or environment.workdir != "."
        or policy.checks.commands
        or policy.checks.report
    ):
        return [(Place(environment.workdir), policy)]
    return []


def _folders(root: Files, pattern: str) -> list[str]:
    """`packages/*` stands for each folder there."""
    folders = {".", *directories_of(root.names)}
    alike = (f for f in folders if f.count("/") == pattern.count("/") and fnmatchcase(f, pattern))
    if found := [pattern] if pattern in folders else sorted(set(alike) - {"."}):
        return found
    raise SetupFailed(f"The policy's `projects` names {pattern}, and there is no such folder.")


def _own(policy: VerifierPolicy, item: ProjectPolicy) -> VerifierPolicy:
    """The policy with an item's keys in place. Variables and runtimes are merged name by name."""
    shared, own = policy.environment, item.environment
    keys = _given(own)
    keys |= {"env": shared.env | own.env, "runtimes": shared.runtimes | own.runtimes}
    return policy.model_copy(
        update={
            "environment": shared.model_copy(update=keys),
            "checks": policy.checks.model_copy(update=_given(item.checks)),
        }
    )


def _given(section: Section) -> dict[str, object]:
    """By value, since a policy that was stored with a run has every key."""
    return {name: getattr(section, name) for name in section.model_dump(exclude_defaults=True)}


def _named(project: Project, shares_its_folder: bool) -> Project:
    name = "the root" if project.path == "." else project.path
    if shares_its_folder and project.languages:
        name = f"{name} ({project.languages[0]})"
    facts = tuple(fact.model_copy(update={"project": name}) for fact in project.facts)
    return replace(project, name=name, facts=facts)
