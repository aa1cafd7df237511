"""Our labels on issues and pull requests."""

from collections.abc import Sequence
from types import MappingProxyType
from urllib.parse import quote

from app.github.errors import GitHubRefused
from app.github.session import ApiGroup, suppress_status
from app.github.text import shorten

_GREEN, _BLUE, _YELLOW, _RED, _GREY = "0e8a16", "1d76db", "fbca04", "d93f0b", "bfbfbf"

# Listed by name and not by prefix, because a repository may have its own `risk:legal`.
OUR_LABELS = MappingProxyType(
    {
        "risk:low": _GREEN,
        "risk:medium": _YELLOW,
        "risk:high": _RED,
        "agent:proven": _GREEN,
        "agent:passed": _BLUE,
        "agent:review": _YELLOW,
        "agent:unverified": _GREY,
        "agent:rejected": _RED,
        "agent:confirmed": _GREEN,
        "agent:disputed": _YELLOW,
        "agent:draft": _GREY,
    }
)


class LabelApi(ApiGroup):
    def set_labels(self, number: int, names: Sequence[str]) -> None:
        """Add these labels, and remove the rest of `OUR_LABELS`. Letter case is ignored."""
        path = f"/issues/{number}/labels"
        wanted = [shorten(name, 50) for name in names]
        present = {label["name"].lower() for label in self._session.items(path)}
        for stale in sorted(present.intersection(OUR_LABELS) - {name.lower() for name in wanted}):
            with suppress_status(404):
                self._session.call("DELETE", f"{path}/{quote(stale, safe='')}")
        if missing := [name for name in wanted if name.lower() not in present]:
            for name in missing:
                self._define_label(name)
            self._session.call("POST", path, {"labels": missing})

    def _define_label(self, name: str) -> None:
        if self._session.find(f"/labels/{quote(name, safe='')}"):
            return
        label = {"name": name, "color": OUR_LABELS.get(name, _GREY)}
        try:
            self._session.call("POST", "/labels", label)
        except GitHubRefused as error:
            if "already_exists" not in error.message:
                raise
