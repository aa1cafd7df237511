"""Which projects a change calls for, and which of its files matter to each."""

import posixpath
from collections.abc import Collection, Sequence
from typing import NamedTuple

from verifier.languages.file_kinds import (
    is_docs,
    is_infrastructure,
    is_lock_file,
    is_manifest,
    is_test,
)
from verifier.languages.registry import MARKERS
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
    projects: Sequence[Project], changed: Collection[str], tree: Collection[str]
) -> tuple[list[Scope], list[Project]]:
    """The projects to check, and those that depend on the change but are too many.

    `tree` has all of the repository's paths.
    """
    if len(projects) == 1:
        return [Scope(projects[0], True, frozenset())], []
    packages = {posixpath.dirname(p) for p in tree if posixpath.basename(p) in MARKERS} - {""}
    owners = {path: owners_of(path, projects) for path in changed}
    # A workspace's lock file changes along with the manifest of the member that asked.
    asked = [path for path in changed if is_manifest(path) and not is_lock_file(path)]
    telling = [p for p in changed if not (is_docs(p) or (is_lock_file(p) and _follows(p, asked)))]
    required = [each for each in projects if any(each in owners[path] for path in telling)]
    source = [path for path in telling if not is_test(path)]
    dependents = [
        project
        for project in projects
        if project not in required
        and any(_may_affect(path, owners[path], project, packages) for path in source)
    ]
    dependents = sorted(dependents if required or dependents else projects, key=_distance)
    chosen = [
        Scope(project, project in required, _foreign(project, owners))
        for project in (*required, *dependents[:MAX_DEPENDENTS])
    ]
    return chosen, dependents[MAX_DEPENDENTS:]


def owners_of(path: str, projects: Sequence[Project]) -> list[Project]:
    """The innermost projects around a file. Those of the file's own language are preferred.

    A project that builds the file into itself comes after them.
    """
    language = language_that_builds(path).name
    around = [project for project in projects if is_inside(path, project.path)]
    embedding = [project for project in around if language in project.embeds]
    around = [project for project in around if language in project.languages] or around
    inner = [one for one in around if all(is_inside(one.path, other.path) for other in around)]
    return inner + [project for project in embedding if project not in inner]


def _follows(lock: str, manifests: Collection[str]) -> bool:
    return any(is_inside(path, posixpath.dirname(lock) or ".") for path in manifests)


def _distance(project: Project) -> int:
    return len(project.needs)


def _may_affect(
    path: str, owners: Sequence[Project], project: Project, packages: Collection[str]
) -> bool:
    if _is_needed(path, project):
        return True
    if is_inside(path, project.path):
        # A project can import whatever lies within it, unless a workspace says what it needs.
        is_member = any(owner.recipe.setup_dir == project.path for owner in owners)
        return not is_member and language_that_builds(path).name in project.languages
    home = project.recipe.setup_dir
    is_loose = not any(is_inside(path, folder) for folder in packages if folder != home)
    if not is_loose or is_infrastructure(path) or posixpath.dirname(path).startswith("."):
        return False
    # Any project may read a file that belongs to none, or to the root of its workspace.
    return all(owner.path == home for owner in owners)


def _is_needed(path: str, project: Project) -> bool:
    return any(is_inside(path, folder) for folder in project.needs)


def _foreign(project: Project, owners: dict[str, list[Project]]) -> frozenset[str]:
    def is_foreign(path: str) -> bool:
        if not owners[path] or project in owners[path]:
            return False
        if is_inside(path, project.path):
            return is_test(path) and language_that_builds(path).name not in project.languages
        is_around = any(is_inside(project.path, owner.path) for owner in owners[path])
        return is_test(path) or not (is_around or _is_needed(path, project))

    return frozenset(filter(is_foreign, owners))
