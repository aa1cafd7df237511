"""Has a model answer a question, in a container whose files are thrown away."""

from agent.answerer import ANSWERER
from agent.loop import Agent
from agent.stops import Asking, Failed, Stopped
from app.runs.host import Records
from app.runs.resources import Resources
from app.runs.run import Run
from app.runs.telling import tell_task, with_sight
from app.runs.workbench import Workbench


def answer(run: Run, bench: Workbench, records: Records, resources: Resources) -> Run:
    with Agent(
        ANSWERER,
        records,
        resources.models(),
        run.policy,
        bench.checkout(run.start_tree),
        cancelled=bench.sandboxes.cancelled,
        spent_today=resources.spent_today,
    ) as agent:
        tell_task(agent, "task", run)  # which picks the planning model
        while isinstance(stop := agent.run(), Asking):
            agent.answer(stop.call_id, False, "It needs approval. Answer without it.")
    run = with_sight(run, ANSWERER.own(records.entries()))
    if isinstance(stop, Stopped | Failed):
        return run.ended("stopped" if isinstance(stop, Stopped) else "error", stop.reason)
    return run.but(summary=stop).ended("answered")
