"""`proofpatch eval`: measure a model on a set of cases."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.options import Config, Json
from app.local.exits import DONE, ERROR, INTERRUPTED, CommandError, Result
from app.local.terminal import print_markdown, say

if TYPE_CHECKING:
    from app.evaluation.cases import Case
    from app.evaluation.evaluator import Evaluator
    from app.evaluation.results import Results


def evaluate(
    file: Annotated[
        Path, typer.Argument(metavar="CASES", help="A corpus's JSON, or SWE-bench's JSONL.")
    ],
    only: Annotated[
        list[str] | None, typer.Option("--case", metavar="ID", help="Run this case. Repeatable.")
    ] = None,
    repos: Annotated[
        str | None,
        typer.Option(metavar="DIR|URL", help="For SWE-bench: clones, or a git server's address."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where results go. Cases done there are not run again."),
    ] = None,
    config: Config = None,
    as_json: Json = False,
) -> Result:
    """Run cases with the configured model, and judge them by hidden tests."""
    from app.evaluation.evaluator import Evaluator
    from app.evaluation.results import Results, totals
    from app.local.driver import local_resources
    from app.local.input_files import load_config
    from app.runs.from_settings import operator_policy
    from app.settings import load_settings
    from templates import render

    cases = _chosen(file, only or [], repos)
    settings = load_settings()
    policy, operator = load_config(config) if config else None, operator_policy(settings)
    resources, model = local_resources(settings), settings.model or ""
    default = settings.data_dir / "evaluations" / time.strftime("%Y%m%d-%H%M%S")
    results = Results((out or default).expanduser().absolute(), model)
    status = DONE
    try:
        _run(
            Evaluator(model, resources, results.directory, repos, policy, operator), cases, results
        )
    except KeyboardInterrupt:
        say("Interrupted. To carry on, give the directory below as --out.")
        status = INTERRUPTED

    done = [results.by_id[case.id] for case in cases if case.id in results.by_id]
    total = totals(done)
    if done and not as_json:
        print_markdown(render("terminal/evaluation.md.j2", results=done, total=total))
    say(f"Results, predictions and each run's records are in {results.directory}")
    listed = [result.model_dump(exclude={"patch"}) for result in done]
    data = {"model": model, **total, "results": listed, "out": str(results.directory)}
    return Result(data, status or (ERROR if total["errors"] else DONE))


def _chosen(file: Path, only: Sequence[str], repos: str | None) -> "list[Case]":
    from app.evaluation.cases import SweBenchCase, parse_cases
    from app.local.input_files import read_input

    cases = parse_cases(read_input(file, "cases file"), str(file))
    if unknown := set(only).difference(case.id for case in cases):
        raise CommandError(f"{file} has no case named {', '.join(sorted(unknown))}.")
    cases = [case for case in cases if case.id in only or not only]
    if repos is None and any(isinstance(case, SweBenchCase) for case in cases):
        raise CommandError("SWE-bench cases need --repos: a directory of clones, or a base URL.")
    return cases


def _run(evaluator: "Evaluator", cases: "Sequence[Case]", results: "Results") -> None:
    for number, case in enumerate(cases, 1):
        is_done = results.is_done(case.id)
        say(f"[{number}/{len(cases)}] {case.id}{' is done already.' if is_done else ''}")
        if not is_done:
            results.add(result := evaluator.evaluate(case))
            word = "Resolved" if result.resolved else "Not resolved"
            say(f"  {word} ({result.outcome}). {result.reason or result.hidden_detail}".rstrip())
