"""Which failures are temporary outages, and how long to wait before trying again."""

from sqlalchemy.exc import InterfaceError, InternalError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from agent.chat import ModelUnavailable
from app.github.errors import GitHubUnavailable
from sandbox.checkpoint import FetchInProgress
from sandbox.errors import EngineUnavailable, FetchFailed, GitError

# After this many crashes with no progress between them, the work itself is the likely cause.
MAX_CRASHES = 4

# Postgres reports a session that timed out, or a server that became a replica, as internal.
DATABASE_OUTAGES = (OperationalError, InterfaceError, InternalError, PoolTimeout)
# An OSError here is the host's own: a full disk, or too many open files.
OUTAGES = (
    GitHubUnavailable,
    FetchFailed,
    EngineUnavailable,
    ModelUnavailable,
    OSError,
    *DATABASE_OUTAGES,
)

_LONGEST_PAUSE = 120
# The model gets few rounds, since each already includes the model client's own retries.
_MODEL_ROUNDS = 4


def may_be_damage(error: BaseException) -> bool:
    """Whether a damaged mirror could be the cause."""
    is_busy = isinstance(error, FetchInProgress)
    return isinstance(error, GitError | FileNotFoundError) and not is_busy


def pause_after(error: BaseException, earlier_failures: int, patience: float) -> float | None:
    """Seconds until the next try, or None when it is time to give up."""
    if isinstance(error, ModelUnavailable) and earlier_failures >= _MODEL_ROUNDS:
        return None
    pauses = [min(2 ** min(n, 10), _LONGEST_PAUSE) for n in range(earlier_failures + 1)]
    if sum(pauses) > patience:
        return None
    return float(max(pauses[-1], getattr(error, "retry_after", 0)))
