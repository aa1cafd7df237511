"""From what the checks found to one verdict. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from verifier.evidence.document import Check, NamedTest, ProvingTest, Verdict

# The first that any check calls for wins.
PRECEDENCE: tuple[Verdict, ...] = ("rejected", "unverified", "review", "proven", "passed")


@dataclass(frozen=True)
class Ruling:
    """What one check calls for, and the sentence that says why."""

    verdict: Verdict
    reason: str


@dataclass(frozen=True)
class Judged:
    check: Check
    # Empty for a check that is not required.
    rulings: list[Ruling] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)


def decide(rulings: Sequence[Ruling]) -> tuple[Verdict, list[str]]:
    """The verdict, with its own reasons first and then any other cause for concern."""
    ranked = sorted(rulings, key=lambda ruling: PRECEDENCE.index(ruling.verdict))
    verdict = ranked[0].verdict
    concerns = PRECEDENCE[:3]
    return verdict, [r.reason for r in ranked if r.verdict == verdict or r.verdict in concerns]


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def listing(tests: Sequence[NamedTest | ProvingTest], limit: int = 3) -> str:
    names = ", ".join(test.id for test in tests[:limit])
    return f"{names} and {len(tests) - limit} more" if len(tests) > limit else names
