"""What one check found, and how to run one so that its failure hides no other."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from app.logs import redact
from sandbox.errors import EngineUnfit


@dataclass(frozen=True)
class Check:
    name: str
    result: Literal["passed", "failed", "skipped"]
    detail: str
    cure: str | None = None


class CheckFailed(Exception):
    def __init__(self, cause: str, cure: str) -> None:
        super().__init__(cause)
        self.cause = cause
        self.cure = cure


def attempt(name: str, probe: Callable[[], str], usual_cure: str) -> Check:
    """Run `probe`, which returns what it found or raises. An error may bring its own cure."""
    try:
        return Check(name, "passed", redact(probe()))
    except (CheckFailed, EngineUnfit) as error:
        return Check(name, "failed", redact(error.cause), redact(error.cure))
    except Exception as error:
        return Check(name, "failed", redact(str(error) or type(error).__name__), redact(usual_cure))


def skipped(name: str, needed: str) -> Check:
    return Check(name, "skipped", f"Needs the {needed} check to pass.")
