"""One `proofpatch fix`: from a task and a repository to the command's result."""

from pathlib import Path

from agent.budget import spending
from agent.tester import TESTER
from app.local.driver import capped_config, drive, local_resources
from app.local.exits import ERROR, INTERRUPTED, Result, status_of
from app.local.records import DirectoryRecords, new_directory
from app.local.repository import LocalRepository
from app.local.terminal import say
from app.local.terminal_host import Choices, TerminalHost
from app.local.trace import show_entry
from app.policy import capped
from app.runs.from_settings import operator_policy
from app.runs.run import Request, Run
from app.settings import load_settings


def run_fix(
    repository: LocalRepository, title: str, body: str, config: Path | None, choices: Choices
) -> Result:
    settings = load_settings()
    cap = capped_config if config else capped
    run = Run(
        request=Request(requester="You", title=title, body=body),
        base_commit=repository.head,
        policy=cap(repository.policy(config), operator_policy(settings)),
    )
    resources = local_resources(settings)
    records = DirectoryRecords(new_directory(settings.data_dir, run.id), show_entry)
    host = TerminalHost(repository, records, choices)
    say(f"Working on HEAD, which is {repository.head[:12]}.")
    run, interrupted = drive(run, host, records, resources, repository.scope)

    assert run.ending is not None
    evidence = records.evidence(run)
    data = {
        "outcome": run.ending.outcome,
        "reason": run.ending.reason or None,
        "summary": run.summary or None,
        "plan": run.plan.model_dump(mode="json") if run.plan else None,
        "patch": records.patch(run).decode(errors="surrogateescape") or None,
        "cost": spending(records.entries()).as_json(),
        "tester_cost": spending(TESTER.own(records.entries())).as_json(),
        "changed_behaviour": run.changed_behaviour or None,
        "left_unfixed": run.left_unfixed or None,
        "evidence": evidence.model_dump(mode="json") if evidence else None,
        "applied": host.applied,
        "records": str(records.directory),
    }
    if run.ending.outcome == "error":
        data["error"] = run.ending.reason  # where every command puts it
    refused = run.ending.outcome == "cancelled"  # unless it was interrupted, a person said no
    status = ERROR if refused else status_of(run.ending.outcome, run.verdict)
    return Result(data, INTERRUPTED if interrupted else status)
