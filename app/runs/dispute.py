"""The one round in which the fixer faces a sealed test, as pure functions.

Unless the round yields another change that the verifier accepts, the earlier one stands.
"""

from agent.stops import Asking, Failed, Finished, Stopped
from app.runs import rules
from app.runs.run import Dispute, Run, Standing
from verifier.evidence.document import Evidence


def opened(run: Run, evidence: Evidence) -> Run | None:
    """Send the run back to the fixer, if this evidence calls for its one round."""
    opinion = evidence.independent
    if not (opinion and opinion.failing) or run.dispute or run.kind != "fix" or run.carried:
        return None
    standing = Standing(**{name: getattr(run, name) for name in Standing.model_fields})
    dispute = Dispute(test=opinion.failing[0], standing=standing)
    return run.but(stage="work", dispute=dispute, verdict=None, level=None)


def agent_stopped(run: Run, stop: Finished | Asking | Stopped | Failed) -> Run:
    assert run.dispute
    assert run.dispute.standing
    if isinstance(stop, Stopped | Failed):
        return conceded(run)
    if isinstance(stop, Asking) or (
        stop.outcome == "fixed" and stop.tree != run.dispute.standing.tree
    ):
        return rules.agent_stopped(run, stop)
    return conceded(run, answer=stop.summary)


def judged(run: Run) -> Run:
    """Takes the run as the verdict on a mended change leaves it."""
    if run.stage == "work":  # for a repair
        return run
    assert run.dispute
    return conceded(run) if run.ending else run.but(dispute=run.dispute.but(standing=None))


def conceded(run: Run, answer: str = "") -> Run:
    """End the round, and go back to the change that was verified before it."""
    assert run.dispute
    assert run.dispute.standing
    standing = {name: getattr(run.dispute.standing, name) for name in Standing.model_fields}
    dispute = run.dispute.but(standing=None, answer=answer)
    return run.but(
        **standing, dispute=dispute, stage="verify", ending=None, verdict=None, level=None
    )
