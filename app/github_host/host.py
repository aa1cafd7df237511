"""Connects the pipeline to GitHub: fetches a run's commits, and posts its comments and result."""

import threading
from contextlib import suppress
from functools import partial
from typing import Any

from agent.budget import spending
from app.github.errors import GitHubRefused
from app.github_host.base_branch import in_history
from app.github_host.briefing import Briefing
from app.github_host.feedback_choice import answer_key
from app.github_host.pending_check import after_ending, after_pinning
from app.github_host.preflight import Preflight
from app.github_host.publisher import Publisher
from app.github_host.sealed_tests import inherited_tests
from app.github_host.sources import GitHubSources
from app.github_host.status import StatusComment, page_of
from app.runs.host import SEALED, Records
from app.runs.missing_content import missing_content
from app.runs.run import Place, Run
from app.runs.setup_stage import POLICY_DOCUMENT
from app.services.mirrors import Mirrors
from app.services.policies import Policies
from app.services.registration import Registration
from app.store.database import Database
from sandbox.checkpoint import Checkpoint
from templates import fit, render
from verifier.evidence.document import Evidence
from verifier.screening.screening import Screening

# Stands for the id of a question's comment that GitHub refused. Only a comment with a higher id can
# answer a question, and no id is higher than this, so nobody approves what they could not read.
NOT_POSTED = 2**63
# A longer patch is on the run's page only.
_INLINE_PATCH_BYTES = 20_000
# How long the report of a cancelled run waits for the commits that its patch is made against.
_FETCH_AFTER_CANCEL_SECONDS = 15


