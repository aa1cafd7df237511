"""Issues, and the comments and reactions on them and on pull requests."""

import re
import threading
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from app.github.accounts import is_bot, login_of
from app.github.connection import Json
from app.github.errors import GitHubRefused
from app.github.events import GHOST
from app.github.session import ApiGroup, Session, is_status, suppress_status
from app.github.text import clean, mark, unmark

Reaction = Literal["+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes"]

_REMEMBERED_COMMENTS = 256


@dataclass(frozen=True)
class Issue:
    number: int
    title: str
    body: str
    state: str  # open or closed
    labels: tuple[str, ...]
    locked: bool
    author: str | None  # None for a deleted account
    is_pull: bool


@dataclass(frozen=True)
class Comment:
    id: int
    body: str  # without our marker
    author: str
    author_is_bot: bool
    key: str | None  # set only on a comment that our own App posted
    created_at: datetime
    updated_at: datetime


class IssueApi(ApiGroup):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._comment_lock = threading.Lock()
        # Maps an issue number and a key to the comment's id and the hash of its body.
        self._remembered: dict[tuple[int, str], tuple[int, int]] = {}

    def issue(self, number: int) -> Issue:
        found = self._session.call("GET", f"/issues/{number}")
        return Issue(
            number=found["number"],
            title=clean(found["title"]),
            body=clean(found.get("body")),
            state=found["state"],
            labels=tuple(label["name"] for label in found["labels"]),
            locked=found["locked"],
            author=None if (author := login_of(found["user"])) == GHOST else author,
            is_pull="pull_request" in found,
        )

    def comments(self, number: int) -> list[Comment]:
        """Return the comments on an issue or a pull request, oldest first."""
        return [self._comment(item) for item in self._session.items(f"/issues/{number}/comments")]

    def put_comment(self, number: int, key: str, body: str) -> Comment | None:
        """Post our comment with this key, or edit it if it exists.

        Returns None if the conversation is locked. Writers can still give commands there, and
        being unable to answer must not stop what they asked for.
        """
        try:
            return self._put(number, key, mark(key, body))
        except GitHubRefused as error:
            if is_status(error, 403, 422) and (
                re.search(r"\blocked\b", error.message) or self.issue(number).locked
            ):
                return None
            raise

    def react(self, comment_id: int, reaction: Reaction) -> None:
        """React to a comment, unless it has been deleted or its conversation is locked."""
        with suppress_status(403, 404, 422):
            path = f"/issues/comments/{comment_id}/reactions"
            self._session.call("POST", path, {"content": reaction})

    def _put(self, number: int, key: str, marked: str) -> Comment:
        with self._comment_lock:
            remembered = self._remembered.pop((number, key), None)
            comment = remembered and self._edit_remembered(*remembered, marked)
            if not comment:
                comment = self._session.connection.retry(
                    lambda: self._post_or_edit(number, key, marked)
                )
            self._remembered[number, key] = (comment.id, hash(marked))
            if len(self._remembered) > _REMEMBERED_COMMENTS:
                del self._remembered[next(iter(self._remembered))]
            return comment

    def _edit_remembered(self, comment_id: int, last_hash: int, marked: str) -> Comment | None:
        path = f"/issues/comments/{comment_id}"
        with suppress_status(404):
            if last_hash == hash(marked):  # still read it: another worker may have edited it
                current = self._session.call("GET", path)
                if current["body"] == marked:
                    return self._comment(current)
            return self._comment(self._session.call("PATCH", path, {"body": marked}))
        return None

    def _post_or_edit(self, number: int, key: str, marked: str) -> Comment:
        path = f"/issues/{number}/comments"
        for item in self._session.items(path):
            if self._comment(item).key == key:
                if item["body"] == marked:
                    return self._comment(item)
                edit = f"/issues/comments/{item['id']}"
                return self._comment(self._session.call("PATCH", edit, {"body": marked}))
        return self._comment(self._session.call_once("POST", path, {"body": marked}))

    def _comment(self, found: Json) -> Comment:
        author, body = login_of(found["user"]), clean(found.get("body"))
        key, body = unmark(body) if author == self._session.bot_login() else (None, body)
        return Comment(
            id=found["id"],
            body=body,
            author=author,
            author_is_bot=is_bot(found["user"]),
            key=key,
            created_at=datetime.fromisoformat(found["created_at"]),
            updated_at=datetime.fromisoformat(found["updated_at"]),
        )
