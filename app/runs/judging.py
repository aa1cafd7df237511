"""Gets a run's evidence and keeps it: the verdict first, and later where a reviewer should look."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from pydantic import TypeAdapter

from agent.waiting import in_background
from app.runs import rules
from app.runs.host import Records, bundle_name, evidence_name, loose_ends_name, marked_name
from app.runs.resources import Resources
from app.runs.run import Run
from app.runs.workbench import Workbench
from verifier.checks.four_trees.loose_ends import LooseEnds
from verifier.evidence.document import Evidence
from verifier.evidence.opinion import Independent, Sealed
from verifier.evidence.signing import sign

_LOOSE_ENDS = TypeAdapter(list[LooseEnds])


@dataclass(frozen=True)
class Judging:
    records: Records
    resources: Resources
    # Closing it waits for what was started in the background.
    background: ExitStack

    def judge(
        self,
        run: Run,
        bench: Workbench,
        sealed_tests: Callable[[], Sealed | None],
        *,
        are_ready: bool,
        marks_later: bool,
    ) -> Evidence:
        """`sealed_tests` waits for the tester, unless they `are_ready` to be run on the tree."""
        ours, new_setup = run.kind != "verify", rules.may_install(run)
        trying: Future[Independent] | None = None
        if are_ready and not new_setup and (sealed := sealed_tests()):
            trying = in_background(partial(bench.second_opinion.try_on, run.tree, sealed))
            self.background.callback(wait, [trying])
        # A follow-up also holds a contributor's files, which no plan names.
        plan = run.plan if run.kind == "fix" and not run.followed_tree else None
        evidence, ends = bench.verifier.judge(
            run.tree,
            planned_files=plan.files if plan else None,
            new_setup=new_setup,
            ours=ours,
            to_first_failure=rules.may_repair(run),
        )
        # The fixer reads a rejected change's evidence, which must hold nothing of the tester's.
        if ours and (evidence.verdict == "rejected" or evidence.blocked):
            return evidence
        if not marks_later:
            evidence = bench.verifier.mark(evidence, ends)
        elif ends:
            self.records.keep(loose_ends_name(run), _LOOSE_ENDS.dump_json(ends))
        if sealed := sealed_tests():
            return bench.second_opinion.add_to(evidence, sealed, trying.result if trying else None)
        return evidence

    def has_loose_ends(self, run: Run) -> bool:
        return self.records.kept(loose_ends_name(run)) is not None

    def marked(self, run: Run, bench: Workbench) -> Evidence:
        """The evidence of a run that has loose ends, with its untested code marked."""
        evidence, name = self.records.evidence(run), marked_name(evidence_name(run))
        assert evidence is not None
        if self.records.kept(name) is None:
            ends = _LOOSE_ENDS.validate_json(self.records.kept(loose_ends_name(run)) or b"")
            evidence = bench.verifier.mark(evidence, ends)
            self.records.keep(name, evidence.model_dump_json().encode())
        self.sign(run, evidence, marked_name(bundle_name(run)))
        return evidence

    def sign(self, run: Run, evidence: Evidence, name: str) -> None:
        if key := self.resources.signing_key:
            self.records.keep(name, sign(evidence, self.records.patch(run), key))
