"""Takes a diagnosis one step on. A step can be done again after a crash."""

from collections.abc import Callable
from dataclasses import dataclass

from agent.chat import Models
from agent.installer import INSTALLER, Submitted, files_about_setup
from agent.journal import Journal
from agent.loop import Agent
from agent.stops import Asking
from app.diagnosis import rules
from app.diagnosis.keys import SECTIONS, as_yaml, changed
from app.diagnosis.state import Diagnosis, Keys, Trial
from app.diagnosis.trials import Trials
from app.policy import Policy
from app.policy.keys import all_keys
from app.settings import BadSettings
from sandbox.redaction import without_logins

# Three proposals, each with room for a wrong call or two.
_MAX_MODEL_CALLS = 12


@dataclass(frozen=True)
class Diagnoser:
    """Call `step` until there is a `result`. When a diagnosis is `waiting`, answer it first."""

    trials: Trials
    # The first raises BadSettings if there is no model. Neither is called unless one is needed.
    models: Callable[[], Models]
    journal: Callable[[], Journal]
    spent_today: Callable[[], float] = lambda: 0
    guidance: str = ""

    def step(self, diagnosis: Diagnosis) -> Diagnosis:
        assert not diagnosis.waiting, "nothing of a proposal may run before it is approved"
        if diagnosis.stopped is not None:
            return diagnosis.model_copy(update={"result": self._result(diagnosis.best)})
        if not diagnosis.trials:
            return rules.tried(diagnosis, self.trials.tests(diagnosis.start))
        if diagnosis.due is not None:
            keys = _shown(changed(diagnosis.start, diagnosis.due))
            self.trials.sandboxes.progress(f"Trying again, with:\n{keys}")
            return rules.tried(diagnosis, self.trials.tests(diagnosis.due))
        return self._ask_model(diagnosis)

    def _result(self, best: Trial) -> Trial:
        keys = rules.with_detected_services(best)
        # The file must run as the trial did, and naming the projects could resolve them otherwise.
        before, after = (self.trials.projects(each) for each in (best.policy_keys, keys))
        if [(p.recipe, p.commands) for p in before] != [(p.recipe, p.commands) for p in after]:
            keys = best.policy_keys
        return self.trials.other_checks(best).model_copy(update={"policy_keys": keys})

    def _ask_model(self, diagnosis: Diagnosis) -> Diagnosis:
        try:
            models = self.models()
        except BadSettings as error:
            return rules.stopped(diagnosis, f"A model could propose keys. {error}")
        self.trials.sandboxes.progress("Asking the model for policy keys.")
        policy = self.trials.policy_with(diagnosis.start)
        budget = policy.budget.model_copy(
            update={"steps": min(policy.budget.steps, _MAX_MODEL_CALLS)}
        )
        with Agent(
            INSTALLER,
            self.journal(),
            models,
            policy.model_copy(update={"budget": budget}),
            self.trials.repository.checkout,
            cancelled=self.trials.sandboxes.cancelled,
            spent_today=self.spent_today,
        ) as agent:
            key = f"round:{diagnosis.proposals}:{len(diagnosis.mistakes)}"
            agent.tell(key, self._message(diagnosis), "plan")
            stop = agent.run()
        if isinstance(stop, Submitted):
            return rules.submitted(diagnosis, stop.policy, stop.reason)
        assert not isinstance(stop, Asking), "it has no tool that policy could ask about"
        return rules.stopped(diagnosis, stop.reason)

    def _message(self, diagnosis: Diagnosis) -> str:
        if diagnosis.feedback:
            return f"That cannot be used. {diagnosis.feedback}"
        news = diagnosis.trials[diagnosis.told :]
        results = INSTALLER.prompt("results", trials=news, best=diagnosis.best, keys_text=_shown)
        if diagnosis.told:
            return results
        reference = [
            (name, field.description)
            for name, field in all_keys(Policy)
            if name.startswith(SECTIONS)
            and not (name.startswith("projects") and name.count(".") > 1)
        ]
        files = files_about_setup(self.trials.repository)
        task = INSTALLER.prompt("task", reference=reference, files=files, guidance=self.guidance)
        return f"{task}\n\n{results}"


def _shown(keys: Keys) -> str:
    return without_logins(as_yaml(keys))
