"""The host of an unattended run: it approves whatever is asked, and changes no repository."""

from agent.task import guard_task
from app.local.records import DirectoryRecords
from app.runs import rules
from app.runs.missing_content import missing_content
from app.runs.run import Answer, Run
from sandbox.checkpoint import Checkpoint
from verifier.evidence.document import Evidence


class LocalHost:
    """Its runs come with their base commit and their policy already set."""

    can_amend = False

    def __init__(self, checkpoint: Checkpoint, records: DirectoryRecords) -> None:
        self._checkpoint = checkpoint
        self._records = records

    def prepare(self, run: Run) -> Run:
        task = guard_task(run.request.title, run.request.body)
        missing = missing_content(self._checkpoint, run.base_commit)
        return run.but(task=task.text, flags=list(task.flags), missing=missing)

    def checkpoint(self, run: Run) -> Checkpoint:
        return self._checkpoint

    def show_plan(self, run: Run) -> None:
        """Show nothing, since the trace holds the plan."""

    def show_broken_base(self, run: Run, cause: str) -> None:
        """Show nothing, since nobody is watching."""

    def show_activity(self, text: str) -> None:
        """Show nothing, since the trace holds it."""

    def ask(self, run: Run) -> int:
        return 0

    def steer(self, run: Run) -> Run:
        """Answer or end a run that is waiting. The driver calls this after each stage."""
        if run.question is None or not run.waiting:
            return run
        answer = Answer(question=run.question, by=run.request.requester, allowed=True)
        return rules.answered(run, answer)

    def deliver(self, run: Run, evidence: Evidence) -> Run:
        return run.ended("fixed")

    def amend(self, run: Run, evidence: Evidence) -> None:
        """Never called, since `deliver` gets the whole evidence."""

    def report(self, run: Run) -> None:
        self._records.keep("run.json", run.model_dump_json(indent=2).encode())
