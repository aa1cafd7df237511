"""One `proofpatch init`: diagnoses a local repository, and asks the user about each proposal."""

import sys
from contextlib import redirect_stdout, suppress
from functools import cache

from agent.chat import ModelError
from app.diagnosis import rules
from app.diagnosis.diagnoser import Diagnoser
from app.diagnosis.keys import with_keys
from app.diagnosis.state import Diagnosis, Proposal
from app.diagnosis.trials import Trials
from app.local.driver import explain, local_models
from app.local.person import Person
from app.local.records import DirectoryRecords, new_directory
from app.local.repository import LocalRepository
from app.local.sandboxes import local_baselines, open_sandboxes
from app.local.terminal import print_markdown, say
from app.policy import Policy, PolicyError, capped
from app.runs.from_settings import operator_policy
from app.settings import Settings, load_settings, load_settings_without
from sandbox.errors import EngineUnavailable, EngineUnfit
from templates import render


def diagnose(repository: LocalRepository, yes: bool) -> tuple[Diagnosis, str | None]:
    """Return a diagnosis that has its result, and why Docker could not be used, if it could not."""
    workdir = repository.subdirectory
    diagnosis = Diagnosis(start={"environment": {"workdir": workdir}} if workdir else {})
    operator = operator_policy(load_settings_without(Settings.model_fields.keys() - {"policy"}))
    own, person = _limits_of(repository), Person()
    with open_sandboxes(repository) as sandboxes:
        trials = Trials(
            sandboxes,
            repository.checkpoint,
            repository.head,
            lambda keys: capped(with_keys(own, keys), operator),
            local_baselines(),
        )
        diagnoser = Diagnoser(trials, cache(local_models), cache(_new_records))
        while diagnosis.result is None:
            if diagnosis.proposal and diagnosis.waiting:
                refusal = _refusal(diagnosis, diagnosis.proposal, person, yes)
                diagnosis = (
                    rules.stopped(diagnosis, refusal) if refusal else rules.approved(diagnosis)
                )
            try:
                diagnosis = diagnoser.step(diagnosis)
            except ModelError as error:
                diagnosis = rules.stopped(diagnosis, explain(error))
            except (EngineUnavailable, EngineUnfit) as error:
                result = diagnosis.best if diagnosis.trials else trials.untried(diagnosis.start)
                return diagnosis.model_copy(update={"result": result}), str(error)
    return diagnosis, None


def _limits_of(repository: LocalRepository) -> Policy:
    """A file that is being replaced still says what a model may read and spend."""
    with suppress(PolicyError):
        policy = repository.policy(None)
        return Policy.model_validate(
            policy.model_dump(include={"tools", "budget"}, exclude_unset=True)
        )
    return Policy()


def _new_records() -> DirectoryRecords:
    records = DirectoryRecords(new_directory(load_settings().data_dir))
    say(f"The model's trace is kept in {records.directory}")
    return records


def _refusal(diagnosis: Diagnosis, proposal: Proposal, person: Person, yes: bool) -> str | None:
    with redirect_stdout(sys.stderr):
        print()
        print_markdown(render("init/proposal.md.j2", diagnosis=diagnosis))
    say(f"\n{proposal.text}\n")  # not through Markdown, which would wrap its lines
    if yes:
        say("Approved by --yes.")
        return None
    reply = person.ask("Try these keys? [y/n]")
    if reply is None:
        return "Nobody was there to approve the proposal. `--yes` would approve it."
    return None if reply.choice == "yes" else "You rejected the proposal."
