"""The ways in which a call to GitHub fails."""

import re

from app.errors import ExplainedError

_TOKEN = re.compile(r"gh[a-z]_[\w.-]{20,}|eyJ[\w-]+\.[\w-]+\.[\w-]+")


def _without_tokens(message: str) -> str:
    return _TOKEN.sub("[token]", message)


class GitHubError(ExplainedError):
    """A call to GitHub failed. The message never holds a token."""

    def __init__(self, message: str) -> None:
        super().__init__(_without_tokens(message))


class GitHubUnavailable(GitHubError):
    """An outage or a rate limit. Try again after `retry_after` seconds, which may be 0."""

    def __init__(self, message: str, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.retried = False


class NotAuthenticated(GitHubUnavailable):
    """GitHub answered 401. This counts as an outage, because the same request succeeds once a new
    token has reached all of GitHub's servers, a clock is corrected or a rotated key is in place."""


class GitHubRefused(GitHubError):
    """GitHub rejected the request itself, so sending it again will not help."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"GitHub answered {status}: {message}")
        self.status = status
        self.message = _without_tokens(message)


class InstallationGone(GitHubRefused):
    """The App was uninstalled or suspended, or can no longer reach this repository."""
