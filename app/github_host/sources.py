"""The submodules and Git LFS files that a run on GitHub may read."""

import posixpath
import re
import threading
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from urllib.parse import urlsplit

from agent.tools.base import ToolError
from app.github.errors import GitHubRefused
from app.github.lfs import download_lfs
from app.github_host.related import readable_repository
from app.runs.run import Run
from app.services.registration import Registration
from sandbox.checkpoint import Checkpoint
from sandbox.errors import raise_if
from sandbox.pointer import Pointer
from sandbox.sources import Sources, declared_submodules

_ADDRESS = re.compile(
    r"(?:(?:https?|ssh|git)://(?:[^/@]+@)?([^/:]+)(?::\d+)?/|[\w-]+@([^/:]+):)(.+)"
)
_FULL_NAME = re.compile(r"\w[\w-]*/(?!\.+$)[\w.-]+", re.ASCII)


def repository_at(address: str, clone_url: str) -> str | None:
    """Return the owner/name that a submodule's address stands for, if it is on the same host."""
    own = urlsplit(clone_url)
    if address.startswith(("./", "../")):
        path = posixpath.normpath(posixpath.join(own.path.lstrip("/"), address))
    elif (found := _ADDRESS.fullmatch(address)) and (found[1] or found[2]).lower() == own.hostname:
        path = found[3]
    else:
        return None
    name = path.strip("/").removesuffix(".git")
    return name if _FULL_NAME.fullmatch(name) else None


class GitHubSources(Sources):
    def __init__(
        self,
        checkpoint: Checkpoint,
        registration: Registration,
        run: Run,
        cancelled: threading.Event,
    ) -> None:
        super().__init__(checkpoint)
        self._registration, self._run, self._cancelled = registration, run, cancelled
        self._repository = registration.repository(run.place)

    def fetch_submodule(self, path: str, commit: str) -> Checkpoint | None:
        # A patch may move a submodule to another commit, but only the base says where it is from.
        declared = declared_submodules(self.checkpoint, self._run.base_commit)
        if path not in declared:
            return None
        clone_url = self._repository.info().clone_url
        if (name := repository_at(declared[path][1], clone_url)) is None:
            return None
        # The address is ours, so that .gitmodules chooses neither the protocol nor the port.
        url = f"{clone_url.rsplit('/', 2)[0]}/{name}.git"
        token = self._token_for(name)
        # What a token fetched is kept apart, or a later run could read it without leave.
        store = self.store(f"{'listed' if token else 'public'}/{name.lower()}")
        return store if self.fetch_into(store, url, commit, token) else None

    def download(self, pointers: Collection[Pointer]) -> Iterator[tuple[Pointer, Iterable[bytes]]]:
        by_id = {pointer.oid: pointer for pointer in pointers}
        sizes = {oid: pointer.size for oid, pointer in by_id.items()}
        url, token = self._repository.info().clone_url, self._repository.read_token()
        for oid, chunks in download_lfs(url, token, sizes, partial(raise_if, self._cancelled)):
            yield by_id[oid], chunks

    def _token_for(self, name: str) -> str | None:
        if name.lower() not in map(str.lower, self._run.policy.tools.repositories):
            return None
        try:
            return readable_repository(self._registration, self._run, name)[1].read_token()
        except (ToolError, GitHubRefused):
            return None
