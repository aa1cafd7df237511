"""Brings a tree's lock files up to date with its manifests."""

from sandbox.checkpoint import Checkpoint
from sandbox.sandboxes import Sandboxes
from verifier.policy import VerifierPolicy
from verifier.projects.resolve import resolve_project


def relocked(
    sandboxes: Sandboxes, checkpoint: Checkpoint, commit: str, tree: str, policy: VerifierPolicy
) -> str:
    """Returns the new tree. This runs the tree's code with network, so it needs approval."""
    project = resolve_project(checkpoint, tree, policy)
    if not project.lock_files:
        return tree
    return sandboxes.regenerate(checkpoint, commit, project.relock, tree, project.lock_files)
