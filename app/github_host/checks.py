"""Puts a run's evidence on a commit and its pull request: check runs and labels."""

import time

from app.github.checks import Annotation, Conclusion
from app.github.pulls import Pull
from app.github.repository import Repository
from app.github_host.status import page_of
from app.runs.run import PullRequest, Run
from app.services.registration import Registration
from app.store import proposals
from app.store.database import Database
from templates import fit, render
from verifier.evidence.annotations import annotations
from verifier.evidence.document import Evidence, Verdict

VERIFICATION = "Proofpatch / verification"
RISK = "Proofpatch / risk"
APPROVAL = "Proofpatch / approval"

_CONCLUSIONS: dict[Verdict, Conclusion] = {
    "proven": "success",
    "passed": "success",
    "review": "neutral",
    "unverified": "neutral",
    "rejected": "failure",
}
_MOST_ANNOTATIONS = 100


def pull_of_check(external_id: str) -> int | None:
    number = external_id.removeprefix("pull:")
    return int(number) if number.isdecimal() else None


def post_evidence(
    database: Database, registration: Registration, run: Run, pull: PullRequest, evidence: Evidence
) -> None:
    repository = registration.repository(run.place)
    page, external_id = page_of(registration.links, run, time.time()), f"pull:{pull.number}"
    repository.put_check(
        pull.head_commit,
        VERIFICATION,
        external_id,
        conclusion="failure" if evidence.blocked else _CONCLUSIONS[evidence.verdict],
        title=render("checks/title.md.j2", evidence=evidence),
        summary=fit("evidence/overview.md.j2", evidence=evidence),
        text=fit("evidence/details.md.j2", evidence=evidence),
        details_url=page,
        annotations=[
            Annotation(**each._asdict()) for each in annotations(evidence)[:_MOST_ANNOTATIONS]
        ],
    )
    risk = evidence.risk
    repository.put_check(
        pull.head_commit,
        RISK,
        external_id,
        conclusion="neutral" if risk.level == "high" else "success",
        title=f"{risk.level.capitalize()} risk, score {risk.score}",
        summary=fit("evidence/risk.md.j2", evidence=evidence),
        text=fit("checks/files.md.j2", evidence=evidence),
        details_url=page,
    )
    if pull.ours:
        # A person's push can make our pull request `rejected`, which has no label of its own.
        verdict = [] if evidence.verdict == "rejected" else [f"agent:{evidence.verdict}"]
        status = evidence.independent and evidence.independent.status
        opinion = [f"agent:{status}"] if status in ("confirmed", "disputed") else []
        repository.set_labels(pull.number, [f"risk:{risk.level}", *verdict, *opinion])
        with database.write() as connection:
            proposals.update(
                connection, run.place.repository_id, pull.branch, checked_commit=pull.head_commit
            )


def withdraw_evidence(repository: Repository, pull: Pull) -> None:
    """Fail the check of a pull request whose base branch has lost the commit it was judged on."""
    repository.put_check(
        pull.head_sha,
        VERIFICATION,
        f"pull:{pull.number}",
        conclusion="failure",
        title="The evidence was for another base",
        summary=render("checks/withdrawn.md.j2"),
    )
