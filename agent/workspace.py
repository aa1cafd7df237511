"""The agent's container, and the snapshots from which any machine can build it again."""

import base64
import math
import time
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress

from agent.calls import Call
from agent.journal import JSON
from agent.repository import Repository
from agent.state import AgentState, Files, Patches
from agent.tools.base import Context, Observation, SandboxTool, ToolError
from agent.waiting import in_background
from sandbox.errors import Cancelled, ContainerLost, EngineUnavailable, SandboxError
from sandbox.limits import MAX_CHANGED_FILE_BYTES
from sandbox.workspace import Workspace

# A snapshot takes longer in a larger repository, so there it is taken less often.
SECONDS_BETWEEN_SNAPSHOTS = 5
SNAPSHOTS_SHARE_OF_TIME = 0.05
MAX_LISTED_PATHS = 500


class CannotSave(Exception):
    """The files in the workspace are not fit to save. The message says why."""


class ResumableWorkspace:
    def __init__(
        self,
        repository: Repository,
        tools: Sequence[type[SandboxTool]],
        state: AgentState,
        record: Callable[[str, JSON], None],
        timeout: float,
    ) -> None:
        self.repository = repository
        self._checkout = repository.checkout
        self._tools = {tool.tool_name: tool for tool in tools}
        self._state = state
        self._record = record
        self._timeout = timeout
        self._container = ExitStack()
        self._opening: Future[Workspace] | None = None
        self._left_out: dict[str, int] = {}  # the container's files that were too large to save
        self._untouched: Files | None = None  # what the container holds, until a call changes it
        self._trees: dict[Patches, str] = {}
        self._next_snapshot = time.monotonic() + SECONDS_BETWEEN_SNAPSHOTS

    def start(self) -> Future[Workspace]:
        """Start the container without waiting for it."""
        if self._opening is None:
            files = Files(self._state.files.patches, list(self._state.files.unsaved))
            self._untouched = None if files.unsaved else files
            self._opening = in_background(lambda: self._rebuild(files))
        return self._opening

    def reset(self) -> None:
        """Close the container, unless it is known to hold the files that the journal has now."""
        if self._untouched != self._state.files:
            self.close()

    def close(self) -> None:
        if self._opening:
            wait([self._opening])
        self._opening, self._left_out = None, {}
        self._container.close()

    def run(self, tool: SandboxTool, seconds_left: float) -> Observation:
        timeout = min(self._timeout, math.ceil(max(seconds_left, 1)))
        context = Context(self._checkout, self.repository, self._workspace, timeout)
        try:
            observation = tool.run(context)
        except ContainerLost as error:
            self.close()
            raise ToolError(
                f"{error} A new container has the files as they were before this call."
            ) from None
        if observation.replay:
            self._untouched = None
        return observation

    def save_if_due(self) -> None:
        """Save between two calls, where it is enough to store what changed since the last time."""
        if time.monotonic() >= self._next_snapshot and self._state.files.unsaved:
            with suppress(CannotSave):  # the calls stay in the journal, to be replayed
                self._save(whole=False)

    def save_if_possible(self) -> None:
        with suppress(CannotSave):
            self.save()

    def save(self) -> None:
        """Save the whole change, since a worker that knows no increments may be the next to ask."""
        files = self._state.files
        if files.unsaved or len(files.patches) > 1:
            self._save(whole=True)
        # The rest has been saved, so that an agent which never removes it loses nothing else.
        for path, size in self._left_out.items():
            name, limit = path.encode(errors="replace").decode(), MAX_CHANGED_FILE_BYTES
            raise CannotSave(f"{name} has {size:,} bytes; the limit is {limit:,}.")

    def proposed_tree(self) -> str:
        """The last saved tree, with the secret files put back."""
        if not self._state.proposed_patches:
            return self.repository.start_tree
        return self.repository.with_secrets(self._tree(self._state.proposed_patches))

    def _save(self, *, whole: bool) -> None:
        saved = self._state.files.patches
        workspace = self._workspace() if self._state.files.unsaved else None
        started = time.monotonic()
        try:
            before = self._tree(saved)
            tree = workspace.snapshot(largest_file=MAX_CHANGED_FILE_BYTES) if workspace else before
            self._left_out = workspace.left_out if workspace else self._left_out
            changes = self._checkout.checkpoint.changes(before, tree) if tree != before else []
            if tree == self._tree(saved[:1]):
                kind, patch = "snapshot", None
            elif whole or not saved:
                kind, patch = "snapshot", self._pack((), self.repository.visible_base, tree)
            else:
                kind, patch = "increment", self._pack(saved, before, tree) if changes else None
        except (EngineUnavailable, Cancelled):
            raise
        except SandboxError as error:
            if isinstance(error, ContainerLost):
                self.close()
            raise CannotSave(str(error)) from None
        finally:
            seconds = time.monotonic() - started
            interval = max(SECONDS_BETWEEN_SNAPSHOTS, seconds / SNAPSHOTS_SHARE_OF_TIME)
            self._next_snapshot = time.monotonic() + interval
        changed = [change.path for change in changes[:MAX_LISTED_PATHS]]
        self._record(kind, {"patch": patch, "changed": changed, "seconds": seconds})

    def _pack(self, earlier: Patches, before: str, tree: str) -> str:
        diff = self._checkout.checkpoint.diff(before, tree, renames=False)
        patch = base64.b64encode(zlib.compress(diff)).decode()
        self._trees[(*earlier, patch)] = tree
        return patch

    def _tree(self, patches: Patches) -> str:
        if patches not in self._trees:
            repository = self.repository
            if patches:
                tree = repository.visible_base
            else:
                tree = repository.without_secrets(repository.start_tree)
            for patch in patches:
                diff = zlib.decompress(base64.b64decode(patch))
                tree = self._checkout.checkpoint.apply(tree, diff)
            self._trees[patches] = tree
        return self._trees[patches]

    def _workspace(self) -> Workspace:
        try:
            return self.start().result()
        except SandboxError:
            self.close()
            raise

    def _rebuild(self, files: Files) -> Workspace:
        commit, tree = self.repository.visible_commit, self._tree(files.patches)
        while True:
            workspace = self._container.enter_context(self._checkout.open_workspace(commit, tree))
            fatal = self._replay(files.unsaved, workspace)
            if fatal is None:
                return workspace
            files.unsaved.remove(fatal)
            self._container.close()

    def _replay(self, calls: list[Call], workspace: Workspace) -> Call | None:
        """Run the calls again. Return the one that lost the container, if any did."""
        context = Context(self._checkout, self.repository, lambda: workspace, self._timeout)
        for call in calls:
            try:
                self._tools[call.name].parse(call.arguments).run(context)
            except ToolError:
                continue
            except ContainerLost:
                return call
        return None
