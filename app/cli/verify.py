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
    repository: "LocalRepository",
    base: str,
    tree: str,
    policy: "Policy",
    *,
    allow_setup: bool,
    ours: bool = False,
) -> "Evidence":
    from app.local.sandboxes import open_sandboxes, open_verifier
    from verifier.projects.resolve import resolve_projects
    from verifier.screening.screening import Screening

    manifests = Screening(repository.checkpoint, base, tree, policy, ours=ours).needs_install
    new_setup = bool(manifests) and _may_install(manifests, allow_setup)
    projects = resolve_projects(repository.checkpoint, base, policy)
    with open_sandboxes(repository) as sandboxes:
        verifier = open_verifier(sandboxes, repository, base, policy, projects)
        return verifier.verify(tree, new_setup=new_setup, ours=ours)


def _may_install(manifests: list[str], allowed: bool) -> bool:
    """Whether the user allows installing the patch's dependencies, which runs code online."""
    fact = f"The patch changes dependencies ({', '.join(manifests)})."
    if allowed or confirm(f"{fact} Install them, in a container with network?"):
        return True
    say(f"{fact} They are not installed; --allow-setup would install them.")
    return False
