"""The one pipeline behind serve, demo and fix. Each stage can be run again after a crash."""

from collections.abc import Callable
from concurrent.futures import wait
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import NoReturn

from agent.checkout import Checkout
from agent.fixer import FIXER
from agent.loop import Agent
from agent.prompts import untrusted
from agent.reviewer import review
from agent.secret_files import secret_files
from agent.stops import Finished, Planned
from agent.task import TaskRefused, Thread, revision_request
from agent.waiting import in_background
from app.policy import PolicyError
from app.runs import rules, setup_stage
from app.runs.host import Host, Records, bundle_name, evidence_name, patch_name
from app.runs.resources import Resources
from app.runs.run import Run
from app.settings import BadSettings
from sandbox.errors import (
    Cancelled,
    EngineUnavailable,
    FetchFailed,
    PatchDoesNotApply,
    SandboxError,
    SetupFailed,
)
from sandbox.recipe import Environment, Recipe
from templates import fit
from verifier.evidence.document import Evidence
from verifier.evidence.signing import sign
from verifier.projects.project import Project
from verifier.projects.relock import relocked
from verifier.projects.resolve import resolve_projects
from verifier.projects.together import commands_from_the_root, joint_recipe
from verifier.screening.guards import forbidden_paths
from verifier.screening.risk import predict
from verifier.screening.screening import Screening
from verifier.verify import Verifier

_FEEDBACK_BYTES = 16_000


