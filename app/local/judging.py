"""Judges one tree of a local repository, with a second opinion if there is an issue or a seal."""

from collections.abc import Callable
from concurrent.futures import wait
from contextlib import ExitStack
from typing import NamedTuple

from agent.budget import Spending, spending
from agent.task import TaskRefused, guard_task
from agent.waiting import in_background, result_of
from app.local.exits import CommandError
from app.local.person import confirm
from app.local.records import DirectoryRecords, new_directory
from app.local.repository import LocalRepository
from app.local.sandboxes import local_baselines, open_sandboxes
from app.local.terminal import say
from app.local.trace import show_any_entry
from app.policy import Policy
from app.runs.from_settings import connect_models
from app.runs.workbench import Workbench
from app.settings import load_settings
from verifier.evidence.document import Evidence
from verifier.evidence.opinion import Sealed
from verifier.screening.screening import Screening


class Judgement(NamedTuple):
    evidence: Evidence
    by_tester: Spending = Spending()


def judge(
    repository: LocalRepository,
    base: str,
    tree: str,
    policy: Policy,
    *,
    allow_setup: bool,
    ours: bool = False,
    issue: tuple[str, str] | None = None,
    sealed: Sealed | None = None,
) -> Judgement:
    """`issue` is a title and a body, from which a tester writes the tests to seal."""
    checkpoint, spent = repository.checkpoint, Spending()
    task = _task_of(issue) if issue else ""
    screening = Screening(checkpoint, base, tree, policy, ours=ours)
    new_setup = bool(screening.needs_install) and _may_install(screening.needs_install, allow_setup)
    with open_sandboxes(repository) as sandboxes, ExitStack() as background:
        bench = Workbench(sandboxes, checkpoint, base, policy, local_baselines(), say)
        tester = _start_tester(bench, task, background) if task and not screening.guards else None
        evidence = bench.verifier.verify(tree, new_setup=new_setup, ours=ours)
        if tester:
            sealed, spent = tester()
        if task or sealed:
            evidence = bench.second_opinion.add_to(evidence, sealed or Sealed())
        return Judgement(evidence, spent)


def _task_of(issue: tuple[str, str]) -> str:
    if load_settings().model is None:
        raise CommandError("--issue needs a model. Set PROOFPATCH_MODEL to a litellm name.")
    try:
        return guard_task(*issue).text
    except TaskRefused as error:
        raise CommandError(str(error)) from error


def _start_tester(
    bench: Workbench, task: str, background: ExitStack
) -> Callable[[], tuple[Sealed, Spending]]:
    """Returns a function that waits for the tester. Closing `background` stops it."""
    from app.runs.blind_tests import BlindTests  # the agent's loop is not needed otherwise

    # Loaded before litellm starts loading in a thread, or the two race and print stray warnings.
    _ = bench.sandboxes.docker.engine
    settings, cancelled = load_settings(), bench.sandboxes.cancelled
    models = connect_models(settings)
    records = DirectoryRecords(new_directory(settings.data_dir), show_any_entry)
    say(f"The tester's records are in {records.directory}")
    tester = in_background(BlindTests(bench, records, models, task).write_if_possible)
    background.callback(wait, [tester])
    background.callback(cancelled.set)
    return lambda: (result_of(tester, cancelled), spending(records.entries()))


def _may_install(manifests: list[str], allowed: bool) -> bool:
    """Whether the user allows installing the patch's dependencies, which runs code online."""
    fact = f"The patch changes dependencies ({', '.join(manifests)})."
    if allowed or confirm(f"{fact} Install them, in a container with network?"):
        return True
    say(f"{fact} They are not installed; --allow-setup would install them.")
    return False
