"""Everything that reading a patch tells, in one value. Each part is worked out on first use."""

from functools import cached_property

from sandbox.attributes import lfs_pointers
from sandbox.checkpoint import SUBMODULE, Checkpoint
from verifier.evidence.document import Finding, PatchWarning, Risk
from verifier.languages.file_kinds import is_workflow
from verifier.patch.diff import read_diff
from verifier.patch.paths import printable
from verifier.policy import VerifierPolicy, is_policy_file
from verifier.screening.collisions import new_collisions
from verifier.screening.dependencies import changes_dependencies
from verifier.screening.guards import check_guards
from verifier.screening.risk import assess
from verifier.screening.suspects import Suspect, suspected_errors


class Screening:
    def __init__(
        self,
        checkpoint: Checkpoint,
        base: str,
        tree: str,
        policy: VerifierPolicy,
        *,
        ours: bool = True,
    ) -> None:
        """`ours` says whether our own agent wrote the patch."""
        self.diff = read_diff(checkpoint, checkpoint.tree_of(base), tree)
        self._checkpoint, self._tree, self._policy, self._ours = checkpoint, tree, policy, ours

    @cached_property
    def guards(self) -> list[Finding]:
        return check_guards(self.diff, self._policy, ours=self._ours)

    @cached_property
    def suspects(self) -> list[Suspect]:
        return [] if self.guards else suspected_errors(self.diff.files)

    @cached_property
    def collisions(self) -> list[PatchWarning]:
        if all(file.status in ("modified", "deleted") for file in self.diff.files):
            return []
        return new_collisions(self.diff.old_entries(), self._checkpoint.entries(self._tree))

    @cached_property
    def changed_rules(self) -> list[str]:
        """The changed workflows and policy file, which decide how later changes are checked."""
        return [printable(p) for p in self.diff.paths if is_workflow(p) or is_policy_file(p)]

    @cached_property
    def not_fetched(self) -> list[str]:
        """The tree's submodules and Git LFS files, whose content no container has."""
        entries = self._checkpoint.entries(self._tree)
        submodules = [path for path, entry in entries.items() if entry.mode == SUBMODULE]
        return [*map(printable, submodules + lfs_pointers(self._checkpoint, self._tree))]

    @cached_property
    def risk(self) -> Risk:
        return assess(self.diff, self._policy.risk)

    @cached_property
    def needs_install(self) -> list[str]:
        """The changed manifests, whose install runs the patch's code with network.

        A person must allow that. Nothing is installed for a patch that a guard rejects.
        """
        manifests = changes_dependencies(self.diff)
        return manifests if manifests and not self.guards else []
