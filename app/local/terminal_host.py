"""The host of a run in a terminal: it asks the user, and applies or saves the change."""

import shlex
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass

from agent.budget import spending
from app.local.apply import CannotApply, apply_change, check_applies
from app.local.host import LocalHost
from app.local.interrupts import uninterrupted
from app.local.person import Person, TypedAnswer
from app.local.records import DirectoryRecords
from app.local.repository import LocalRepository
from app.local.terminal import print_diff, print_evidence, print_markdown, say
from app.runs import rules
from app.runs.host import patch_name
from app.runs.run import Answer, Question, Run
from templates import fit
from verifier.evidence.document import Evidence

_PROMPTS = {
    "plan": "Go ahead? Answer y, n, `y: a note`, or what to change in the plan:",
    "tool": "Allow this call? Answer y, n, or what to do instead:",
    "risk": "Go on and verify it? [y/n]",
    "dependencies": "Install them and verify? [y/n]",
}


@dataclass(frozen=True)
class Choices:
    yes: bool = False
    dry_run: bool = False


class TerminalHost(LocalHost):
    def __init__(
        self, repository: LocalRepository, records: DirectoryRecords, choices: Choices
    ) -> None:
        super().__init__(repository.checkpoint, records)
        self.applied = False
        self._repository = repository
        self._choices = choices
        self._person = Person()
        self._plan_is_new = False
        self._change_is_shown = False

    def show_plan(self, run: Run) -> None:
        self._show("comments/plan.md.j2", run)
        self._plan_is_new = True

    def show_broken_base(self, run: Run, cause: str) -> None:
        say(f"The tests are broken before any change. {cause}\n`proofpatch init` looks for a cure.")

    def ask(self, run: Run) -> int:
        assert run.question is not None
        if run.question.kind in ("risk", "dependencies"):
            with redirect_stdout(sys.stderr):
                print_diff(self._records.patch(run))
        self._show(f"comments/{'plan' if run.question.kind == 'plan' else 'question'}.md.j2", run)
        return 0

    def steer(self, run: Run) -> Run:
        plan_is_new, self._plan_is_new = self._plan_is_new, False
        if self._choices.yes:
            if run.waiting:
                say("Approved by --yes.")
            return super().steer(run)
        if run.question and run.waiting:
            reply = self._person.ask(_PROMPTS[run.question.kind])
            return _answered(run, run.question, reply) if reply else _unanswered(run, run.question)
        # A plan that would go ahead on GitHub does so here, unless somebody is there to object.
        if plan_is_new and (reply := self._person.ask(_PROMPTS["plan"])):
            return _answered(run, Question(kind="plan", reasons=[]), reply)
        return run

    def deliver(self, run: Run, evidence: Evidence) -> Run:
        if self._person.at_terminal and not (self._choices.yes or self._choices.dry_run):
            with redirect_stdout(sys.stderr):  # stdout may be a file
                self._show_change(run)
            self._change_is_shown = sys.stdout.isatty()
        if self._choices.dry_run:
            return run.ended("fixed", f"This was a dry run. {self._obstacle(run)}".strip())
        if self._choices.yes and evidence.verdict not in ("proven", "passed"):
            return run.ended("fixed", "`--yes` applies only a proven or passed change.")
        if not self._choices.yes:
            # Said now, while the person can still clear the way.
            if obstacle := self._obstacle(run):
                say(obstacle)
            reply = self._person.ask("Apply this change to your work tree? [y/n]")
            if reply is None:
                return run.ended("fixed", "Nobody was there to approve applying it.")
            if reply.choice != "yes":
                return run.ended("cancelled", "You chose not to apply the change.")
        try:
            with uninterrupted():
                apply_change(self._repository, run.tree)
                self.applied = True
        except CannotApply as refusal:
            return run.ended("error", f"The change was not applied. {refusal}")
        return run.ended("fixed")

    def report(self, run: Run) -> None:
        super().report(run)
        if not self._change_is_shown:
            self._show_change(run)
        spent = spending(self._records.entries())
        print()
        print_markdown(fit("terminal/outcome.md.j2", run=run, applied=self.applied, spent=spent))
        sys.stdout.flush()
        say(f"\nThe run's records are in {self._records.directory}")
        if self._records.patch(run) and not self.applied:
            patch = self._records.directory / patch_name(run.tree)
            command = shlex.join(["git", "-C", str(self._repository.root), "apply", str(patch)])
            say(f"To apply the {'' if run.publishable else 'unverified '}patch yourself: {command}")

    def _obstacle(self, run: Run) -> str:
        try:
            check_applies(self._repository, run.tree)
        except CannotApply as refusal:
            return f"It cannot be applied as things stand. {refusal}"
        return ""

    def _show_change(self, run: Run) -> None:
        if evidence := self._records.evidence(run):
            print()
            print_diff(self._records.patch(run))
            print()
            print_evidence(evidence)
            if run.remarks:
                print()
                print_markdown(fit("terminal/remarks.md.j2", remarks=run.remarks))

    def _show(self, template: str, run: Run) -> None:
        with redirect_stdout(sys.stderr):
            print()
            print_markdown(fit(template, run=run, terminal=True, patch="", page=None))


def _answered(run: Run, question: Question, reply: TypedAnswer) -> Run:
    if question.kind == "plan" and reply.choice == "other":
        return rules.sent_back(run, reply.text)
    allowed = reply.choice == "yes"
    answer = Answer(question=question, by=run.request.requester, allowed=allowed, note=reply.text)
    return rules.answered(run, answer)


def _unanswered(run: Run, question: Question) -> Run:
    subject = {"plan": "The plan", "tool": f"A call to `{question.tool}`"}.get(question.kind)
    return run.ended(
        "needs_human",
        f"{subject or 'The change'} needs approval. {' '.join(question.reasons)}",
        advice="Run this in a terminal to decide. `--yes` would approve it.",
    )
