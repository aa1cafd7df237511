"""Whether the commits that a change was built on are still fit to publish on."""

from collections.abc import Iterable

from app.github.repository import Repository
from app.runs.run import Run

_WORKFLOWS = ".github/workflows"


def in_history(repository: Repository, head: str | None, commit: str) -> bool:
    """Whether `commit` is in the history of `head`."""
    return head is not None and repository.merge_base(commit, head) == commit


def why_outdated(repository: Repository, commit: str, head: str) -> str:
    """Why no branch may start at `commit` now that the base is at `head`. Empty if one may."""
    if commit == head:
        return ""
    if not in_history(repository, head, commit):
        return "The base branch was force-pushed"  # we would bring back whatever was purged
    # GitHub takes a new branch with the old workflows for a change to them, which we may not make.
    if repository.object_id(commit, _WORKFLOWS) != repository.object_id(head, _WORKFLOWS):
        return "The base branch's workflows changed"
    return ""


def dropped_commit(
    repository: Repository, runs: Iterable[Run], merge_base: str | None, head: str
) -> str | None:
    """A base commit of these runs that the pull request's head has and its base branch lacks."""
    for commit in dict.fromkeys(run.base_commit for run in runs if run.base_commit):
        if not in_history(repository, merge_base, commit) and in_history(repository, head, commit):
            return commit
    return None
