"""`proofpatch runs`: the operator's view in a terminal, read straight from the database."""

import time
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli.options import Json
from app.local.exits import CommandError, Result
from app.local.terminal import print_markdown

if TYPE_CHECKING:
    import sqlalchemy as sa


def _filter(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


def runs(
    run_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="Show this run.")] = None,
    repository: Annotated[str | None, _filter("OWNER/NAME", "Only this repository's runs.")] = None,
    state: Annotated[str | None, _filter("S", "new, queued, running, waiting or finished.")] = None,
    outcome: Annotated[str | None, _filter("O", "Such as fixed, rejected or error.")] = None,
    verdict: Annotated[str | None, _filter("V", "Such as proven, passed or review.")] = None,
    level: Annotated[str | None, _filter("L", "The risk: low, medium or high.")] = None,
    before: Annotated[str | None, _filter("NEXT", "Continue an earlier list.")] = None,
    limit: Annotated[int, _filter("N", "How many to list, at most 200.")] = 20,
    as_json: Json = False,
) -> Result:
    """List the server's runs and statistics, or show one run."""
    from app.settings import load_settings
    from app.store.overview import BadQuery, NoDatabase, reading

    given = {
        "repository": repository,
        "state": state,
        "outcome": outcome,
        "verdict": verdict,
        "level": level,
        "before": before,
    }
    if run_id is not None and any(given.values()):
        raise CommandError("Give either a run's id or filters, not both.")
    try:
        with reading(load_settings()) as connection:
            if run_id is not None:
                return _show(connection, run_id, as_json)
            return _list(connection, given | {"limit": limit}, as_json)
    except BadQuery as error:
        raise CommandError(f"--{error}") from error
    except NoDatabase as error:
        advice = "Set PROOFPATCH_DATA_DIR or PROOFPATCH_DATABASE_URL as the server has them."
        raise CommandError(f"{error} {advice}") from error


def _list(connection: "sa.Connection", given: dict[str, Any], as_json: bool) -> Result:
    import templates
    from app.store import overview

    query = overview.parse_query(given)
    page = overview.list_runs(connection, query)
    while page.next and len(page.runs) < query.limit:
        rest = query.model_copy(update={"before": page.next, "limit": query.limit - len(page.runs)})
        older = overview.list_runs(connection, rest)
        page = overview.Page(runs=page.runs + older.runs, next=older.next)
    statistics = overview.statistics(connection, time.time())
    if not as_json:
        values = {"page": page, "statistics": statistics, "days": overview.RECENT_DAYS}
        print_markdown(templates.render("pages/terminal/runs.md.j2", **values))
    return Result(page.model_dump(mode="json") | {"stats": statistics.model_dump(mode="json")})


def _show(connection: "sa.Connection", run_id: str, as_json: bool) -> Result:
    import templates
    from app.local.terminal import print_evidence
    from app.store.overview import describe, find_run
    from app.store.records import read_evidence

    if not (found := find_run(connection, run_id)):
        raise CommandError(f"There is no run {run_id}. `proofpatch runs` lists them.")
    summary, run = found
    evidence = read_evidence(connection, run)
    if not as_json:
        print_markdown(templates.render("pages/terminal/run.md.j2", summary=summary, run=run))
        if evidence:
            print()
            print_evidence(evidence)
    return Result(describe(summary, run, evidence))