class Pipeline:
    """Drives one run, and holds its container between stages. The caller retries after outages."""

    def __init__(self, host: Host, records: Records, resources: Resources) -> None:
        self._host = host
        self._records = records
        self._resources = resources
        self._sandboxes = replace(resources.sandboxes, progress=self._progress)
        self._open, self._agents_container = ExitStack(), ExitStack()
        self._agents_recipe: Recipe | None = None
        self._cached_projects: tuple[Project, ...] | None = None
        self._cached_verifier: Verifier | None = None
        self._cached_agent: Agent[Planned | Finished] | None = None

    def close(self) -> None:
        """Stop the work in the background, and remove the run's containers."""
        self._sandboxes.cancelled.set()
        with self._open:
            self._agents_container.close()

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
            "report": self._report,
        }
        try:
            return stages[run.stage](run)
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
        if self._cached_agent is not None:
            self.close()
            self._sandboxes.cancelled.clear()
            with self._cached_agent as agent, suppress(SandboxError):  # or keep the last save
                agent.save()

    def may_cancel(self, run: Run) -> bool:
        """A run can be cancelled until publishing begins, since that is never left half done."""
        begun = (e.data["stage"] for e in self._records.entries() if e.kind == "run.stage")
        return run.cancellable or (run.stage == "publish" and "publish" not in begun)

    def _preflight(self, run: Run) -> Run:
        # A run that comes back from publishing gets a new base.
        self._cached_projects = self._cached_verifier = None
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
        self._environment(run)
        return run.but(stage="plan" if run.kind == "fix" else "work")

    def _plan(self, run: Run) -> Run:
        self._start_baseline(run)
        agent = self._agent(run)
        agent.tell("task", run.task, "plan")
        for number, feedback in enumerate(run.plan_feedback):
            request = f"A maintainer asks for a different plan: {feedback}"
            agent.tell(f"replan:{number}", request, "plan")
        stop = agent.run()
        if not isinstance(stop, Planned):
            return self._keeping_patch(rules.agent_stopped(run, stop))
        files = stop.plan.files
        predicted, forbidden = predict(files, run.policy.risk), forbidden_paths(files, run.policy)
        run = rules.planned(run, stop.plan, predicted, forbidden)
        if not run.question:
            self._host.show_plan(run)
        return run

    def _work(self, run: Run) -> Run:
        self._baseline(run)
        if self._cached_agent and self._agents_recipe != self._recipe(run):
            # The base's tests work only with another set-up, which the agent needs as well.
            self._agents_container.close()
            self._cached_agent = None
        agent = self._agent(run)
        agent.tell("work", _instructions(run), "work")
        if run.verdict == "rejected":
            report = fit("evidence/repair.md.j2", _FEEDBACK_BYTES, evidence=self._evidence(run))
            # It quotes what the tests printed, which anyone who can write a test can choose.
            feedback = f"The verifier rejected your change.\n\n{untrusted(report, 'checks')}"
            agent.tell(f"repair:{run.repairs}", feedback, "repair")
        stop = agent.run()
        assert not isinstance(stop, Planned), "only planning offers submit_plan"
        replies = (e for e in FIXER.own(self._records.entries()) if e.kind == "reply")
        run = run.but(models=sorted({reply.data["model"] for reply in replies}))
        return self._keeping_patch(rules.agent_stopped(run, stop))

    def _gate(self, run: Run) -> Run:
        screening = self._screening(run)
        if screening.guards:
            return run.but(stage="verify")  # which rejects it, and runs nothing
        if question := rules.gate_question(run, screening.risk, screening.needs_install):
            return run.but(question=question)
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
            evidence = self._verifier(run).verify(
                self._candidate(run),
                planned_files=run.plan.files if run.plan and run.kind == "fix" else None,
                new_setup=rules.may_install(run),
                ours=run.kind != "verify",
            )
            self._records.keep(evidence_name(run), evidence.model_dump_json().encode())
        evidence = self._evidence(run)
        if key := self._resources.signing_key:
            self._records.keep(bundle_name(run), sign(evidence, self._records.patch(run), key))
        self._records.append("run.verdict", {"tree": run.tree, "verdict": evidence.verdict})
        return rules.judged(run, evidence)

    def _review(self, run: Run) -> Run:
        checkpoint, models = self._host.checkpoint(run), self._resources.models()
        diff = checkpoint.diff(run.base_commit, self._candidate(run), binary=False)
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

    def _report(self, run: Run) -> Run:
        self.close()  # so that no container is left by the time the report is read
        run = self._with_saved_work(run)
        self._host.report(run)
        return run.but(stage="done")

    def _with_saved_work(self, run: Run) -> Run:
        """A run that is cut short keeps the agent's files, as the journal last saved them."""
        ending, cut_short = run.ending, ("cancelled", "error", "needs_human")
        if not ending or ending.during != "work" or ending.outcome not in cut_short:
            return run
        try:
            checkpoint, models = self._host.checkpoint(run), self._resources.models()
            checkout = Checkout(checkpoint, run.base_commit, _no_workspace, _start_tree(run))
            tree = Agent(FIXER, self._records, models, run.policy, checkout).tree()
        except (SandboxError, BadSettings):
            return run  # the report matters more, and the journal still has the files
        if tree == (_start_tree(run) or checkpoint.tree_of(run.base_commit)):
            return run
        return self._keeping_patch(rules.with_candidate(run, tree))

    def _projects(self, run: Run) -> tuple[Project, ...]:
        """Resolved once from the base, for the agent and the verifier alike."""
        if self._cached_projects is None:
            checkpoint = self._host.checkpoint(run)
            # Variables that are read from a file reach the agent's container.
            secret = secret_files(
                checkpoint.entries(run.base_commit), run.policy.tools.secret_files
            )
            listed = dict.fromkeys(secret if run.policy.tools.secret_files else ())
            tree = checkpoint.overlay(run.base_commit, listed) if listed else run.base_commit
            self._cached_projects = resolve_projects(checkpoint, tree, run.policy)
        return self._cached_projects

    def _recipe(self, run: Run) -> Recipe:
        """For the agent's container."""
        return joint_recipe(self._verifier(run).projects())

    def _environment(self, run: Run) -> Environment:
        """The agent's environment, built if it is not cached."""
        checkpoint = self._host.checkpoint(run)
        return self._sandboxes.environment(checkpoint, run.base_commit, self._recipe(run))

    def _verifier(self, run: Run) -> Verifier:
        if self._cached_verifier is None:
            self._cached_verifier = Verifier(
                self._sandboxes,
                self._host.checkpoint(run),
                run.base_commit,
                run.policy,
                self._projects(run),
                self._resources.baselines,
                progress=self._progress,
            )
        return self._cached_verifier

    def _agent(self, run: Run) -> Agent[Planned | Finished]:
        if self._cached_agent is None:
            checkpoint, projects = self._host.checkpoint(run), self._projects(run)
            environment = self._environment(run)
            self._agents_recipe = environment.recipe
            checkout = Checkout(
                checkpoint,
                run.base_commit,
                lambda commit, tree: self._sandboxes.workspace(
                    environment, checkpoint, commit, tree, long_lived=True
                ),
                start_tree=_start_tree(run),
                test_command=projects[0].test_command if len(projects) == 1 else None,
                workdir=environment.recipe.workdir,
                suites=commands_from_the_root(projects) if len(projects) > 1 else (),
            )
            agent = Agent(
                FIXER,
                self._records,
                self._resources.models(),
                run.policy,
                checkout,
                outside=self._resources.outside(run.policy),
                cancelled=self._sandboxes.cancelled,
                spent_today=self._resources.spent_today,
            )
            self._cached_agent = self._agents_container.enter_context(agent)
        for answer in run.answers:
            if answer.question.kind == "tool":
                self._cached_agent.answer(answer.question.call_id, answer.allowed, answer.note)
        return self._cached_agent

    def _start_baseline(self, run: Run) -> None:
        """The base's tests run while the agent plans. The work stage waits for them."""
        self._verifier(run)  # made here, so that two threads do not each make one
        # A failure is dropped here, since the work stage asks again and meets the same one.
        self._open.callback(wait, [in_background(partial(self._baseline, run))])

    def _baseline(self, run: Run) -> None:
        # Among several projects, it is not yet known whose tests will be needed.
        if len(self._projects(run)) == 1:
            self._verifier(run).baseline()

    def _keeping_patch(self, run: Run) -> Run:
        if run.tree and self._records.kept(patch_name(run.tree)) is None:
            patch = self._host.checkpoint(run).diff(run.base_commit, run.tree)
            self._records.keep(patch_name(run.tree), patch)
        return run

    def _candidate(self, run: Run) -> str:
        """The run's tree, made again from its patch if this machine has never seen it."""
        checkpoint = self._host.checkpoint(run)
        if checkpoint.has(run.tree):
            return run.tree
        if checkpoint.apply(run.base_commit, self._records.patch(run)) != run.tree:
            raise PatchDoesNotApply(
                "The stored patch does not give the tree that it was made from."
            )
        return run.tree

    def _needs_install_approval(self, run: Run) -> bool:
        """Whether an earlier release let the run past the gate on another tree's approval."""
        unapproved = run.granted and not rules.may_install(run)
        return bool(unapproved and self._screening(run).needs_install)

    def _screening(self, run: Run) -> Screening:
        tree = self._candidate(run)
        checkpoint, ours = self._host.checkpoint(run), run.kind != "verify"
        return Screening(checkpoint, run.base_commit, tree, run.policy, ours=ours)

    def _evidence(self, run: Run) -> Evidence:
        return Evidence.model_validate_json(self._records.kept(evidence_name(run)) or b"")

    def _progress(self, text: str) -> None:
        self._records.append("run.progress", {"text": text})


def _start_tree(run: Run) -> str | None:
    return run.head_tree if run.kind == "revise" else None


def _no_workspace(_commit: str, _tree: str) -> NoReturn:
    raise Cancelled("The run has ended.")


def _instructions(run: Run) -> str:
    if run.kind == "revise":
        threads = [Thread(str(each.id), each.path, each.line, each.text) for each in run.threads]
        parts = [run.task, revision_request(run.request.instructions, threads)]
        if run.ci_failure:
            parts += ["The repository's CI fails on it.", untrusted(run.ci_failure, "CI log")]
        return "\n\n".join(parts)
    notes = [
        answer.note for answer in run.answers if answer.question.kind == "plan" and answer.note
    ]
    return "\n".join(f"The maintainer adds: {note}" for note in notes)
