"""Tells the fixer what a run asks of it, and holds its container from one stage to the next."""

from concurrent.futures import Future
from contextlib import ExitStack, suppress
from typing import NoReturn

from agent.checkout import Checkout
from agent.fixer import FIXER
from agent.loop import Agent
from agent.prompts import untrusted
from agent.stops import Asking, Failed, Finished, Planned, Stopped
from agent.waiting import result_of
from app.runs.host import Records
from app.runs.resources import Resources
from app.runs.revision import revision_instructions
from app.runs.run import Run
from app.runs.telling import tell_task
from app.runs.workbench import Workbench
from sandbox.checkpoint import Checkpoint
from sandbox.errors import Cancelled, SandboxError
from templates import fit

_FEEDBACK_BYTES = 16_000


class FixerWork:
    def __init__(self, records: Records, resources: Resources) -> None:
        self._records, self._resources = records, resources
        self._container = ExitStack()
        self._agent: Agent[Planned | Finished] | None = None

    def close(self) -> None:
        self._container.close()

    def plan(self, run: Run, bench: Workbench) -> Planned | Finished | Asking | Stopped | Failed:
        agent = self._resumed(run, bench)
        tell_task(agent, "task", run)
        for number, feedback in enumerate(run.plan_feedback):
            request = f"A maintainer asks for a different plan: {feedback}"
            agent.tell(f"replan:{number}", request, "plan")
        return agent.run()

    def work(
        self, run: Run, bench: Workbench, base_tried: Future[None]
    ) -> Finished | Asking | Stopped | Failed:
        """The fixer does not wait for the base's tests, but its last word does."""
        agent = self._resumed(run, bench)
        was_asked = run.plan_feedback or any(a.question.kind == "plan" for a in run.answers)
        agent.tell("work", _instructions(run), "work", keeps=not was_asked)
        if run.in_dispute and run.dispute:
            agent.tell("dispute", FIXER.prompt("dispute", test=run.dispute.test), "repair")
        if run.verdict == "rejected":
            evidence = self._records.evidence(run)
            report = fit("evidence/repair.md.j2", _FEEDBACK_BYTES, evidence=evidence)
            # It quotes what the tests printed, which anyone who can write a test can choose.
            feedback = f"The verifier rejected your change.\n\n{untrusted(report, 'checks')}"
            agent.tell(f"repair:{run.repairs}", feedback, "repair")
        stop = agent.run()
        if isinstance(stop, Finished):
            result_of(base_tried, bench.sandboxes.cancelled)
            # It may have given up on tests that could not run in the container that it had.
            if stop.outcome != "fixed" and agent.renew_container():
                agent.tell("new_setup", FIXER.prompt("try_again"), "work")
                stop = agent.run()
        assert not isinstance(stop, Planned), "only planning offers submit_plan"
        return stop

    def models_used(self) -> list[str]:
        replies = (e for e in FIXER.own(self._records.entries()) if e.kind == "reply")
        return sorted({reply.data["model"] for reply in replies})

    def save(self) -> None:
        """Save the files as of the last finished call, in a new container."""
        if self._agent is not None:
            with self._agent as agent, suppress(SandboxError):  # or keep the last save
                agent.save()

    def saved_tree(self, run: Run, checkpoint: Checkpoint) -> str | None:
        """The files as the journal last saved them, if they differ from those at the start."""
        checkout = Checkout(checkpoint, run.base_commit, _no_workspace, run.start_tree)
        tree = Agent(FIXER, self._records, self._resources.models(), run.policy, checkout).tree()
        return None if tree == (run.start_tree or checkpoint.tree_of(run.base_commit)) else tree

    def _resumed(self, run: Run, bench: Workbench) -> Agent[Planned | Finished]:
        if self._agent is None:
            agent = Agent(
                FIXER,
                self._records,
                self._resources.models(),
                run.policy,
                bench.checkout(run.start_tree, long_lived=True),
                outside=self._resources.outside(run.policy),
                cancelled=bench.sandboxes.cancelled,
                spent_today=self._resources.spent_today,
                news=bench.news,
                setup=bench.remedies,
            )
            self._agent = self._container.enter_context(agent)
        for answer in run.answers:
            if answer.question.kind == "tool":
                self._agent.answer(answer.question.call_id, answer.allowed, answer.note)
        return self._agent


def _no_workspace(_commit: str, _tree: str) -> NoReturn:
    raise Cancelled("The run has ended.")


def _instructions(run: Run) -> str:
    if run.kind == "revise":
        return revision_instructions(run)
    notes = [
        answer.note for answer in run.answers if answer.question.kind == "plan" and answer.note
    ]
    return "\n".join(f"The maintainer adds: {note}" for note in notes)
