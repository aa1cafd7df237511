"""Reading a commit's files through the Git Data API, with no fetch."""

import base64
from functools import lru_cache

from app.github.connection import Json
from app.github.errors import GitHubError
from app.github.session import ApiGroup, Session
from sandbox.checkpoint import Entry

# GitHub lists 100,000 entries at once. A larger tree takes a request for each of its directories.
_MOST_LISTINGS = 200


class ContentApi(ApiGroup):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        # An object never changes, so the policy file and the trees above it are read only once.
        self.blob = lru_cache(maxsize=1)(self._blob)
        self._children = lru_cache(maxsize=2)(self._list)

    def paths(self, commit: str) -> set[str]:
        """Return the path of every file, symlink and submodule in the commit."""
        paths: set[str] = set()
        directories = [("", commit)]
        for _ in range(_MOST_LISTINGS):
            prefix, tree = directories.pop()
            listing = self._session.call("GET", f"/git/trees/{tree}", params={"recursive": 1})
            for item in self._list(tree) if listing["truncated"] else listing["tree"]:
                if item["type"] != "tree":
                    paths.add(prefix + item["path"])
                elif listing["truncated"]:
                    directories.append((f"{prefix}{item['path']}/", item["sha"]))
            if not directories:
                return paths
        raise GitHubError("The repository has too many files to list through GitHub's API.")

    def entry(self, commit: str, path: str) -> Entry | None:
        """Return the tree entry at `path`, or None for a directory. Symlinks are not followed."""
        item = self._item(commit, path)
        if item is None or item["type"] == "tree":
            return None
        return Entry(path, item["mode"], item["sha"], item.get("size", 0))

    def object_id(self, commit: str, path: str) -> str | None:
        """Return the git id of the file or directory at `path`. Equal ids mean equal content."""
        item = self._item(commit, path)
        return str(item["sha"]) if item else None

    def _item(self, commit: str, path: str) -> Json | None:
        item: Json | None = {"type": "tree", "sha": commit}
        for name in path.split("/"):
            children = self._children(item["sha"]) if item and item["type"] == "tree" else []
            item = next((child for child in children if child["path"] == name), None)
        return item

    def _blob(self, sha: str) -> bytes:
        return base64.b64decode(self._session.call("GET", f"/git/blobs/{sha}")["content"])

    def _list(self, tree: str) -> list[Json]:
        return list(self._session.call("GET", f"/git/trees/{tree}")["tree"])
