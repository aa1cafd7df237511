"""The sandbox's errors. Each class says whether the host, the project or a limit is the cause."""

from threading import Event


class SandboxError(Exception):
    """The base class. Its message can be shown to a user."""


class EngineUnavailable(SandboxError):
    """An outage of Docker or the host. Never the fault of a patch or a model."""


class EngineUnfit(SandboxError):
    """The engine answers, but cannot be used as it is set up. Trying again would not help."""

    def __init__(self, cause: str, cure: str) -> None:
        super().__init__(f"{cause} {cure}")
        self.cause = cause
        self.cure = cure


class Cancelled(SandboxError):
    """Somebody asked for the work to stop."""

    def __init__(self, message: str = "The work was stopped.") -> None:
        super().__init__(message)


class ContainerLost(SandboxError):
    """A command killed the container, or made it stop answering."""


class SetupFailed(SandboxError):
    """The project's environment could not be built."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


class TooLarge(SandboxError):
    """Something is over a stated limit."""


class GitError(SandboxError):
    """Git refused an operation on a checkpoint."""


class FetchFailed(GitError):
    """The source of a fetch did not answer, or does not have the ref."""


class PatchDoesNotApply(GitError):
    """`git apply` refused a patch. The message names the file."""


def raise_if(cancelled: Event) -> None:
    if cancelled.is_set():
        raise Cancelled("The run was cancelled.")
