"""Branches, trees and commits, through the Git Data API."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

from app.github.accounts import login_of
from app.github.connection import Json
from app.github.errors import GitHubRefused
from app.github.session import ApiGroup, is_status, suppress_status
from app.github.text import clean, cut
from sandbox.checkpoint import SUBMODULE

BLOB_BYTES = 40 * 2**20
_INLINE_BYTES = 64 * 2**10
_ENTRIES_PER_REQUEST = 100  # GitHub times out on a large tree, and advises building it in steps
_WEB_COMMITTERS = ("GitHub", "GitHub Enterprise")


@dataclass(frozen=True)
class TreeEntry:
    """A file or symlink (with `content`), a submodule (with `sha`) or a deletion (with neither)."""

    path: str
    mode: str = "100644"  # or 100755 executable, 120000 symlink, 160000 submodule
    content: bytes | None = None
    sha: str | None = None

    @property
    def deleted(self) -> bool:
        return self.content is None and self.sha is None


@dataclass(frozen=True)
class Commit:
    sha: str
    tree: str
    parents: tuple[str, ...]
    message: str
    author: str  # a login
    ours: bool  # made by our App, and not amended or rebased by anyone since
    verified: bool
    committed_at: datetime | None = None


@dataclass(frozen=True)
class BranchRule:
    type: str  # creation, update, deletion, non_fast_forward, required_signatures, ...
    parameters: Mapping[str, Any]
    ruleset_id: int | None = None


class GitApi(ApiGroup):
    def branch_head(self, branch: str) -> str | None:
        """Return the branch's commit, or None if the branch is missing or the repository empty."""
        found = self._session.find(f"/git/ref/heads/{quote(branch)}", absent=(404, 409))
        return str(found["object"]["sha"]) if found else None

    def create_branch(self, branch: str, sha: str) -> None:
        """Create the branch at `sha`. GitHub refuses if it already exists at another commit."""

        def attempt() -> None:
            if self.branch_head(branch) != sha:
                ref = {"ref": f"refs/heads/{branch}", "sha": sha}
                self._session.call_once("POST", "/git/refs", ref)

        self._session.connection.retry(attempt)

    def move_branch(self, branch: str, sha: str, *, force: bool = False) -> None:
        """Point the branch at `sha`. Without `force`, GitHub accepts only a fast-forward."""
        path = f"/git/refs/heads/{quote(branch)}"
        self._session.call("PATCH", path, {"sha": sha, "force": force})

    def delete_branch(self, branch: str) -> None:
        try:
            self._session.call("DELETE", f"/git/refs/heads/{quote(branch)}")
        except GitHubRefused as error:
            if not is_status(error, 404, 422) or self.branch_head(branch):
                raise

    def branch_rules(self, branch: str) -> list[BranchRule]:
        """Return the active ruleset rules for a branch, which need not exist yet."""
        with suppress_status(403, 404):  # a plan or a server without rulesets
            return [
                BranchRule(rule["type"], rule.get("parameters") or {}, rule.get("ruleset_id"))
                for rule in self._session.items(f"/rules/branches/{quote(branch, safe='')}")
            ]
        return []

    def may_bypass(self, rule: BranchRule) -> bool:
        """Return whether the App may bypass a rule. Only the rule's ruleset can tell."""
        if rule.ruleset_id is None:
            return False
        found = self._session.find(f"/rulesets/{rule.ruleset_id}", (403, 404))
        # If the field is missing, assume that we may: a push that is refused loses nothing.
        return bool(found and found.get("current_user_can_bypass") in ("always", "exempt", None))

    def merge_base(self, one: str, other: str) -> str | None:
        """Return the merge base, or None if the commits share no history or one is gone."""
        if one == other:
            return one
        with suppress_status(404):
            found = self._session.call("GET", f"/compare/{one}...{other}", params={"per_page": 1})
            return str(found["merge_base_commit"]["sha"])
        return None

    def create_tree(self, base_tree: str, entries: Sequence[TreeEntry]) -> str:
        """Create `base_tree` with these changes and return its hash. A repeat gives the same."""
        for entry in entries:
            _check_sendable(entry)
        tree = base_tree
        for batch in _batches(entries):
            request = {"base_tree": tree, "tree": [self._tree_item(entry) for entry in batch]}
            tree = self._session.call("POST", "/git/trees", request)["sha"]
        return tree

    def create_commit(self, message: str, tree: str, parents: Sequence[str]) -> Commit:
        """Create a commit. A retry may leave an extra one, which no branch refers to."""
        # GitHub signs the commit as the App only if we name no author and no committer.
        request = {"message": cut(message), "tree": tree, "parents": list(parents)}
        made = self._session.call("POST", "/git/commits", request)
        bot = self._session.bot_login()
        return read_commit(made | {"commit": made, "author": {"login": bot}}, bot)

    def commit(self, sha: str) -> Commit:
        found = self._session.call("GET", f"/commits/{sha}", params={"per_page": 1})
        return read_commit(found, self._session.bot_login())

    def _tree_item(self, entry: TreeEntry) -> Json:
        kind = "commit" if entry.mode == SUBMODULE else "blob"
        item = {"path": entry.path, "mode": entry.mode, "type": kind}
        if entry.content is None:
            return item | {"sha": entry.sha}
        if text := _small_text(entry.content):
            return item | {"content": text}
        blob = {"content": base64.b64encode(entry.content).decode(), "encoding": "base64"}
        return item | {"sha": self._session.call("POST", "/git/blobs", blob)["sha"]}


def read_commit(found: Json, bot_login: str) -> Commit:
    details, author = found["commit"], login_of(found["author"])
    committer = details["committer"] or {}
    return Commit(
        sha=found["sha"],
        tree=details["tree"]["sha"],
        parents=tuple(parent["sha"] for parent in found["parents"]),
        message=clean(details["message"]),
        author=author,
        ours=author == bot_login and committer.get("name") in (bot_login, *_WEB_COMMITTERS),
        verified=details.get("verification", {}).get("verified", False),
        committed_at=datetime.fromisoformat(committer["date"]) if "date" in committer else None,
    )


def _check_sendable(entry: TreeEntry) -> None:
    if clean(entry.path) != entry.path:
        raise GitHubRefused(422, f"The API takes only UTF-8 file names, not {entry.path!a}.")
    if len(entry.content or b"") > BLOB_BYTES:
        raise GitHubRefused(422, f"{entry.path} is over the API's limit of 40 MiB for a file.")


def _small_text(content: bytes) -> str | None:
    if len(content) > _INLINE_BYTES or b"\0" in content:
        return None
    try:
        return content.decode()
    except UnicodeDecodeError:
        return None


def _batches(entries: Sequence[TreeEntry]) -> Iterator[Sequence[TreeEntry]]:
    """Split entries into requests. If a file and a directory swap places, deletions go first."""
    deleted = [entry for entry in entries if entry.deleted]
    written = [entry for entry in entries if not entry.deleted]
    directories = {str(up) for entry in entries for up in PurePosixPath(entry.path).parents}
    trade = any(entry.path in directories for entry in entries)
    for group in [deleted, written] if trade else [written + deleted]:
        for start in range(0, len(group), _ENTRIES_PER_REQUEST):
            yield group[start : start + _ENTRIES_PER_REQUEST]