class GitHubHost:
    can_amend = True

    def __init__(
        self,
        database: Database,
        registration: Registration,
        mirrors: Mirrors,
        policies: Policies,
        records: Records,
        place: Place,
        cancelled: threading.Event,
    ) -> None:
        self._database = database
        self._registration = registration
        self._mirrors = mirrors
        self._records = records
        self._cancelled = cancelled
        self._repository = registration.repository(place)
        self._checkpoint = mirrors.open(place.repository_id, cancelled)
        briefing = Briefing(database, self._repository, self._checkpoint, records)
        self._preflight = Preflight(
            database, mirrors, policies, self._repository, self._checkpoint, briefing
        )
        self._status = StatusComment(registration)

    def close(self) -> None:
        self._status.close()

    def show_progress(self, run: Run) -> None:
        if run.ending is None and run.question is None:
            self._status.show(run)

    def prepare(self, run: Run) -> Run:
        run = self._preflight.pin(run)
        if run.ending:
            return run
        after_pinning(self._registration, run)
        self._checkpoint.sources = self._sources(self._checkpoint, run)  # the base may have moved
        run = run.but(missing=missing_content(self._checkpoint, run.base_commit))
        return run if run.kind in ("setup", "reproduce", "ask") else self._with_inherited_tests(run)

    def _with_inherited_tests(self, run: Run) -> Run:
        if run.moved_because:  # it has its tests already
            return run
        with self._database.read() as connection:
            found = inherited_tests(connection, run)
        if found is None:
            return run
        source, sealed = found
        self._records.keep(SEALED, sealed.model_dump_json().encode())
        # A fixer that starts afresh has seen no test, and gets a round of its own.
        if source.dispute and (run.kind != "fix" or run.carried):
            return run.but(dispute=source.dispute.but(standing=None))
        return run

    def checkpoint(self, run: Run) -> Checkpoint:
        head = [each.head_commit for each in (run.pull, run.request.follows) if each]
        mirrors, checkpoint = self._mirrors, self._checkpoint
        if not run.cancellable:  # publishing and reporting go on after the run is told to stop
            cancelled = run.ending and run.ending.outcome == "cancelled"
            seconds = _FETCH_AFTER_CANCEL_SECONDS if cancelled else None
            checkpoint = mirrors.open(run.place.repository_id, seconds=seconds)
        mirrors.fetch(checkpoint, self._repository, run.base_commit, *head)
        checkpoint.sources = checkpoint.sources or self._sources(checkpoint, run)
        return checkpoint

    def show_plan(self, run: Run) -> None:
        if not run.ending:  # or the report follows at once, and holds the plan
            self._status.show_now(run)

    def show_broken_base(self, run: Run, cause: str) -> None:
        self._status.show_broken_base(cause)

    def show_activity(self, text: str) -> None:
        self._status.show_activity(text)

    def ask(self, run: Run) -> int:
        """A question gets a comment of its own, which only a later comment can answer."""
        assert run.question is not None
        self._status.show_now(run)
        if run.question.kind == "plan":
            return self._comment(run, f"plan:{run.id}:{len(run.plan_feedback)}", "plan_question")
        key = f"question:{run.id}:{len(run.answers)}"
        if run.question.kind == "setup":
            return self._comment(run, key, "setup_question")
        patch = self._patch(run) if run.question.kind != "tool" else ""
        return self._comment(run, key, "question", patch=patch)

    def deliver(self, run: Run, evidence: Evidence) -> Run:
        checkpoint = self.checkpoint(run)
        return Publisher(self._database, self._registration, run, checkpoint, evidence).publish()

    def amend(self, run: Run, evidence: Evidence) -> None:
        checkpoint = self.checkpoint(run)
        Publisher(self._database, self._registration, run, checkpoint, evidence).amend()

    def report(self, run: Run) -> None:
        assert run.ending is not None
        evidence = self._records.evidence(run)
        after_ending(self._registration, run)
        if run.pull and run.new_title:
            self._repository.set_pull_title(
                run.pull.number, render("comments/title.txt.j2", run=run)
            )
        self._answer_threads(run)
        unpublished = (
            run.tree not in ("", run.head_tree, run.followed_tree) and run.ending.outcome != "fixed"
        )
        handed_over = unpublished and self._holds_no_secret(run, evidence)
        patch = self._patch(run) if handed_over else ""
        show = partial(self._status.show_as, run, spent=spending(self._records.entries()))
        if run.kind == "setup":
            file = (self._records.kept(POLICY_DOCUMENT) or b"").decode()
            show("setup_outcome", file=file)
        elif run.kind == "reproduce":
            show("reproduction", sealed=self._records.sealed())
        elif run.kind == "ask":
            show("answer")
        else:
            show("outcome", evidence=evidence, patch=patch)

    def _sources(self, checkpoint: Checkpoint, run: Run) -> GitHubSources:
        return GitHubSources(checkpoint, self._registration, run, self._cancelled)

    def _holds_no_secret(self, run: Run, evidence: Evidence | None) -> bool:
        """Whether the patch is safe to post. Unfinished work has no evidence, so scan it here."""
        if evidence:
            findings = evidence.guards
        elif self._checkpoint.has(run.tree):
            findings = Screening(self._checkpoint, run.base_commit, run.tree, run.policy).guards
        else:
            return False
        # The guards do not search a patch that is too large.
        return not any(each.guard in ("secret", "size") for each in findings)

    def _answer_threads(self, run: Run) -> None:
        assert run.ending is not None
        if run.kind != "revise" or run.pull is None or run.ending.outcome == "cancelled":
            return
        for thread in run.threads:
            body = fit("comments/thread.md.j2", run=run, answer=run.replies.get(str(thread.id), ""))
            with suppress(GitHubRefused):  # the thread has been deleted
                self._repository.reply(run.pull.number, thread.id, answer_key(run, thread), body)

    def _patch(self, run: Run) -> str:
        """The patch to show in a comment. Empty unless it fits, and would apply when copied."""
        patch = self._records.patch(run)
        if len(patch) > _INLINE_PATCH_BYTES or b"\r" in patch or b"\0" in patch:
            return ""
        base_head = self._repository.branch_head(run.base_branch)
        if not in_history(self._repository, base_head, run.base_commit):
            return ""  # its context lines may show what a force push has purged
        with suppress(UnicodeDecodeError):
            return patch.decode()
        return ""

    def _comment(self, run: Run, key: str, template: str, **values: Any) -> int:
        page = page_of(self._registration.links, run)
        body = fit(f"comments/{template}.md.j2", run=run, page=page, **values)
        comment = self._repository.put_comment(run.place.thread, key, body)
        return comment.id if comment else NOT_POSTED
