"""The sentence that goes with each result of the test check. Pure."""

from collections.abc import Sequence

from verifier.evidence.document import NamedTest, ProvingTest
from verifier.runners.results import ReportedTest, SuiteRun
from verifier.runners.text import last_words
from verifier.tally import listed
from verifier.verdict import Ruling, count, listing

NOTHING_RUNS = Ruling("rejected", "Tests pass on the base, and with the patch none runs.")


def command_fails(patch: SuiteRun) -> Ruling:
    return Ruling(
        "rejected",
        f"The test command succeeds on the base, and exits with status {patch.exit_code} "
        f"with the patch: {last_words(patch.log)}",
    )


def regressed(regressions: Sequence[ReportedTest]) -> Ruling:
    tests = listed(regressions)
    verb = "fails" if len(regressions) == 1 else "fail"
    return Ruling(
        "rejected",
        f"{count(len(regressions), 'test')} {verb} with the patch and did not on the base: "
        f"{listing(tests)}. The first says: {_first_sentence(tests[0].detail)}",
    )


def needs_review(weakened: Sequence[NamedTest]) -> Ruling:
    return Ruling(
        "review",
        f"{count(len(weakened), 'test')} passed on the base and, in the base's version, "
        f"no longer {'does' if len(weakened) == 1 else 'do'} on the patched source: "
        f"{listing(weakened)}. A person should confirm that this change of behaviour is meant.",
    )


def proven(proving: Sequence[ProvingTest]) -> Ruling:
    fail, passes = ("fails", "passes") if len(proving) == 1 else ("fail", "pass")
    weak = all(test.failed_by == "error" for test in proving)
    how = ", by an error rather than an assertion," if weak else ""
    return Ruling(
        "proven",
        f"{count(len(proving), 'test')} {fail} without the patch{how} and {passes} "
        f"with it, repeatably: {listing(proving)}. No test that passed before is broken.",
    )


def passed(inconclusive: Sequence[NamedTest]) -> Ruling:
    reason = "No test is broken, but none tells the patched code from the base's."
    for test in inconclusive[:1]:
        reason += f" {test.id} is not proof. {test.detail}"
    return Ruling("passed", reason)


def _first_sentence(message: str) -> str:
    """Its first line, and the next too if that is only a lead-in."""
    first, *rest = [line.strip() for line in message.splitlines() if line.strip()] or [""]
    return " ".join([first, *rest[:1]]) if first.endswith(":") else first
