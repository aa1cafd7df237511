"""What the pipeline needs from where it runs: GitHub, or a terminal."""

from collections.abc import Callable
from typing import Protocol

from agent.journal import Journal
from app.runs.run import Run
from sandbox.checkpoint import Checkpoint
from verifier.evidence.document import Evidence
from verifier.evidence.opinion import Sealed

# The name of the document that holds the tester's tests.
SEALED = "sealed-tests.json"


class Host(Protocol):
    """Any method may be called again after a crash, and must then not act twice."""

    # Whether what `deliver` has shown can be added to, so that it need not wait for the hunks.
    can_amend: bool

    def prepare(self, run: Run) -> Run:
        """Pin the base commit, the policy and the task, or end the run."""

    def checkpoint(self, run: Run) -> Checkpoint:
        """A checkpoint that holds the run's commits."""

    def show_plan(self, run: Run) -> None:
        """Show a plan that needs no approval."""

    def show_broken_base(self, run: Run, cause: str) -> None:
        """Say that the base's tests are broken. This is called on another thread."""

    def show_activity(self, text: str) -> None:
        """Say, if there is room for it, what is being done. This is called on any thread."""

    def ask(self, run: Run) -> int:
        """Show `run.question`, and return its comment's id, or 0 where there are no comments."""

    def deliver(self, run: Run, evidence: Evidence) -> Run:
        """Publish or apply the judged tree, and end the run."""

    def amend(self, run: Run, evidence: Evidence) -> None:
        """Show this evidence in place of what was delivered. It has the same verdict."""

    def report(self, run: Run) -> None:
        """Say how the run ended."""


class Records(Journal, Protocol):
    """A run's journal, and the documents kept beside it."""

    def keep(self, name: str, data: bytes) -> None: ...

    def kept(self, name: str) -> bytes | None: ...

    def patch(self, run: Run) -> bytes:
        return self.kept(patch_name(run.tree)) or b""

    def evidence(self, run: Run) -> Evidence | None:
        stored = fullest(self.kept, evidence_name(run))
        return Evidence.model_validate_json(stored) if stored else None

    def sealed(self) -> Sealed | None:
        stored = self.kept(SEALED)
        return Sealed.model_validate_json(stored) if stored else None


def patch_name(tree: str) -> str:
    return f"{tree}.patch"


def evidence_name(run: Run) -> str:
    return f"{_judged(run)}.evidence.json"


def disputed_name(run: Run) -> str:
    """Evidence waits under this name for the fixer's answer, since a document never changes."""
    return f"{_judged(run)}.disputed.json"


def bundle_name(run: Run) -> str:
    return f"{_judged(run)}.bundle.json"


def loose_ends_name(run: Run) -> str:
    return f"{_judged(run)}.loose-ends.json"


def marked_name(name: str) -> str:
    """Evidence, or its bundle, gets a second version once the untested code is marked in it."""
    return f"marked.{name}"


def fullest(read: Callable[[str], bytes | None], name: str) -> bytes | None:
    return read(marked_name(name)) or read(name)


def _judged(run: Run) -> str:
    """Names a run's evidence by its tree, and by its base too once the run has changed base."""
    return f"{run.tree}.{run.base_commit}" if run.moved_because else run.tree
