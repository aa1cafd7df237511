"""Verifies merged commits against their parents, and sums up what a maintainer should do."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from app.local.merged_commits import MergedCommit
from app.local.repository import LocalRepository
from app.local.sandboxes import open_sandboxes, open_verifier
from app.local.terminal import say
from app.policy import Policy
from sandbox.errors import ContainerLost, GitError, SetupFailed, TooLarge
from sandbox.sandboxes import Sandboxes
from templates.wording import duration
from verifier.evidence.document import Evidence, Verdict
from verifier.projects.resolve import resolve_projects
from verifier.verdict.table import GRAVEST_FIRST


class Row(NamedTuple):
    commit: str
    subject: str
    verdict: Verdict
    reasons: list[str]
    seconds: float
    # Whether the verdict rests on the results of single tests.
    per_test: bool = False
    evidence: dict[str, object] | None = None


def judge_commits(
    repository: LocalRepository, commits: Sequence[MergedCommit], policy: Policy
) -> Iterator[Row]:
    with open_sandboxes(repository) as sandboxes:
        for number, merged in enumerate(commits, 1):
            say(f"[{number}/{len(commits)}] {merged.commit[:8]} {merged.subject}")
            row = _row(sandboxes, repository, merged, policy)
            say(f"[{number}/{len(commits)}] {row.verdict}, in {duration(row.seconds)}.")
            yield row


def summarise(rows: Sequence[Row]) -> dict[str, object]:
    verdicts = Counter(row.verdict for row in rows)
    causes = Counter(row.reasons[0] for row in rows if row.verdict == "unverified")
    return {
        "commits": len(rows),
        "verdicts": {verdict: verdicts[verdict] for verdict in reversed(GRAVEST_FIRST)},
        "per_test": sum(row.per_test for row in rows),
        "seconds": round(sum(row.seconds for row in rows), 2),
        # The reason for `unverified` ends in its cure.
        "to_configure": [{"reason": why, "commits": n} for why, n in causes.most_common()],
    }


def _row(
    sandboxes: Sandboxes, repository: LocalRepository, merged: MergedCommit, policy: Policy
) -> Row:
    started = time.monotonic()
    try:
        evidence = _verify(sandboxes, repository, merged, policy)
    except (ContainerLost, GitError, SetupFailed, TooLarge) as error:
        # One commit's trouble must not lose the results of the others.
        seconds = round(time.monotonic() - started, 2)
        return Row(merged.commit, merged.subject, "unverified", [str(error)], seconds)
    return Row(
        merged.commit,
        merged.subject,
        evidence.verdict,
        evidence.reasons,
        round(time.monotonic() - started, 2),
        per_test=evidence.verdict != "unverified" and evidence.tests is not None,
        evidence=evidence.model_dump(mode="json"),
    )


def _verify(
    sandboxes: Sandboxes, repository: LocalRepository, merged: MergedCommit, policy: Policy
) -> Evidence:
    base, checkpoint = repository.commit(merged.parent), repository.checkpoint
    projects = resolve_projects(checkpoint, base, policy)
    verifier = open_verifier(sandboxes, repository, base, policy, projects)
    # A maintainer merged this code, so installing it needs no leave. Pinning changes no verdict.
    return verifier.verify(repository.commit(merged.commit), new_setup=True, pin_hunks=False)
