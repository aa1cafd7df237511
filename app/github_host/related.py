"""Opens a related repository for the agent to read."""

import threading

from agent.tools.base import ToolError
from app.github.errors import GitHubError
from app.github.repository import Repository
from app.runs.run import Run
from app.services.mirrors import Mirrors
from app.services.registration import Registration
from sandbox.checkpoint import Checkpoint
from sandbox.errors import Cancelled, SandboxError


def readable_repository(registration: Registration, run: Run, name: str) -> tuple[int, Repository]:
    """Return the id and the client of a repository of the run's installation, or raise ToolError.

    A private one needs a requester who can write to it, or a line of policy in one repository would
    open every other. It is never read into a public repository's run.
    """
    installation_id = run.place.installation_id
    repository_id = registration.github.repository_id(installation_id, name)
    if repository_id is None:
        raise ToolError(f"The App is not installed on {name}.")
    repository = registration.github.repository(installation_id, repository_id)
    if repository.info().private:
        # Read now: `run` may date from before preflight, when this is not known.
        if not registration.repository(run.place).info().private:
            raise ToolError(f"{name} is private, and this repository is public.")
        if not repository.can_write(run.request.requester):
            raise ToolError(f"{run.request.requester} has no write permission on {name}.")
    return repository_id, repository


def open_related(
    registration: Registration, mirrors: Mirrors, run: Run, cancelled: threading.Event, name: str
) -> tuple[Checkpoint, str]:
    """Fetch a repository that the run may read, and return its mirror and its default head."""
    try:
        repository_id, repository = readable_repository(registration, run, name)
        if (head := repository.branch_head(repository.info().default_branch)) is None:
            raise ToolError(f"{name} is empty.")
        checkpoint = mirrors.open(repository_id, cancelled)
        mirrors.fetch(checkpoint, repository, head)
    except Cancelled:
        raise
    except (GitHubError, SandboxError) as error:
        raise ToolError(f"{name} cannot be read now: {error}") from error
    return checkpoint, head
