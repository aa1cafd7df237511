"""Everything that reading a patch tells, in one value. Each part is worked out on first use."""

from functools import cached_property

from sandbox.checkpoint import Checkpoint
from verifier.evidence.document import Finding, Risk
from verifier.patch.diff import read_diff
from verifier.policy import VerifierPolicy
from verifier.screening.dependencies import changes_dependencies
from verifier.screening.guards import check_guards
from verifier.screening.risk import assess


class Screening:
    def __init__(self, checkpoint: Checkpoint, base: str, tree: str, policy: VerifierPolicy):
        self.diff = read_diff(checkpoint, checkpoint.tree_of(base), tree)
        self._policy = policy

    @cached_property
    def guards(self) -> list[Finding]:
        return check_guards(self.diff, self._policy)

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
