"""Puts a run's evidence on a commit and its pull request: check runs and labels."""

from app.github.checks import Annotation, Conclusion, ShownCheck
from app.github.pulls import Pull
from app.github.repository import Repository
from app.github_host.status import new_page_of
from app.policy.model import VerifyPolicy
from app.runs.run import PullRequest, Run
from app.services.registration import Registration
from app.store import proposals
from app.store.database import Database
from templates import fit, render
from verifier.evidence.annotations import annotations
from verifier.evidence.document import Evidence, Level, Verdict, fails_closed

VERIFICATION = "Proofpatch / verification"
RISK = "Proofpatch / risk"
APPROVAL = "Proofpatch / approval"

_MOST_ANNOTATIONS = 100


def conclusion_of(verdict: Verdict, level: Level, policy: VerifyPolicy) -> Conclusion:
    """GitHub lets a neutral check pass, so only a verdict that policy accepts is neutral."""
    if verdict in ("proven", "passed"):
        return "success"
    if verdict == "rejected" or fails_closed(verdict, level):
        return "failure"
    return "neutral" if verdict in policy.accept else "action_required"


def check_id(number: int, *, in_queue: bool = False) -> str:
    """What a check is about. One on the merge queue's commit does not speak of the head."""
    return f"{'queue' if in_queue else 'pull'}:{number}"


def pull_of_check(external_id: str) -> int | None:
    number = external_id.removeprefix("pull:")
    return int(number) if number.isdecimal() else None


def post_evidence(
    database: Database,
    registration: Registration,
    run: Run,
    pull: PullRequest,
    evidence: Evidence,
    *,
    unless_shown: bool = False,
) -> None:
    repository = registration.repository(run.place)
    page = new_page_of(registration, run)
    external_id = check_id(pull.number, in_queue=bool(run.merge_group))
    _put_verification(repository, run, pull, evidence, page, unless_shown=unless_shown)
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
        unless_shown=unless_shown,
    )
    if pull.ours and not run.merge_group:
        # A person's push can make our pull request `rejected`, which has no label of its own.
        verdict = [] if evidence.verdict == "rejected" else [f"agent:{evidence.verdict}"]
        status = evidence.independent and evidence.independent.status
        opinion = [f"agent:{status}"] if status in ("confirmed", "disputed") else []
        repository.set_labels(pull.number, [f"risk:{risk.level}", *verdict, *opinion])
        with database.write() as connection:
            proposals.update(
                connection, run.place.repository_id, pull.branch, checked_commit=pull.head_commit
            )


def amend_verification(
    registration: Registration, run: Run, pull: PullRequest, evidence: Evidence
) -> None:
    """Leaves alone a check that no longer shows this verdict."""
    repository = registration.repository(run.place)
    shown = ShownCheck(
        check_id(pull.number, in_queue=bool(run.merge_group)),
        conclusion_of(evidence.verdict, evidence.risk.level, run.policy.verify),
    )
    if repository.shown_check(pull.head_commit, VERIFICATION) == shown:
        page = new_page_of(registration, run)
        _put_verification(repository, run, pull, evidence, page, unless_shown=True)


def _put_verification(
    repository: Repository,
    run: Run,
    pull: PullRequest,
    evidence: Evidence,
    page: str | None,
    *,
    unless_shown: bool,
) -> None:
    repository.put_check(
        pull.head_commit,
        VERIFICATION,
        check_id(pull.number, in_queue=bool(run.merge_group)),
        conclusion=conclusion_of(evidence.verdict, evidence.risk.level, run.policy.verify),
        title=render("checks/title.md.j2", evidence=evidence),
        summary=fit("evidence/overview.md.j2", evidence=evidence),
        text=fit("evidence/details.md.j2", evidence=evidence),
        details_url=page or pull.url,
        unless_shown=unless_shown,
        annotations=[
            Annotation(**each._asdict()) for each in annotations(evidence)[:_MOST_ANNOTATIONS]
        ],
    )


def withdraw_evidence(repository: Repository, pull: Pull) -> None:
    """Fail the check of a pull request whose base branch has lost the commit it was judged on."""
    repository.put_check(
        pull.head_sha,
        VERIFICATION,
        check_id(pull.number),
        conclusion="failure",
        title="The evidence was for another base",
        summary=render("checks/withdrawn.md.j2"),
    )
