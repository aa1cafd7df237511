"""The one round in which the fixer faces a sealed test, as pure functions.

A sealed test may be wrong, so the round must never cost the verified change or lower its verdict.
That change stands unless the round yields one that is judged as well, and waits for nobody.
"""

from agent.stops import Asking, Failed, Finished, Stopped
from app.runs import rules
from app.runs.run import Dispute, Run, Standing
from verifier.evidence.document import Evidence

_BEST_FIRST = ("proven", "passed", "review", "unverified")


def opened(run: Run, evidence: Evidence) -> Run | None:
    """Send the run back to the fixer, if this evidence calls for its one round."""
    opinion = evidence.independent
    if not (opinion and opinion.failing) or run.dispute or run.kind != "fix" or run.carried:
        return None
    standing = Standing(**{name: getattr(run, name) for name in Standing.model_fields})
    dispute = Dispute(test=opinion.failing[0], verdict=evidence.verdict, standing=standing)
    return run.but(stage="work", dispute=dispute, verdict=None, level=None)


def agent_stopped(run: Run, stop: Finished | Asking | Stopped | Failed) -> Run:
    assert run.dispute
    assert run.dispute.standing
    tree = run.dispute.standing.tree
    if not isinstance(stop, Finished):
        return conceded(run)
    if stop.outcome == "fixed" and stop.tree != tree:
        return rules.agent_stopped(run, stop)
    # A question, or giving up on a repair, says nothing against the test.
    is_answer = stop.outcome != "needs_human" and run.tree == tree
    return conceded(run, answer=stop.summary if is_answer else "")


def judged(run: Run) -> Run:
    """Takes the run as the verdict on a mended change leaves it."""
    if run.stage == "work":  # for a repair
        return run
    assert run.dispute
    if run.ending or _BEST_FIRST.index(run.verdict) > _BEST_FIRST.index(run.dispute.verdict):
        return conceded(run)
    return run.but(dispute=run.dispute.but(standing=None))


def conceded(run: Run, answer: str = "") -> Run:
    """End the round, and go back to the change that was verified before it."""
    assert run.dispute
    assert run.dispute.standing
    standing = {name: getattr(run.dispute.standing, name) for name in Standing.model_fields}
    dispute = run.dispute.but(standing=None, answer=answer)
    return run.but(
        **standing, dispute=dispute, stage="verify", ending=None, verdict=None, level=None
    )
