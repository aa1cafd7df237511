"""Everything that reading a patch tells, in one value. Each part is worked out on first use."""

from functools import cached_property
from threading import Event

from sandbox.checkpoint import Checkpoint
from sandbox.content import Content, content_of
from verifier.evidence.document import Finding, PatchWarning, Risk
from verifier.languages.file_kinds import is_workflow
from verifier.patch.diff import list_diff, read_diff
from verifier.patch.paths import matches, printable
from verifier.policy import VerifierPolicy, is_policy_file
from verifier.screening.collisions import new_collisions
from verifier.screening.dependencies import changes_dependencies
from verifier.screening.guards import check_guards, forbidden_paths
from verifier.screening.risk import assess, predict
from verifier.screening.size import oversized
from verifier.screening.source_files import source_files
from verifier.screening.special_cases import special_cases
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
        cancelled: Event | None = None,
    ) -> None:
        """`ours` says whether our own agent wrote the patch.

        Once `cancelled` is set, whatever reads the diff's files raises Cancelled.
        """
        self._base = checkpoint.tree_of(base)
        self._oversized = oversized(checkpoint, self._base, tree)
        if self._oversized:
            self.diff = list_diff(checkpoint, self._base, tree)
        else:
            self.diff = read_diff(checkpoint, self._base, tree, cancelled)
        self._checkpoint, self._tree, self._policy, self._ours = checkpoint, tree, policy, ours

    @cached_property
    def guards(self) -> list[Finding]:
        if self._oversized:
            return forbidden_paths(self.diff.paths, self._policy, ours=self._ours) + self._oversized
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
    def special_cases(self) -> list[PatchWarning]:
        """These quote the source, so there are none wherever a secret may be in it."""
        source = source_files(self._checkpoint, self._base)
        found = [] if self.guards else special_cases(self.diff.files, source)
        return [each for each in found if not matches(each.path or "", self._policy.allow_secrets)]

    @cached_property
    def changed_rules(self) -> list[str]:
        """The changed workflows and policy file, which decide how later changes are checked."""
        return [printable(p) for p in self.diff.paths if is_workflow(p) or is_policy_file(p)]

    @cached_property
    def not_fetched(self) -> list[str]:
        """The submodules and Git LFS files whose content the tree's containers lack, or the base's.

        A test that fails only where the content is there says nothing about the patch.
        """
        entries = self._checkpoint.entries(self._tree)
        before = [path for path in self._base_content.missing if path in entries]
        return [*map(printable, dict.fromkeys(self._content.missing + before))]

    @cached_property
    def moved_submodules(self) -> list[str]:
        """The submodules that the patch changes, and that the containers get."""
        fetched = self._content.submodules.keys() - self._base_content.missing
        return [path for path in self.diff.paths if path in fetched]

    @cached_property
    def risk(self) -> Risk:
        if self._oversized:
            return predict(self.diff.paths, self._policy.risk)
        return assess(self.diff, self._policy.risk)

    @cached_property
    def needs_install(self) -> list[str]:
        """The changed manifests, whose install runs the patch's code with network.

        A person must allow that. Nothing is installed for a patch that a guard rejects.
        """
        manifests = changes_dependencies(self.diff)
        if not manifests or self.guards:
            return []
        return [path for path in manifests if path not in self.moved_submodules]

    @cached_property
    def _content(self) -> Content:
        return content_of(self._checkpoint, self._tree)

    @cached_property
    def _base_content(self) -> Content:
        return content_of(self._checkpoint, self._base)
