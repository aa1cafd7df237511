"""The one pipeline behind serve, demo and fix. Each stage can be run again after a crash."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

from agent.budget import spending
from agent.chat import ModelUnavailable
from agent.fixer import FIXER
from agent.reviewer import review
from agent.stops import Planned
from agent.task import TaskRefused
from agent.tester import TESTER
from agent.waiting import in_background, result_of
from app.policy import PolicyError
from app.runs import ask_stage, dispute, kept_patch, rules, setup_stage
from app.runs.blind_tests import BlindTests
from app.runs.fixer_work import FixerWork
from app.runs.formatting import formatted
from app.runs.host import (
    SEALED,
    Host,
    Records,
    bundle_name,
    disputed_name,
    evidence_name,
    patch_name,
)
from app.runs.judging import Judging
from app.runs.resources import Resources
from app.runs.run import Cost, Run
from app.runs.telling import with_sight
from app.runs.workbench import Workbench
from app.settings import BadSettings
from sandbox.errors import (
    Cancelled,
    EngineUnavailable,
    FetchFailed,
    SandboxError,
    SetupFailed,
)
from verifier.evidence.document import Evidence
from verifier.evidence.opinion import Sealed
from verifier.patch.large_files import write_patch
from verifier.projects.relock import relocked
from verifier.screening.guards import forbidden_paths
from verifier.screening.risk import predict
from verifier.screening.screening import Screening
from verifier.verdict.opinion import after_dispute


class Pipeline:
    """Drives one run, and holds its container between stages. The caller retries after outages."""

    def __init__(self, host: Host, records: Records, resources: Resources) -> None:
        self._host = host
        self._records = records
        self._resources = resources
        self._sandboxes = replace(resources.sandboxes, progress=self._progress)
        self._background = ExitStack()
        self._fixer = FixerWork(records, resources)
        self._judging = Judging(records, resources, self._background)
        self._cached_bench: Workbench | None = None
        self._base_tried: Future[None] | None = None
        self._tester: Future[Sealed] | None = None

    def close(self) -> None:
        """Stop the work in the background, and remove the run's containers."""
        self._sandboxes.cancelled.set()
        with self._background:
            self._fixer.close()

    def advance(self, run: Run) -> Run:
        """Do one stage. Call it again until the run is `waiting`, or its stage is "done"."""
        if run.question and not run.question.shown:
            shown = run.question.but(shown=True, comment_id=self._host.ask(run))
            return run.but(question=shown)
        self._records.append("run.stage", {"stage": run.stage})
        stages: dict[str, Callable[[Run], Run]] = {
            "preflight": self._preflight,
            "plan": self._plan,
            "work": self._work,
            "gate": self._gate,
            "verify": self._verify,
            "review": self._review,
            "publish": self._publish,
            "setup": self._setup,
            "reproduce": self._reproduce,
            "ask": self._ask,
            "report": self._report,
        }
        try:
            return self._with_testers_cost(_conceding(stages[run.stage], run))
        except (Cancelled, EngineUnavailable, FetchFailed):
            raise
        except SetupFailed as error:
            advice = "Describe the project's set-up under `environment` in the policy file."
            return run.ended("error", str(error), log=error.log, advice=advice)
        except (SandboxError, PolicyError, TaskRefused, BadSettings) as error:
            if run.stage == "report":
                raise
            return run.ended("error", str(error))

    def save_work(self) -> None:
        """Save the agent's files as of its last finished call, after a stage was cut short."""
        self.close()
        self._sandboxes.cancelled.clear()
        self._fixer.save()

    def may_cancel(self, run: Run) -> bool:
        """A run can be cancelled until publishing begins, since that is never left half done."""
        begun = (e.data["stage"] for e in self._records.entries() if e.kind == "run.stage")
        return run.cancellable or (run.stage == "publish" and "publish" not in begun)

    def _preflight(self, run: Run) -> Run:
        # A run that comes back from publishing gets a new base.
        self._cached_bench = None
        run = self._host.prepare(run)
        if run.ending:
            return run
        if run.kind == "setup":
            return run.but(stage="setup")
        if run.tree:  # a pull request's head, or an earlier run's change: no agent is needed
            return self._keeping_patch(run).but(stage="gate")
        if self._resources.spent_today() >= (daily := run.policy.budget.daily_dollars):
            reason = f"The repository's runs have used up its daily budget of ${daily:.2f}."
            return run.ended("stopped", reason, cause="daily_budget")
        self._resources.models()
        self._bench(run).environment()
        return run.but(stage={"fix": "plan", "revise": "work"}.get(run.kind, run.kind))

    def _plan(self, run: Run) -> Run:
        self._try_base(run)  # while the agent plans and works
        if not rules.is_sure_to_ask(run):
            self._start_tester(run)
        stop = self._fixer.plan(run, self._bench(run))
        run = with_sight(run, FIXER.own(self._records.entries()))
        if not isinstance(stop, Planned):
            return self._keeping_patch(rules.agent_stopped(run, stop))
        files = stop.plan.files
        predicted, forbidden = predict(files, run.policy.risk), forbidden_paths(files, run.policy)
        run = rules.planned(run, stop.plan, predicted, forbidden)
        if not run.question:
            self._host.show_plan(run)
        return run

    def _work(self, run: Run) -> Run:
        self._start_tester(run)
        stop = self._fixer.work(run, self._bench(run), self._try_base(run))
        run = run.but(models=self._fixer.models_used())
        stopped = dispute.agent_stopped if run.in_dispute else rules.agent_stopped
        run = stopped(run, stop)
        if run.stage == "gate":
            run = formatted(run, self._bench(run), self._host.checkpoint(run), self._records)
        return self._keeping_patch(run)

    def _gate(self, run: Run) -> Run:
        screening = self._screening(run)
        if screening.guards:
            return run.but(stage="verify")  # which rejects it, and runs nothing
        if question := rules.gate_question(run, screening.risk, screening.needs_install):
            return dispute.conceded(run) if run.in_dispute else run.but(question=question)
        if screening.needs_install and run.kind != "verify" and not run.carried:
            # If this fails, so does the verifier's own set-up, and its evidence says why.
            with suppress(SetupFailed):
                checkpoint = self._host.checkpoint(run)
                tree = relocked(self._sandboxes, checkpoint, run.base_commit, run.tree, run.policy)
                run = self._keeping_patch(rules.with_candidate(run, tree))
            run = rules.allowed_to_install(run)  # the approval extends to the new lock files
        return run.but(stage="verify")

    def _verify(self, run: Run) -> Run:
        if self._records.kept(evidence_name(run)) is None:
            if self._needs_install_approval(run):
                return run.but(stage="gate")
            evidence = self._gather_evidence(run)
            stored = evidence.model_dump_json().encode()
            if disputed := dispute.opened(run, evidence):
                self._records.keep(disputed_name(run), stored)
                self._records.append("run.verdict", {"tree": run.tree, "verdict": evidence.verdict})
                return disputed
            self._records.keep(evidence_name(run), stored)
        evidence = self._evidence(run)
        self._judging.sign(run, evidence, bundle_name(run))
        self._records.append("run.verdict", {"tree": run.tree, "verdict": evidence.verdict})
        run = rules.judged(run, evidence)
        return dispute.judged(run) if run.in_dispute else run

    def _gather_evidence(self, run: Run) -> Evidence:
        stored = self._records.kept(disputed_name(run))
        evidence = Evidence.model_validate_json(stored) if stored else self._judge(run)
        shown = run.dispute
        return after_dispute(evidence, [shown.test.id], shown.answer) if shown else evidence

    def _judge(self, run: Run) -> Evidence:
        may_run = not self._screening(run).guards
        if run.kind != "verify" or may_run:
            self._start_tester(run)
        return self._judging.judge(
            run,
            self._bench(run),
            self._sealed_tests,
            are_ready=may_run and (self._tester is None or self._tester.done()),
            marks_later=self._host.can_amend,
        )

    def _review(self, run: Run) -> Run:
        checkpoint, models = self._host.checkpoint(run), self._resources.models()
        diff = write_patch(checkpoint, run.base_commit, self._candidate(run), binary=False)
        text = diff.decode(errors="replace")
        cancelled, withheld = self._sandboxes.cancelled, run.policy.tools.secret_files
        remarks = review(
            self._records, models, run.task, text, cancelled, withheld, run.policy.budget
        )
        return run.but(remarks=remarks, stage="publish")

    def _publish(self, run: Run) -> Run:
        self._candidate(run)
        return self._host.deliver(run, self._evidence(run))

    def _setup(self, run: Run) -> Run:
        resources = replace(self._resources, sandboxes=self._sandboxes)
        return setup_stage.advance(run, self._host.checkpoint(run), self._records, resources)

    def _reproduce(self, run: Run) -> Run:
        self._try_base(run).result()
        sealed = self._blind_tests(run).write()
        if sealed.problems and not sealed.sha256:  # the tester handed in nothing
            return run.ended("error", " ".join(sealed.problems))
        return run.ended("reproduced" if sealed.reproducing else "not_reproduced")

    def _ask(self, run: Run) -> Run:
        return ask_stage.answer(run, self._bench(run), self._records, self._resources)

    def _report(self, run: Run) -> Run:
        published = run.pull and run.ending and run.ending.outcome in ("fixed", "verified")
        if published and self._judging.has_loose_ends(run):
            self._fixer.close()
            self._host.report(self._with_testers_cost(run))
            with suppress(SandboxError):  # the published evidence says what it lacks
                self._candidate(run)
                self._host.amend(run, self._judging.marked(run, self._bench(run)))
        self.close()  # so that no container is left by the time the last report is read
        run = self._with_testers_cost(self._with_saved_work(run))
        self._host.report(run)
        return run.but(stage="done")

    def _with_saved_work(self, run: Run) -> Run:
        """A run that is cut short keeps the agent's files, as the journal last saved them."""
        ending, cut_short = run.ending, ("cancelled", "error", "needs_human")
        if not ending or ending.during != "work" or ending.outcome not in cut_short:
            return run
        try:
            tree = self._fixer.saved_tree(run, self._host.checkpoint(run))
        except (SandboxError, BadSettings):
            return run  # the report matters more, and the journal still has the files
        return self._keeping_patch(rules.with_candidate(run, tree)) if tree else run

    def _bench(self, run: Run) -> Workbench:
        if self._cached_bench is None:
            self._cached_bench = Workbench(
                self._sandboxes,
                self._host.checkpoint(run),
                run.base_commit,
                run.policy,
                self._resources.baselines,
                self._progress,
            )
        return self._cached_bench

    def _try_base(self, run: Run) -> Future[None]:
        """Run the base's tests in the background, and say at once if they are broken."""

        def attempt(bench: Workbench) -> None:
            if cause := bench.try_base():
                self._host.show_broken_base(run, cause)

        if self._base_tried is None:
            self._base_tried = in_background(partial(attempt, self._bench(run)))
            self._background.callback(wait, [self._base_tried])
        return self._base_tried

    def _start_tester(self, run: Run) -> None:
        if run.needs_tester and not (self._tester or self._records.kept(SEALED)):
            with suppress(BadSettings):  # a verification needs no model
                self._tester = in_background(self._blind_tests(run).write_if_possible)
                self._background.callback(wait, [self._tester])

    def _blind_tests(self, run: Run) -> BlindTests:
        models, spent_today = self._resources.models(), self._resources.spent_today
        images = run.attachments.images
        return BlindTests(self._bench(run), self._records, models, run.task, spent_today, images)

    def _sealed_tests(self) -> Sealed | None:
        if self._tester:
            if not self._tester.done():
                self._progress("Waiting for the tester.")
            sealed = result_of(self._tester, self._sandboxes.cancelled)
            self._records.keep(SEALED, sealed.model_dump_json().encode())  # even if it failed
        return self._records.sealed()

    def _with_testers_cost(self, run: Run) -> Run:
        return run.but(tester_cost=Cost.of(spending(TESTER.own(self._records.entries()))))

    def _keeping_patch(self, run: Run) -> Run:
        if run.tree and self._records.kept(patch_name(run.tree)) is None:
            kept_patch.keep(run, self._host.checkpoint(run), self._records, self._progress)
        return run

    def _candidate(self, run: Run) -> str:
        checkpoint = self._host.checkpoint(run)
        from_journal = partial(self._fixer.saved_tree, run, checkpoint)
        kept_patch.restore(run, checkpoint, self._records, from_journal)
        return run.tree

    def _needs_install_approval(self, run: Run) -> bool:
        """Whether an earlier release let the run past the gate on another tree's approval."""
        unapproved = run.granted and not rules.may_install(run)
        return bool(unapproved and self._screening(run).needs_install)

    def _screening(self, run: Run) -> Screening:
        tree = self._candidate(run)
        checkpoint, ours = self._host.checkpoint(run), run.kind != "verify"
        cancelled = self._sandboxes.cancelled
        return Screening(
            checkpoint, run.base_commit, tree, run.policy, ours=ours, cancelled=cancelled
        )

    def _evidence(self, run: Run) -> Evidence:
        return Evidence.model_validate_json(self._records.kept(evidence_name(run)) or b"")

    def _progress(self, text: str) -> None:
        self._records.append("run.progress", {"text": text})
        self._host.show_activity(text)


def _conceding(stage: Callable[[Run], Run], run: Run) -> Run:
    """A failure during a dispute must not cost the change that was verified before it."""
    try:
        return stage(run)
    except (Cancelled, EngineUnavailable, FetchFailed):
        raise
    except (SandboxError, ModelUnavailable):
        if run.in_dispute and not run.ending:
            return dispute.conceded(run)
        raise
