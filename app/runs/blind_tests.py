"""Has the tester write tests from the task and the base alone, and seals them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from agent.chat import Models, ModelUnavailable
from agent.images import Image
from agent.loop import Agent
from agent.stops import Asking, Failed, Stopped
from agent.tester import TESTER, Submission, last_submission
from app.runs.host import SEALED, Records
from app.runs.workbench import Workbench
from sandbox.errors import Cancelled, EngineUnavailable, FetchFailed, SandboxError
from sandbox.redaction import without_logins
from verifier.evidence.opinion import Sealed

_MAX_SUMMARY = 1500


@dataclass(frozen=True)
class BlindTests:
    """All its state is in the run's records, so it carries on after a restart."""

    bench: Workbench
    records: Records
    models: Models
    task: str
    spent_today: Callable[[], float] = lambda: 0
    images: Sequence[Image] = ()

    def write(self) -> Sealed:
        """Raises if the model or the sandbox fails."""
        if sealed := self.records.sealed():
            return sealed
        self.bench.try_base()  # which may show that the tests need another set-up
        sealed = self._round("task", self.task, self.images)
        if sealed.sha256 and sealed.problems:
            with suppress(ModelUnavailable):  # what was handed in before still counts
                feedback = TESTER.prompt("problems", problems=sealed.problems)
                sealed = self._round("problems", feedback)
        self.records.keep(SEALED, sealed.model_dump_json().encode())
        return sealed

    def write_if_possible(self) -> Sealed:
        """For a run that goes on without. Only what stops the whole run is raised."""
        try:
            return self.write()
        except (Cancelled, EngineUnavailable, FetchFailed):
            raise
        except (SandboxError, ModelUnavailable) as error:
            return _nothing(without_logins(str(error)))

    def _round(self, key: str, text: str, images: Sequence[Image] = ()) -> Sealed:
        bench = self.bench
        # Its container closes before anything is sealed, so it never waits on another.
        with Agent(
            TESTER,
            self.records,
            self.models,
            bench.policy,
            bench.checkout(),
            cancelled=bench.sandboxes.cancelled,
            spent_today=self.spent_today,
            news=bench.news,
        ) as agent:
            agent.tell(key, text, "test", images=images)
            while isinstance(stop := agent.run(), Asking):
                agent.answer(stop.call_id, False, "It needs approval, which a tester cannot get.")
        # If the second round comes to nothing, what was handed in before still counts.
        if submission := last_submission(self.records.entries()):
            return self._seal(submission, agent.tree())
        assert isinstance(stop, Stopped | Failed)
        return _nothing(stop.reason)

    def _seal(self, handed: Submission, tree: str) -> Sealed:
        sealed = Sealed()
        if handed.files or handed.script:
            seal = self.bench.second_opinion.seal
            sealed = seal(tree, handed.files, handed.script, handed.script_command)
        return sealed.model_copy(update={"summary": handed.summary[:_MAX_SUMMARY]})


def _nothing(cause: str) -> Sealed:
    return Sealed(problems=[f"The tester did not finish. {cause}"])
