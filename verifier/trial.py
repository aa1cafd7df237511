"""The test check: runs the suite on the four trees, and rules on what they show."""

from dataclasses import replace

from verifier import comparison, rulings, trust
from verifier.baseline import Baseline
from verifier.changes.find import changed_code
from verifier.evidence.document import Check, Comparison, NamedTest
from verifier.patch import paths
from verifier.patch.diff import Diff
from verifier.proof import Proof, Prover
from verifier.reruns import AT_ONCE, find_flaky, patience, run_all
from verifier.runners.bench import Bench, Orders
from verifier.runners.results import ReportedTest, SuiteRun
from verifier.runners.text import last_words
from verifier.tally import including, listed, never_run, tally
from verifier.trees import Trees
from verifier.verdict import Judged, Ruling, count


class Trial:
    """A is the base, B the patch, C its source under the old tests, D the reverse."""

    def __init__(self, bench: Bench, baseline: Baseline, trees: Trees, diff: Diff) -> None:
        self._bench, self._baseline, self._trees, self._diff = bench, baseline, trees, diff
        self._base = baseline.run
        self._edited = {change.path for change in trees.test_side}
        self.changes = changed_code(f for f in diff.files if f.path not in self._edited)
        self.patch = SuiteRun()
        self.proof = Proof()
        self.tests: Comparison | None = None
        self._old_tests: SuiteRun | None = None
        self._new_tests: SuiteRun | None = None
        self._narrowed: list[str] = []
        self._notes: list[str] = []

    def judge(self) -> Judged:
        self._run_trees()
        command = self._bench.test_command or ""
        if ruling := trust.distrust(self._base, self.patch, self._old_tests, command):
            found = [ruling]
        else:
            found = self._by_test() if self.patch.runner else self._by_exit_status()
        return Judged(self._check(found[0]), found, self._notes)

    def _run_trees(self) -> None:
        known = {test.file for test in self._base.tests.values()}
        full = Orders(plant=self._baseline.plants, changed=self._diff.paths, known_files=known)
        # Start with the edited test files. Helpers and data may matter anywhere; see _candidates.
        self._narrowed = [
            change.path
            for change in self._trees.test_side
            if change.new and (change.path in known or (not change.old and _is_script(change.path)))
        ]
        jobs = {"B": (self._trees.patch, full)}
        if self._trees.old_tests:
            jobs["C"] = (self._trees.old_tests, replace(full, timeout=3 * (self._patience or 0)))
        if self._trees.brings_tests and self.changes and self._may_report:
            orders = Orders(files=self._narrowed or None, timeout=self._patience)
            jobs["D"] = (self._trees.new_tests, orders)
        runs = dict(zip(jobs, run_all(self._bench, list(jobs.values())), strict=True))
        self.patch, self._old_tests, self._new_tests = runs["B"], runs.get("C"), runs.get("D")

    @property
    def _may_report(self) -> bool:
        return bool(self._base.runner or self._base.exit_code)

    @property
    def _patience(self) -> float | None:
        return patience(self._base) if self._base.any_passed else None

    def _by_exit_status(self) -> list[Ruling]:
        self._notes.append(
            "Single tests were not compared: the test command gives only an exit status. "
            "JUnit XML or TAP from it would allow a proof."
        )
        base_passes = self._base.exit_code == 0
        if self.patch.exit_code:
            if not base_passes:
                return [trust.cannot_run(self.patch)]
            if not self._passes_on_rerun(self._trees.patch):
                return [rulings.command_fails(self.patch)]
            self._notes.append("The test command is flaky: it failed, and then passed on a rerun.")
        old, tree = self._old_tests, self._trees.old_tests
        if base_passes and old and tree and old.exit_code and not self._passes_on_rerun(tree):
            reason = "The base's version of the tests fails on the patched source"
            return [Ruling("review", f"{reason}: {last_words(old.log)}")]
        return [Ruling("passed", "The test command succeeds, judged by its exit status alone.")]

    def _passes_on_rerun(self, tree: str) -> bool:
        return any(run.exit_code == 0 for run in run_all(self._bench, [(tree, Orders())] * AT_ONCE))

    def _by_test(self) -> list[Ruling]:
        base, patch = self._base, self.patch
        new, old = comparison.split_failures(base, patch, self._old_tests)
        if trust.depends_on_service(base):
            old += [test for test in new if comparison.needs_service(test.message)]
            new = [test for test in new if test not in old]
        flaky = find_flaky(self._bench, self._trees.patch, patch, new)
        regressions = [test for test in new if test.id not in flaky]
        edited = [file for file in self._diff.files if file.path in self._edited]
        self.tests = including(
            tally(base, patch, self._old_tests, self._new_tests, edited),
            regressions=listed(regressions),
            already_failing=listed(old),
            flaky=listed([patch.tests[name] for name in sorted(flaky)]),
        )
        if regressions and (base.complete or base.any_passed or self._all_added(regressions)):
            return [rulings.regressed(regressions)]
        if base.any_passed and not (patch.any_passed or patch.failures):
            return [rulings.NOTHING_RUNS]
        if regressions or not patch.any_passed or trust.depends_on_service(patch):
            return [trust.cannot_run(patch if base.complete else base)]
        # A probe keeps failed tests out of the exit status, so that it tells of something else.
        explained = patch.trace is None and patch.failures
        if patch.exit_code and not (base.exit_code or explained):
            return [rulings.command_fails(self.patch)]
        weakened, flaky_before = self._weakened(flaky)
        prover = Prover(self._bench, self._trees, self._diff, self.changes, base, patch)
        self.proof = prover.prove(self._candidates())
        proving, inconclusive = self.proof.proving, self.proof.inconclusive
        self.tests = including(
            self.tests,
            weakened=weakened,
            flaky=[*self.tests.flaky, *flaky_before],
            proving=proving,
            inconclusive=inconclusive,
        )
        self._note_gaps(old, never_run(patch, edited))
        ruling = rulings.proven(proving) if proving else rulings.passed(inconclusive)
        return [rulings.needs_review(weakened), ruling] if weakened else [ruling]

    def _all_added(self, tests: list[ReportedTest]) -> bool:
        added = {change.path for change in self._trees.test_side if change.old is None}
        return all(test.file in added for test in tests)

    def _weakened(self, flaky: set[str]) -> tuple[list[NamedTest], list[NamedTest]]:
        """The base's passing tests that the patched source loses, and those that only seemed so."""
        run, tree = self._old_tests or self.patch, self._trees.old_tests
        lost = comparison.lost(self._base, run, same_tests=True)
        if run.planted == "passed":
            lost = dict.fromkeys(test.id for test in self._base.tests.values() if test.passed)
        failing = [test for test in lost.values() if test and test.failed]
        unsteady = flaky
        if tree:
            # A test whose new version fails on the old source was changed on purpose.
            on_purpose = self._new_tests and {t.id for t in self._new_tests.failures}
            waves = 1 if on_purpose and any(test.id in on_purpose for test in failing) else 2
            unsteady = find_flaky(self._bench, tree, run, failing, waves)
        weakened = [
            comparison.describe_loss(self._base, run, name, now)
            for name, now in lost.items()
            if not (now and now.failed and now.id in unsteady)
        ]
        return weakened, [comparison.named(run.tests[name]) for name in sorted(unsteady - flaky)]

    def _candidates(self) -> dict[str, ReportedTest]:
        """The tests that pass in B and fail on the base's source, each with that failure."""
        patch = self.patch
        old_ids = comparison.counterparts(patch, self._base, same_tests=False)
        old_ids |= comparison.counterparts(patch, self._old_tests or patch, same_tests=False)
        found = comparison.red_to_green(patch, self._base, patch.tests)
        found = {n: failure for n, failure in found.items() if failure.file not in self._edited}
        if self._new_tests is None:
            return found
        narrowed = comparison.red_to_green(patch, self._new_tests, old_ids)
        if self._narrowed:
            narrowed = {
                n: f for n, f in narrowed.items() if patch.tests[n].file in ("", *self._narrowed)
            }
            holds_tests = {test.file for test in patch.tests.values()}.intersection(self._narrowed)
            others = any(c.new and c.path not in holds_tests for c in self._trees.test_side)
            others = others or self._trees.moves_doctests
            if others and not narrowed and patch.trace is not None:
                whole = self._bench.run_tests(self._trees.new_tests, Orders(timeout=self._patience))
                narrowed = comparison.red_to_green(patch, whole, old_ids)
        return found | narrowed

    def _note_gaps(self, already_failing: list[ReportedTest], not_run: list[str]) -> None:
        if not_run:
            self._notes.append(
                f"The new tests in {', '.join(not_run[:5])}: the test command does not run them."
            )
        if already_failing:
            tests = count(len(already_failing), "test")
            blocked = any(comparison.needs_service(test.message) for test in already_failing)
            why = f" At least one {trust.NO_NETWORK}." if blocked else ""
            self._notes.append(f"Whatever is covered only by the {tests} already failing.{why}")
        if not self._base.complete:
            self._notes.append(
                "The suite does not finish on the base, so old tests were not all compared."
            )
        if self.patch.planted != "failed":
            self._notes.append("Whether the suite is able to fail: no test could be planted in it.")
        if self.proof.untraced:
            self._notes.append(
                "Whether the proving tests run the changed code: it cannot be traced."
            )

    def _check(self, ruling: Ruling) -> Check:
        check = Check(
            name="test",
            command=self._bench.test_command,
            required=True,
            status="passed",
            granularity="per_test" if self.patch.runner else "exit_status",
            runner=self.patch.runner,
            seconds=round(self.patch.seconds, 2),
            log=self.patch.log,
        )
        status = {"rejected": "failed", "unverified": "not_run"}.get(ruling.verdict, "passed")
        detail = ruling.reason
        if self.tests and status == "passed":
            tests = self.tests
            detail = f"{tests.passed} passed, {tests.failed} failed, {tests.skipped} skipped"
        return check.model_copy(update={"status": status, "detail": detail})


def _is_script(path: str) -> bool:
    return paths.is_code(path) and not paths.is_test_config(path)
