"""`proofpatch backtest`: verify a repository's own merged commits, to see what we make of it."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.options import Config, Json, Repo
from app.local.exits import CommandError, Result
from app.local.terminal import print_markdown


def backtest(
    repo: Repo = Path(),
    last: Annotated[int, typer.Option(metavar="N", min=1, help="How many commits to verify.")] = 10,
    config: Config = None,
    as_json: Json = False,
) -> Result:
    """Verify the last merged commits that change both source and tests."""
    import templates
    from app.local.backtest import judge_commits, summarise
    from app.local.merged_commits import merged_commits
    from app.local.repository import open_repository

    repository = open_repository(repo)
    # Today's policy is what the maintainer wants to try, whatever the old commits hold.
    policy = repository.policy(config)
    if not (commits := merged_commits(repository, last)):
        raise CommandError(
            f"No commit on HEAD's line changes both source and tests.{repository.shallow_hint()}"
        )
    rows = list(judge_commits(repository, commits, policy))
    data = {"commits": [row._asdict() for row in rows], "summary": summarise(rows)}
    if not as_json:
        print_markdown(templates.render("terminal/backtest.md.j2", **data))
    return Result(data)
