"""`proofpatch demo`: the whole product, against a local stand-in for GitHub."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from app.cli.options import Config, Json
from app.local.exits import CommandError, Result


class Then(StrEnum):
    approve = "approve"
    close = "close"


def demo(
    repo: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A git repository, instead of the sample.")
    ] = None,
    issue: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Its issue. The first line is the title.")
    ] = None,
    config: Config = None,
    then: Annotated[
        Then | None, typer.Option(help="Approve the pull request as a second writer, or close it.")
    ] = None,
    stay: Annotated[
        bool, typer.Option("--stay", help="Keep the run's page up until Ctrl-C.")
    ] = False,
    restart_after: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, help="Kill the server after N model replies, and start another."
        ),
    ] = None,
    as_json: Json = False,
) -> Result:
    """Play a maintainer against the real server, with no account."""
    if (repo is None) != (issue is None):
        raise CommandError("--repo and --issue go together.")
    from app.demo.show import Demo

    return Demo(repo, issue, config, quiet=as_json).play(then, restart_after, stay=stay)
