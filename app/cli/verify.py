"""`proofpatch verify`: judge anyone's patch or branch, with no model and no GitHub."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.options import AllowSetup, Config, Json, Repo
from app.local.exits import CommandError, Result, status_of
from app.local.person import confirm
from app.local.terminal import print_evidence, say

if TYPE_CHECKING:
    from app.local.repository import LocalRepository
    from app.policy import Policy
    from verifier.evidence.document import Evidence


def verify(
    repo: Repo = Path(),
    patch: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Judge this patch against HEAD. - reads stdin."),
    ] = None,
    base: Annotated[
        str | None, typer.Option(metavar="REV", help="Judge HEAD against its merge base with REV.")
    ] = None,
    config: Config = None,
    allow_setup: AllowSetup = False,
    as_json: Json = False,
) -> Result:
    """Judge a patch or a branch, and show the evidence."""
    if (patch is None) == (base is None):
        raise CommandError("Give either --patch FILE or --base REV.")
    from app.local.input_files import read_input
    from app.local.repository import open_repository
    from verifier.patch.apply import apply_patch

    repository = open_repository(repo)
    checkpoint = repository.checkpoint
    base_commit = repository.head if base is None else repository.merge_base(base)
    policy = repository.policy(config, base_commit)
    tree = checkpoint.tree_of(repository.head)
    if patch is not None:
        tree = apply_patch(checkpoint, tree, read_input(patch, "patch"), repository.subdirectory)
    repository.mention_uncommitted(patch, config)
    if tree == checkpoint.tree_of(base_commit):
        say("The patch changes nothing." if base is None else f"HEAD adds nothing to {base}.")

    evidence = judge(repository, base_commit, tree, policy, allow_setup=allow_setup)
    if not as_json:
        print_evidence(evidence)
    return Result(evidence.model_dump(mode="json"), status_of(evidence.verdict))


def judge(
    repository: "LocalRepository", base: str, tree: str, policy: "Policy", *, allow_setup: bool
) -> "Evidence":
    from app.local.sandboxes import open_sandboxes, open_verifier

    new_setup = _may_set_up(repository, base, tree, policy, allow_setup)
    with open_sandboxes(repository) as sandboxes:
        return open_verifier(sandboxes, repository, base, policy).verify(tree, new_setup=new_setup)


def _may_set_up(
    repository: "LocalRepository", base: str, tree: str, policy: "Policy", allowed: bool
) -> bool:
    """Whether the user allows installing the patch's dependencies, which runs code online."""
    from verifier.patch.diff import read_diff
    from verifier.screening.dependencies import declares_dependencies
    from verifier.screening.guards import check_guards
    from verifier.screening.risk import changes_dependencies

    checkpoint = repository.checkpoint
    if not any(declares_dependencies(change.path) for change in checkpoint.changes(base, tree)):
        return False
    diff = read_diff(checkpoint, base, tree)
    manifests = changes_dependencies(diff)
    if not manifests or check_guards(diff, policy):
        return False
    fact = f"The patch changes dependencies ({', '.join(manifests)})."
    if allowed or confirm(f"{fact} Install them, in a container with network?"):
        return True
    say(f"{fact} They are not installed; --allow-setup would install them.")
    return False
