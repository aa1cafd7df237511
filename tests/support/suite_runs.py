"""Runs of a test suite, made without a container."""

from dataclasses import replace

from verifier.verdict.suite_run import ReportedTest, SuiteRun, Trace, by_id


def run(**statuses):
    """`t_1="passed"` is the row [1] of the function t."""
    outcomes = [
        ReportedTest(f"f::{name}", f"f::{name.partition('_')[0]}", "f", status)
        for name, status in statuses.items()
    ]
    return SuiteRun("pytest", by_id(outcomes), finished=True, trace=Trace())


def saying(suite_run, message):
    """The same run, in which every failure has this message."""
    tests = (replace(t, message=message) if t.failed else t for t in suite_run.tests.values())
    return replace(suite_run, tests=by_id(tests))
