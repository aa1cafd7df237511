"""When a run that began before the base's results were known can stand for B."""

from dataclasses import replace

import pytest

from verifier.checks.early_run import as_if_planted_in
from verifier.verdict.suite_run import BuildError, ReportedTest, SuiteRun


def run_of(**statuses):
    tests = {name: ReportedTest(name, name, "a.py", status) for name, status in statuses.items()}
    plants = {"a.py": "failed", "b.py": "failed", "helper.py": "missing"}
    return SuiteRun("pytest", tests, finished=True, plants=plants)


BASE = run_of(old="passed", broken="failed")
GOOD = run_of(old="passed", broken="failed", new="passed")


def with_broken(**changes):
    return replace(GOOD, tests=GOOD.tests | {"broken": replace(GOOD.tests["broken"], **changes)})


def test_a_file_that_does_not_load_is_not_excused_by_the_base():
    run = with_broken(file="broken")
    assert as_if_planted_in(["a.py"], run, run) is None


def test_a_run_as_good_as_the_bases_keeps_only_the_plants_that_were_asked_for():
    assert as_if_planted_in(["a.py"], GOOD, BASE) == replace(GOOD, plants={"a.py": "failed"})


@pytest.mark.parametrize(
    "run",
    [
        run_of(old="failed"),
        run_of(old="skipped"),
        run_of(new="passed"),
        run_of(old="passed", new="error"),
        with_broken(times_failed=2),
        replace(GOOD, slow={"old": 61}),
        replace(GOOD, build_errors=(BuildError("a.py", 1, 1, "no"),)),
        replace(GOOD, exit_code=1),
        replace(GOOD, finished=False),
        replace(GOOD, cut_short="did not finish within 300 s"),
        replace(GOOD, tampered=frozenset({"pytest"})),
        replace(GOOD, generation_error="no"),
        replace(GOOD, plants={"b.py": "failed"}),
        replace(GOOD, plants={"a.py": "missing", "b.py": "failed"}),
        replace(GOOD, plants={"a.py": "failed", "b.py": "passed"}),
    ],
)
def test_a_run_with_anything_against_the_patch_is_not_kept(run):
    assert as_if_planted_in(["a.py"], run, BASE) is None
