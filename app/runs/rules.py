"""What a run does next, as pure functions of its state and one new fact."""

from collections.abc import Sequence

from agent.stops import Asking, Failed, Finished, Plan, Stopped
from app.runs.run import Answer, Carried, Question, Request, Run
from verifier.evidence.document import Evidence, Finding, Risk

MAX_REPAIRS = 2
HIGH_RISK = "high-risk"
_INSTALL = "install:"


def planned(run: Run, plan: Plan, predicted: Risk, forbidden: Sequence[Finding]) -> Run:
    run = run.but(plan=plan, predicted=predicted, stage="work")
    if forbidden:
        causes = " ".join(f"`{finding.path}`: {finding.message}" for finding in forbidden)
        reason = f"The plan changes files that Proofpatch may not push. {causes}"
        return run.ended("needs_human", reason, cause="forbidden_files")
    if reasons := reasons_to_approve(run, plan, predicted):
        return run.but(question=Question(kind="plan", reasons=reasons))
    return run


def is_sure_to_ask(run: Run) -> bool:
    """Whether the plan will wait for approval, whatever it says."""
    harmless = Plan(summary=""), Risk(score=0, level="low", reasons=[])
    return bool(reasons_to_approve(run, *harmless))


def reasons_to_approve(run: Run, plan: Plan, predicted: Risk) -> list[str]:
    risky = [
        *["The predicted risk is high."] * (predicted.level == "high"),
        *["The model rates the risk high."] * (plan.risk == "high" != predicted.level),
        *["The plan has open questions."] * bool(plan.questions),
        *run.flags,
    ]
    when = run.policy.approval.plan
    if run.request.plan_only or run.plan_feedback:
        return ["You asked to see the plan first.", *risky]
    if when == "always":
        return ["This repository's policy asks for approval of every plan.", *risky]
    return risky if when == "risky" else []


def agent_stopped(run: Run, stop: Finished | Asking | Stopped | Failed) -> Run:
    if isinstance(stop, Failed):
        return run.ended("error", stop.reason)
    if isinstance(stop, Asking):
        question = Question(
            kind="tool",
            reasons=[stop.reason],
            call_id=stop.call_id,
            tool=stop.tool,
            arguments=stop.arguments,
        )
        return run.but(question=question)
    if isinstance(stop, Stopped):
        if run.verdict == "rejected" and stop.tree == run.tree:
            return run.ended("rejected", stop.reason)
        return with_candidate(run, stop.tree).ended("stopped", stop.reason)

    run = run.but(summary=stop.summary, title=stop.title or run.title, replies=dict(stop.replies))
    run = run.but(changed_behaviour=stop.changed_behaviour, left_unfixed=stop.left_unfixed)
    run = run.but(filled_template=stop.filled_template or run.filled_template)
    if stop.outcome == "fixed" and stop.tree != run.start_tree:
        return with_candidate(run, stop.tree).but(stage="gate")
    if run.verdict == "rejected":
        return run.ended("rejected", "The agent gave up on a repair.")
    run = with_candidate(run, stop.tree)
    return run.ended("needs_human" if stop.outcome == "needs_human" else "no_change")


def with_candidate(run: Run, tree: str) -> Run:
    """Set the run's tree. A verdict belongs to one tree, so another tree clears it."""
    return run if tree == run.tree else run.but(tree=tree, verdict=None, level=None)


def may_install(run: Run) -> bool:
    """Whether an install was approved for this very tree, since it can run any of its files."""
    return _INSTALL + run.tree in run.granted


def allowed_to_install(run: Run) -> Run:
    return run if may_install(run) else run.but(granted=[*run.granted, _INSTALL + run.tree])


def gate_question(run: Run, risk: Risk, dependencies: Sequence[str]) -> Question | None:
    """What a person must allow before the candidate's checks run."""
    foreseen = run.predicted is not None and run.predicted.level == "high"
    surprise = risk.level == "high" and not foreseen and HIGH_RISK not in run.granted
    risk_reasons = [reason.text for reason in risk.reasons]
    if dependencies and not may_install(run):
        changed = ", ".join(f"`{path}`" for path in dependencies)
        reasons = [f"The change edits {changed}.", *(risk_reasons if surprise else [])]
        if any(grant.startswith(_INSTALL) for grant in run.granted):
            reasons.append("Files have changed since the last yes, and an install can run any.")
        return Question(kind="dependencies", reasons=reasons, grants=[HIGH_RISK] * surprise)
    if surprise and run.kind != "verify":
        return Question(kind="risk", reasons=risk_reasons, grants=[HIGH_RISK])
    return None


def may_repair(run: Run) -> bool:
    """Whether a rejection would go back to the fixer."""
    return run.kind != "verify" and run.repairs < MAX_REPAIRS and not run.carried


def judged(run: Run, evidence: Evidence) -> Run:
    level = evidence.risk.level
    run = run.but(verdict=evidence.verdict, level=level, verify_seconds=evidence.seconds)
    if run.kind == "verify":
        return run.but(stage="publish")
    if evidence.blocked:
        return run.ended("blocked")
    if evidence.verdict != "rejected":
        return run.but(stage="review" if level == "high" and not run.carried else "publish")
    if may_repair(run):
        return run.but(stage="work", repairs=run.repairs + 1)
    return run.ended("rejected")


def answered(run: Run, answer: Answer) -> Run:
    question = answer.question
    run = run.but(question=None, answers=[*run.answers, answer])
    if answer.allowed:
        run = run.but(granted=[*run.granted, *question.grants])
        return allowed_to_install(run) if question.kind == "dependencies" else run
    if question.kind == "tool":
        return run  # to the agent, a denial is an observation
    if question.kind == "setup":
        return run  # what was found so far is still reported
    subject = "plan" if question.kind == "plan" else "change"
    return run.ended("cancelled", f"{answer.by} rejected the {subject}. {answer.note}".strip())


def answering(request: Request, earlier: Run | None) -> Request:
    """Merge the request with the earlier run's, if it answers a question of that run."""
    ending = earlier and earlier.ending
    if not (request.guidance and earlier and ending and ending.outcome == "needs_human"):
        return request
    return request.shared_with(earlier.authors).but(
        base=request.base or earlier.request.base,
        guidance=f"{earlier.request.guidance}\n\n{request.guidance}".strip(),
        earlier_question=ending.reason or earlier.summary,
    )


def outdated(run: Run) -> Run:
    """Send the run back to preflight for a new base, since its own cannot be published on."""
    own = Carried(run_id=run.id, base_commit=run.base_commit, tree=run.tree)
    return run.but(stage="preflight", carried=run.carried or own)


def sent_back(run: Run, feedback: str) -> Run:
    """Plan again, in the same conversation."""
    return run.but(question=None, stage="plan", plan_feedback=[*run.plan_feedback, feedback])
