"""Runs one case through the pipeline, and then through its hidden tests."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event

from agent.budget import spending
from app.evaluation.cases import Case, Problem, file_name
from app.evaluation.hidden_tests import Judgement, judge
from app.evaluation.results import CaseResult
from app.local.cache import cache_directory
from app.local.driver import capped_config, drive, explain
from app.local.host import LocalHost
from app.local.interrupts import interruptible
from app.local.records import DirectoryRecords
from app.local.trace import show_entry
from app.policy import Policy, capped, read_policy
from app.runs.resources import Resources
from app.runs.run import Request, Run
from verifier.projects.resolve import resolve_projects
from verifier.verify import Verifier


@dataclass(frozen=True)
class Evaluator:
    model: str
    resources: Resources
    directory: Path
    repos: str | None
    config: Policy | None
    operator: Policy | None

    def evaluate(self, case: Case) -> CaseResult:
        """Run and judge a case. A failure becomes its result, and only Ctrl-C is raised."""
        try:
            return self._attempt(case.id, case.prepare(cache_directory(), self.repos))
        except Exception as error:
            return CaseResult(id=case.id, model=self.model, outcome="error", reason=explain(error))

    def _attempt(self, case_id: str, problem: Problem) -> CaseResult:
        started = time.monotonic()
        request = Request(requester="eval", title=problem.title, body=problem.body)
        run = Run(request=request, base_commit=problem.commit, policy=self._policy(problem))
        directory = self.directory / "runs" / f"{file_name(case_id)}-{run.id}"
        records = DirectoryRecords(directory, show_entry)
        host = LocalHost(problem.checkpoint, records)
        run, interrupted = drive(run, host, records, self.resources, problem.scope)
        if interrupted:
            raise KeyboardInterrupt
        assert run.ending is not None
        seconds, spent = time.monotonic() - started, spending(records.entries())
        judgement = self._judge(problem, run, records)
        delivered = run.ending.outcome == "fixed"
        return CaseResult(
            id=case_id,
            model=self.model,
            outcome=run.ending.outcome,
            reason=run.ending.reason,
            verdict=run.verdict,
            hidden_tests=judgement.result,
            hidden_detail=judgement.detail,
            resolved=delivered and judgement.result == "passed",
            patch=records.patch(run).decode(errors="surrogateescape") if delivered else "",
            steps=spent.steps,
            tokens=spent.tokens,
            dollars=spent.dollars,
            seconds=round(seconds, 1),
            records=str(directory.relative_to(self.directory)),
        )

    def _judge(self, problem: Problem, run: Run, records: DirectoryRecords) -> Judgement:
        if not records.patch(run):
            return Judgement("not_run", "There is no patch.")
        sandboxes = replace(
            self.resources.sandboxes, scope=problem.scope, run=run.id, cancelled=Event()
        )
        checkpoint, commit, baselines = problem.checkpoint, problem.commit, self.resources.baselines
        projects = resolve_projects(checkpoint, commit, run.policy)
        verifier = Verifier(sandboxes, checkpoint, commit, run.policy, projects, baselines)
        evidence = records.evidence(run)
        new_setup = bool(evidence and evidence.new_setup)
        records.append("run.progress", {"text": "Running the hidden tests."})
        try:
            with interruptible(sandboxes.cancelled):
                return judge(problem, verifier, run.tree, new_setup=new_setup)
        except Exception as error:  # the model's work is paid for, and its prediction stands
            return Judgement("not_run", explain(error))

    def _policy(self, problem: Problem) -> Policy:
        if self.config:
            policy = capped_config(self.config, self.operator)
        else:
            policy = capped(read_policy(problem.checkpoint, problem.commit), self.operator)
        packages = [*policy.environment.packages, *problem.packages]
        environment = policy.environment.model_copy(update={"packages": packages})
        return policy.model_copy(update={"environment": environment})
