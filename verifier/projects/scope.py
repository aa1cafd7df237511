"""Which projects a change calls for, and which of its files matter to each."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from verifier.languages.file_kinds import declares_dependencies, is_docs, is_test
from verifier.patch.paths import is_inside
from verifier.projects.ownership import language_that_builds
from verifier.projects.project import Project

# Beyond this many, projects that only depend on the change are named and not run.
MAX_DEPENDENTS = 8


class Scope(NamedTuple):
    project: Project
    # False for one that only depends on what changed. If it cannot run, the others still count.
    required: bool
    # The changed paths that belong to some other project, and cannot affect this one.
    foreign: frozenset[str]


def scopes(
    projects: Sequence[Project], changed: Collection[str]
) -> tuple[list[Scope], list[Project]]:
    """The projects to check, and those that depend on the change but are too many."""
    owners = {path: owner_of(path, projects) for path in changed}
    telling = [path for path in changed if not is_docs(path)] or list(changed)
    source = [path for path in telling if not is_test(path)]
    # A lock file at a workspace's root changes along with the manifest of the member that asked.
    direct = [path for path in telling if not declares_dependencies(path)] or telling
    direct += [path for path in telling if (owner := owners[path]) and owner.path != "."]
    required = [p for p in projects if any(owners[path] is p for path in direct)]
    dependents = [p for p in projects if p not in required and _is_affected(p, source, owners)]
    if not (required or dependents):
        dependents = list(projects)
    dependents.sort(key=lambda project: len(project.needs))
    chosen = [
        Scope(project, project in required or len(projects) == 1, _foreign(project, owners))
        for project in (*required, *dependents[:MAX_DEPENDENTS])
    ]
    return chosen, dependents[MAX_DEPENDENTS:]


def owner_of(path: str, projects: Sequence[Project]) -> Project | None:
    """The innermost project around a file. One of the file's own language is preferred."""
    language = language_that_builds(path).name
    around = [project for project in projects if is_inside(path, project.path)]
    return max(around, key=lambda p: (language in p.languages, _depth(p.path)), default=None)


def _depth(path: str) -> int:
    return 0 if path == "." else path.count("/") + 1


def _is_affected(
    project: Project, source: Collection[str], owners: dict[str, Project | None]
) -> bool:
    home = project.recipe.setup_dir
    for path in source:
        if _is_needed(path, project):
            return True
        # What a workspace installs is shared, and so are the settings at its root.
        is_shared = home is not None and (path.rpartition("/")[0] or ".") == home
        if is_shared and not any(owners[other] for other in source if "/" in other):
            return True
    return False


def _is_needed(path: str, project: Project) -> bool:
    return any(is_inside(path, folder) for folder in project.needs)


def _foreign(project: Project, owners: dict[str, Project | None]) -> frozenset[str]:
    def is_foreign(path: str, owner: Project | None) -> bool:
        if owner is project:
            return False
        if is_test(path):
            return owner is not None and not is_inside(path, project.path)
        # What is in a project around this one may be anything that this one reads.
        return bool(
            owner and not _is_needed(path, project) and not is_inside(project.path, owner.path)
        )

    return frozenset(path for path, owner in owners.items() if is_foreign(path, owner))
