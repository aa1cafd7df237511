"""What a run has spent, and how that stands against its budget."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from agent.journal import JSON, SAVES, Entry
from agent.policy import Budget

WRAP_UP_AT = 0.8


@dataclass(frozen=True)
class Spending:
    steps: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    seconds: float = 0
    known_dollars: float = 0  # of the calls that had a price
    unpriced_steps: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def dollars(self) -> float | None:
        return None if self.unpriced_steps else self.known_dollars

    @property
    def cost(self) -> str:
        """The cost, formatted for people."""
        if self.dollars is None:
            return "unknown"
        return "under $0.01" if 0 < self.dollars < 0.005 else f"${self.dollars:.2f}"

    def as_json(self) -> JSON | None:
        """`dollars` is null for a model with no known price."""
        names = ("dollars", "steps", "input_tokens", "output_tokens", "cached_tokens")
        return {name: getattr(self, name) for name in names} if self.steps else None

    def after(self, kind: str, data: JSON) -> "Spending":
        """The total once one more journal entry is counted."""
        if kind in ("result", *SAVES):
            return replace(self, seconds=self.seconds + data["seconds"])
        if kind not in ("reply", "review", "failure"):
            return self
        usage, answered = data["usage"], kind != "failure"
        return Spending(
            steps=self.steps + answered,
            input_tokens=self.input_tokens + usage["input_tokens"],
            output_tokens=self.output_tokens + usage["output_tokens"],
            cached_tokens=self.cached_tokens + usage["cached_tokens"],
            seconds=self.seconds + data["seconds"],
            known_dollars=self.known_dollars + (usage["dollars"] or 0),
            unpriced_steps=self.unpriced_steps + (usage["dollars"] is None),
        )


def spending(entries: Iterable[Entry], earlier: Spending | None = None) -> Spending:
    total = earlier or Spending()
    for entry in entries:
        total = total.after(entry.kind, entry.data)
    return total


def seconds_left(budget: Budget, spent: Spending, share: float = 1) -> float:
    return budget.minutes * 60 * share - spent.seconds


@dataclass(frozen=True)
class Limit:
    name: str
    used: float  # as a share of the limit


def share_limit(budget: Budget, share: float, own: Spending) -> Limit:
    """How much a role has used of its part of the run's budget."""
    steps = int(budget.steps * share)
    used = max(
        own.steps / steps if steps else 1,
        own.seconds / (budget.minutes * 60 * share),
        own.known_dollars / (budget.dollars * share),
    )
    return Limit(f"its {share:.0%} share of the run's budget", used)


def tightest_limit(budget: Budget, spent: Spending, dollars_today: float) -> Limit:
    """The limit that the run is closest to, or furthest beyond."""
    limits = [
        Limit(f"the run's budget of {budget.steps} steps", spent.steps / budget.steps),
        Limit(
            f"the run's budget of {budget.minutes:g} minutes", spent.seconds / 60 / budget.minutes
        ),
        Limit(f"the run's budget of ${budget.dollars:.2f}", spent.known_dollars / budget.dollars),
    ]
    # Measured against this run's part of the day, so that a busy day does not hurry every run.
    left_today = budget.daily_dollars - max(dollars_today - spent.known_dollars, 0)
    daily = f"the repository's daily budget of ${budget.daily_dollars:.2f}"
    limits.append(Limit(daily, spent.known_dollars / left_today if left_today > 0 else 1))
    return max(limits, key=lambda limit: limit.used)
