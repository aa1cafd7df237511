"""Reviews of a pull request, and their threads."""

from dataclasses import dataclass
from datetime import datetime

from app.github.accounts import is_bot, login_of
from app.github.connection import Json
from app.github.session import ApiGroup
from app.github.text import clean, mark, unmark


@dataclass(frozen=True)
class Review:
    id: int
    author: str
    author_is_bot: bool
    state: str  # approved, changes_requested, commented or dismissed, as in webhooks
    body: str
    commit_sha: str | None  # None if the commit is gone. A rebase can change it to the new head
    submitted_at: datetime


@dataclass(frozen=True)
class ReviewComment:
    id: int
    review_id: int | None
    thread_id: int  # the thread's first comment, which is the one to reply to
    body: str  # without our marker
    key: str | None  # set only on a reply by our own App
    path: str
    line: int | None  # None for a whole file. If the line has since changed, its original number
    hunk: str


class ReviewApi(ApiGroup):
    def reviews(self, number: int) -> list[Review]:
        """Return the submitted reviews, oldest first."""
        return [
            Review(
                id=found["id"],
                author=login_of(found["user"]),
                author_is_bot=is_bot(found["user"]),
                state=found["state"].lower(),
                body=clean(found["body"]),
                commit_sha=found["commit_id"],
                submitted_at=datetime.fromisoformat(found["submitted_at"]),
            )
            for found in self._session.items(f"/pulls/{number}/reviews")
            if found.get("submitted_at")
        ]

    def review_comments(self, number: int) -> list[ReviewComment]:
        """Return the inline comments of all reviews, oldest first."""
        listed = self._session.items(f"/pulls/{number}/comments")
        return [self._review_comment(item) for item in listed]

    def reply(self, number: int, thread_id: int, key: str, body: str) -> ReviewComment:
        """Reply in a thread, unless it already has our reply with this key."""
        request = {"body": mark(key, body)}

        def attempt() -> ReviewComment:
            for comment in self.review_comments(number):
                if (comment.thread_id, comment.key) == (thread_id, key):
                    return comment
            path = f"/pulls/{number}/comments/{thread_id}/replies"
            return self._review_comment(self._session.call_once("POST", path, request))

        return self._session.connection.retry(attempt)

    def _review_comment(self, found: Json) -> ReviewComment:
        author, body = login_of(found["user"]), clean(found["body"])
        key, body = unmark(body) if author == self._session.bot_login() else (None, body)
        return ReviewComment(
            id=found["id"],
            review_id=found["pull_request_review_id"],
            thread_id=found.get("in_reply_to_id") or found["id"],
            body=body,
            key=key,
            path=clean(found["path"]),
            line=found.get("line") or found.get("original_line"),
            hunk=clean(found["diff_hunk"]),
        )
