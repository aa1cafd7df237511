"""The one stage of `/agent setup`. It is entered once for each step of the diagnosis."""

from app.diagnosis import rules
from app.diagnosis.diagnoser import Diagnoser
from app.diagnosis.keys import keys_of, with_keys
from app.diagnosis.policy_file import edited_file, new_file
from app.diagnosis.state import Diagnosis, Proposal, Trial
from app.diagnosis.trials import Trials
from app.policy import capped, read_policy
from app.runs.host import Records
from app.runs.resources import Resources
from app.runs.run import Question, Run
from sandbox.checkpoint import Checkpoint
from verifier.policy import POLICY_FILES

# The name of the document that holds the file to commit. It is empty if nothing need change.
POLICY_DOCUMENT = "proofpatch.yml"


def advance(run: Run, checkpoint: Checkpoint, records: Records, resources: Resources) -> Run:
    own = read_policy(checkpoint, run.base_commit)
    diagnosis = run.diagnosis or Diagnosis(start=keys_of(own))
    if diagnosis.proposal and diagnosis.waiting:
        question = _question(diagnosis.proposal)
        answer = next((a for a in run.answers if a.question.grants == question.grants), None)
        if answer is None:
            return run.but(question=question)
        refusal = f"{answer.by} rejected the proposal. {answer.note}".strip()
        diagnosis = (
            rules.approved(diagnosis) if answer.allowed else rules.stopped(diagnosis, refusal)
        )
    trials = Trials(
        resources.sandboxes,
        checkpoint,
        run.base_commit,
        lambda keys: capped(with_keys(own, keys), resources.operator_policy),
        resources.baselines,
    )
    diagnoser = Diagnoser(
        trials, resources.models, lambda: records, resources.spent_today, run.request.guidance
    )
    diagnosis = diagnoser.step(diagnosis)
    run = run.but(diagnosis=diagnosis)
    if diagnosis.result is None:
        return run
    text = _file(checkpoint, run.base_commit, diagnosis, diagnosis.result)
    records.keep(POLICY_DOCUMENT, text.encode())
    return run.ended("diagnosed")


def _question(proposal: Proposal) -> Question:
    """The grant names the text that is shown, so that a yes covers no other keys."""
    source = "A model proposes" if proposal.by == "model" else "The logs suggest"
    reasons = [f"{source} policy keys, whose set-up runs with network."]
    return Question(kind="setup", reasons=reasons, grants=[f"setup:{proposal.digest}"])


def _file(checkpoint: Checkpoint, commit: str, diagnosis: Diagnosis, result: Trial) -> str:
    entries = checkpoint.entries(commit)
    existing = next((entries[name] for name in POLICY_FILES if name in entries), None)
    if existing is None:
        return new_file(result)
    if result.policy_keys == diagnosis.start:
        return ""
    return edited_file(checkpoint.blob(existing.sha), result.policy_keys)
