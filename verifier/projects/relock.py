"""Brings a tree's lock files up to date with its manifests."""

import posixpath
from collections.abc import Sequence

from sandbox.checkpoint import Checkpoint
from sandbox.sandboxes import Sandboxes
from sandbox.snapshot import directories_of
from verifier.languages.file_kinds import declares_dependencies
from verifier.policy import VerifierPolicy
from verifier.projects.resolve import resolve_projects
from verifier.projects.scope import scopes


def relocked(
    sandboxes: Sandboxes, checkpoint: Checkpoint, commit: str, tree: str, policy: VerifierPolicy
) -> str:
    """Returns the new tree. This runs the tree's code with network, so it needs approval."""
    changed = [change.path for change in checkpoint.changes(commit, tree)]
    chosen, _ = scopes(
        resolve_projects(checkpoint, tree, policy), changed, checkpoint.entries(tree)
    )
    # The members of a workspace share their lock file.
    for locks, recipe in {s.project.lock_files: s.project.relock for s in chosen}.items():
        if any(posixpath.dirname(lock) in _folders_above(changed) for lock in locks):
            tree = sandboxes.regenerate(checkpoint, commit, recipe, tree, locks)
    return tree


def _folders_above(changed: Sequence[str]) -> set[str]:
    manifests = list(filter(declares_dependencies, changed))
    return {"", *directories_of(manifests)} if manifests else set()
