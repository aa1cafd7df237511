"""Says whether the base's suite is too broken to judge a change by."""

from collections import Counter

from verifier.verdict.comparison import gist
from verifier.verdict.log_text import last_words
from verifier.verdict.suite_run import SuiteRun


def why_broken(run: SuiteRun) -> str:
    """A sentence that names the cause. Empty for a suite in which most tests pass."""
    passed, failed = sum(test.passed for test in run.tests.values()), len(run.failures)
    if run.cut_short:
        return f"The test command {run.cut_short}."
    if failed > passed:
        cause = Counter(map(gist, run.failures)).most_common(1)[0][0]
        return f"{failed} failed and {passed} passed. The commonest failure is: {cause}"
    # pytest's status 5 says that there are no tests yet, which a fix may well change.
    if run.exit_code and not passed and not run.finished:
        return f"The test command fails with status {run.exit_code}: {last_words(run.log)}"
    return ""
