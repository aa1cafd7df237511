"""One API request as a handler sees it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from starlette.datastructures import URL

from app.demo.github.activity import Activity
from app.demo.github.payloads import Payloads
from app.demo.github.state import GitHubState, Json, Refusal, Repo, Token, not_found
from app.demo.github.webhooks import Webhooks

T = TypeVar("T")


@dataclass(frozen=True)
class Answer:
    body: object = None
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Call:
    github: GitHubState
    webhooks: Webhooks
    url: URL
    path: Mapping[str, Any]
    query: Mapping[str, str]
    body: Json
    token: Token | None = None

    @property
    def repo(self) -> Repo:
        repo = self.github.names.get(f"{self.path['owner']}/{self.path['repo']}".lower())
        if not repo:
            raise not_found()
        return repo

    @property
    def activity(self) -> Activity:
        return Activity(self.github, self.repo, self.github.app.bot)

    @property
    def render(self) -> Payloads:
        return Payloads(self.github, self.repo)

    @property
    def page_size(self) -> int:
        return min(int(self.query.get("per_page", 30)), 100)

    def required(self, name: str) -> Any:
        if self.body.get(name) is None:
            raise Refusal(422, f'Invalid request.\n\n"{name}" wasn\'t supplied.')
        return self.body[name]

    def look_up(self, things: Mapping[int, T]) -> T:
        """Return the item whose id is in the request's path, or answer 404."""
        if self.path["id"] not in things:
            raise not_found()
        return things[self.path["id"]]

    def page(self, items: Sequence[T], show: Callable[[T], Json], key: str | None = None) -> Answer:
        number, size = int(self.query.get("page", 1)), self.page_size
        shown = [show(item) for item in items[(number - 1) * size : number * size]]
        headers = self.next_link(page=number + 1) if number * size < len(items) else {}
        return Answer({"total_count": len(items), key: shown} if key else shown, headers=headers)

    def next_link(self, **query: object) -> dict[str, str]:
        return {"Link": f'<{self.url.include_query_params(**query)}>; rel="next"'}


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    needs: str  # "nothing", "app" (a JWT), or a token's permission such as "issues=write"
    handler: Callable[[Call], Answer]


REPO = "/repos/{owner}/{repo}"
