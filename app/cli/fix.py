"""`proofpatch fix`: the agent and the verifier on a local repository."""

import os
from pathlib import Path
from typing import Annotated

import typer

from app.cli.options import Config, Json
from app.local.exits import CommandError, Result


def fix(
    repo: Annotated[
        Path, typer.Option(metavar="DIR", help="A git repository. The run works on its HEAD.")
    ] = Path(),
    issue: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The issue. Its first line is the title. - reads stdin."),
    ] = None,
    task: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What to do, instead of an issue.")
    ] = None,
    config: Config = None,
    yes: Annotated[
        bool,
        typer.Option("--yes", help="Approve whatever is asked. Apply a proven or passed change."),
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Do everything but apply.")] = False,
    as_json: Json = False,
) -> Result:
    """Fix an issue in a local repository, and apply the verified change."""
    if (issue is None) == (task is None):
        raise CommandError("Give either --issue FILE or --task TEXT.")
    from app.local.fix import run_fix
    from app.local.input_files import read_issue, split_issue
    from app.local.repository import open_repository
    from app.local.terminal_host import Choices

    text = os.fsencode(task or "").decode(errors="replace")
    title, body = read_issue(issue) if issue else split_issue(text)
    repository = open_repository(repo)
    repository.mention_uncommitted(issue, config)
    return run_fix(repository, title, body, config, Choices(yes, dry_run))
