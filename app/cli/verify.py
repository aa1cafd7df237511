"""`proofpatch verify`: judge anyone's patch or branch, with no GitHub."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.options import AllowSetup, Config, Json, Repo
from app.local.exits import CommandError, Result, status_of
from app.local.terminal import print_evidence, say


def verify(
    repo: Repo = Path(),
    patch: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Judge this patch against HEAD. - reads stdin."),
    ] = None,
    base: Annotated[
        str | None, typer.Option(metavar="REV", help="Judge HEAD against its merge base with REV.")
    ] = None,
    issue: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Get a second opinion on this issue. Needs a model."),
    ] = None,
    config: Config = None,
    allow_setup: AllowSetup = False,
    as_json: Json = False,
) -> Result:
    """Judge a patch or a branch, and show the evidence."""
    if (patch is None) == (base is None):
        raise CommandError("Give either --patch FILE or --base REV.")
    if patch == issue == Path("-"):
        raise CommandError("Only one of --patch and --issue can read stdin.")
    from app.local.input_files import read_input, read_issue
    from app.local.judging import judge
    from app.local.repository import open_repository
    from templates.wording import plural
    from verifier.patch.apply import apply_patch

    report = read_issue(issue) if issue else None
    repository = open_repository(repo)
    checkpoint = repository.checkpoint
    base_commit = repository.head if base is None else repository.merge_base(base)
    policy = repository.policy(config, base_commit)
    tree = checkpoint.tree_of(repository.head)
    if patch is not None:
        tree = apply_patch(checkpoint, tree, read_input(patch, "patch"), repository.subdirectory)
    repository.mention_uncommitted(patch, issue, config)
    if tree == checkpoint.tree_of(base_commit):
        say("The patch changes nothing." if base is None else f"HEAD adds nothing to {base}.")

    evidence, spent = judge(
        repository, base_commit, tree, policy, allow_setup=allow_setup, issue=report
    )
    if not as_json:
        print_evidence(evidence)
    if spent.steps:
        say(f"The tester's cost: {spent.cost}, for {plural(spent.steps, 'step')}.")
    cost = {"tester_cost": spent.as_json()} if issue else {}
    return Result(evidence.model_dump(mode="json") | cost, status_of(evidence.verdict))
