"""Stores a run's tree as a patch, so that any machine can make it again."""

from collections.abc import Callable

from app.runs.host import Records, patch_name
from app.runs.run import Run
from sandbox.checkpoint import Checkpoint
from sandbox.errors import PatchDoesNotApply
from verifier.patch.large_files import write_patch
from verifier.screening.size import oversized


def keep(run: Run, checkpoint: Checkpoint, records: Records, say: Callable[[str], None]) -> None:
    """A patch that the size guard refuses is neither made nor stored."""
    if not checkpoint.has(run.tree):  # another machine made it, and refused it
        return
    if refused := oversized(checkpoint, run.base_commit, run.tree):
        where = f"`{refused[0].path}`: " if refused[0].path else ""
        say(f"The patch is too large to store. {where}{refused[0].message}")
    else:
        records.keep(patch_name(run.tree), write_patch(checkpoint, run.base_commit, run.tree))


def restore(
    run: Run, checkpoint: Checkpoint, records: Records, from_journal: Callable[[], str | None]
) -> None:
    """Make the run's tree again, if this machine has never seen it."""
    if checkpoint.has(run.tree):
        return
    if (patch := records.kept(patch_name(run.tree))) is None:
        if run.carried or from_journal() != run.tree:
            raise PatchDoesNotApply(
                "The patch was too large to store, and this machine does not have its files."
            )
    elif checkpoint.apply(run.base_commit, patch) != run.tree:
        raise PatchDoesNotApply("The stored patch does not give the tree that it was made from.")
