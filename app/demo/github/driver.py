"""What the demo's user does and sees in a repository. Actions send the webhooks GitHub would."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from typing import Literal

from app.demo.github.activity import Activity
from app.demo.github.git import Git
from app.demo.github.state import CheckRun, Comment, GitHubState, Pull, Repo, Review, invalid

# Contents by path. None deletes a file, and a pair gives its git mode too: ("100755", "#!/bin/sh").
Files = Mapping[str, str | bytes | tuple[str, str | bytes] | None]


def commit_files(git: Git, parent: str | None, files: Files, message: str, author: str) -> str:
    changes: list[tuple[str, str, str | None]] = []
    for path, file in files.items():
        mode, content = file if isinstance(file, tuple) else ("100644", file)
        data = content.encode() if isinstance(content, str) else content
        if data is None:
            changes.append((path, mode, None))
        else:  # a submodule's content is the hash of its commit
            changes.append(
                (path, mode, data.decode() if mode == "160000" else git.write("blob", data))
            )
    tree = git.write_tree(parent, changes)
    return git.write_commit(message, tree, [parent] if parent else [], author)


class HostedRepository:
    """Reads return copies. A `ref` is a branch's name or a commit's hash."""

    def __init__(self, github: GitHubState, repo: Repo) -> None:
        self._github, self._repo = github, repo
        self.id = repo.id

    @contextmanager
    def _as(self, actor: str) -> Iterator[Activity]:
        with self._github.lock:
            yield Activity(self._github, self._repo, actor)

    def open_issue(self, title: str, body: str | None = None, *, by: str = "reporter") -> int:
        with self._as(by) as activity:
            return activity.open_issue(title, body).number

    def comment(self, number: int, text: str, *, by: str = "maintainer") -> int:
        """Post a comment and return its id. A login that ends in [bot] is a bot's."""
        with self._as(by) as activity:
            return activity.comment(number, text).id

    def close(self, number: int, *, by: str = "maintainer") -> None:
        with self._as(by) as activity:
            activity.set_state(self._repo.issue(number), "closed")

    def review(
        self,
        number: int,
        state: Literal["approved", "changes_requested", "commented"],
        body: str = "",
        *,
        by: str = "reviewer",
    ) -> int:
        """Review the pull request's current head, and return the review's id."""
        with self._as(by) as activity:
            pull = self._repo.pull(number)
            if pull.author == by and state != "commented":
                raise invalid("Can not approve or request changes on your own pull request")
            review = Review(self._github.new_id(), number, by, state, body, pull.head_sha)
            self._repo.reviews[review.id] = review
            activity.send_review_webhook(review, "submitted")
            return review.id

    def comments(self, number: int, by: str | None = None) -> list[Comment]:
        with self._github.lock:
            comments = [c for c in self._repo.comments.values() if c.number == number]
            return deepcopy([comment for comment in comments if by in (None, comment.author)])

    def pull(self, number: int) -> Pull:
        with self._github.lock:
            return deepcopy(self._repo.pull(number))

    def checks(self, ref: str) -> dict[str, CheckRun]:
        """Return the newest check run of each name, which is what a pull request's page shows."""
        with self._github.lock:
            return deepcopy(self._repo.shown_checks(self._sha(ref)))

    def store_lfs(self, data: bytes) -> str:
        """Upload a file to Git LFS, and return the pointer to commit."""
        oid = hashlib.sha256(data).hexdigest()
        with self._github.lock:
            self._repo.lfs[oid] = data
        return f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(data)}\n"

    def branches(self) -> dict[str, str]:
        with self._github.lock:
            return dict(self._repo.branches)

    def _sha(self, ref: str) -> str:
        return self._repo.branches.get(ref, ref)
