"""Whether the commits that a change was built on are still fit to publish on."""

from collections.abc import Iterable

from app.github.repository import Repository

_WORKFLOWS = ".github/workflows"


def holds(repository: Repository, head: str | None, commit: str) -> bool:
    """Whether `commit` is in the history of `head`."""
    return head is not None and repository.merge_base(commit, head) == commit


def why_outdated(repository: Repository, commit: str, head: str) -> str:
    """Why no branch may start at `commit`, now that the base branch is at `head`, or else ""."""
    if commit == head:
        return ""
    if not holds(repository, head, commit):
        return "The base branch was force-pushed"  # we would bring back whatever was purged
    # GitHub takes a new branch with the old workflows for a change to them, which we may not make.
    if repository.object_id(commit, _WORKFLOWS) != repository.object_id(head, _WORKFLOWS):
        return "The base branch's workflows changed"
    return ""


def dropped_commit(
    repository: Repository, built_on: Iterable[str], merge_base: str | None, head: str
) -> str | None:
    """The first of `built_on` that a pull request's head holds and its base branch does not."""
    for commit in dict.fromkeys(filter(None, built_on)):
        if not holds(repository, merge_base, commit) and holds(repository, head, commit):
            return commit
    return None
