"""Creates and updates the App's check runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from app.github.connection import Json
from app.github.session import ApiGroup
from app.github.text import clean, cut, shorten

Conclusion = Literal[
    "success", "failure", "neutral", "cancelled", "skipped", "timed_out", "action_required"
]

_ANNOTATIONS_PER_REQUEST = 50


@dataclass(frozen=True)
class Button:
    label: str
    description: str
    identifier: str  # GitHub sends it back in `CheckRequested` when the button is pressed


@dataclass(frozen=True)
class Annotation:
    path: str
    start_line: int
    end_line: int
    level: Literal["notice", "warning", "failure"]
    message: str
    title: str = ""


@dataclass(frozen=True)
class ShownCheck:
    external_id: str
    conclusion: str | None  # None while it is pending


class CheckApi(ApiGroup):
    def shown_check(self, head_sha: str, name: str) -> ShownCheck | None:
        """Return our check with this name on this commit, as GitHub shows and enforces it."""
        run = next(iter(self._our_checks(head_sha, name)), None)
        return ShownCheck(run["external_id"] or "", run["conclusion"]) if run else None

    def put_check(
        self,
        head_sha: str,
        name: str,
        external_id: str,
        *,
        title: str,
        summary: str,
        text: str = "",
        conclusion: Conclusion | None,
        details_url: str | None = None,
        buttons: Sequence[Button] = (),
        annotations: Sequence[Annotation] = (),
        unless_shown: bool = False,
    ) -> None:
        """Create or update the check with this name on this commit. No conclusion means pending.

        `unless_shown` saves one of GitHub's rationed writes if the check says the same already.
        """
        output = {"title": shorten(title, 255), "summary": cut(summary), "text": cut(text)}
        fields: Json = {"name": name, "external_id": external_id, "actions": _actions(buttons)}
        fields["status"] = "completed" if conclusion else "in_progress"
        if conclusion:
            fields["conclusion"] = conclusion
        if details_url:
            fields["details_url"] = details_url
        wanted = {_identity(item): item for item in map(_annotation, annotations)}

        def attempt() -> None:
            ours = self._our_checks(head_sha, name)
            if conclusion:
                self._end_unfinished(ours[1:])
            run = ours[0] if ours else None
            posted = self._posted_annotations(run) if run else set()
            if run and unless_shown and posted == wanted.keys() and _says(run, fields, output):
                return
            # GitHub cannot reopen a completed run or remove an annotation, so those need a new one.
            editable = run and conclusion and run["external_id"] == external_id
            if run and run["conclusion"] and not (editable and posted.issubset(wanted)):
                run, posted = None, set()
            missing = [item for identity, item in wanted.items() if identity not in posted]
            while True:
                batch = missing[:_ANNOTATIONS_PER_REQUEST]
                del missing[:_ANNOTATIONS_PER_REQUEST]
                request = fields | {"output": output | {"annotations": batch}}
                run = self._write_check(run, head_sha, request)
                if not missing:
                    return

        self._session.connection.retry(attempt)

    def _our_checks(self, head_sha: str, name: str) -> list[Json]:
        """Our runs of this name. The newest is first, and is the one GitHub shows and enforces."""
        query = {"check_name": name, "filter": "all"}
        listed = self._session.items(f"/commits/{head_sha}/check-runs", query, key="check_runs")
        slug = self._session.bot_login().removesuffix("[bot]")
        ours = [run for run in listed if (run["app"] or {}).get("slug") == slug]
        return sorted(ours, key=lambda run: run["id"], reverse=True)

    def _end_unfinished(self, hidden: Sequence[Json]) -> None:
        """Two writers can each find no run and create one, and the older is never written again."""
        for run in hidden:
            if not run["conclusion"]:
                ended = {"status": "completed", "conclusion": "cancelled"}
                self._write_check(run, run["head_sha"], ended)

    def _posted_annotations(self, run: Json) -> set[tuple[object, ...]]:
        if not run["output"]["annotations_count"]:
            return set()
        return set(map(_identity, self._session.items(f"/check-runs/{run['id']}/annotations")))

    def _write_check(self, run: Json | None, head_sha: str, request: Json) -> Json:
        if run:
            return dict(self._session.call_once("PATCH", f"/check-runs/{run['id']}", request))
        return dict(
            self._session.call_once("POST", "/check-runs", request | {"head_sha": head_sha})
        )


def _says(run: Json, fields: Json, output: Json) -> bool:
    same_state = all(run[key] == fields.get(key) for key in ("external_id", "conclusion"))
    return same_state and all((run["output"][key] or "") == text for key, text in output.items())


def _actions(buttons: Sequence[Button]) -> list[Json]:
    if len(buttons) > 3 or any(len(button.identifier) > 20 for button in buttons):
        raise ValueError("A check takes three buttons, with identifiers of up to 20 characters.")
    return [
        {
            "label": shorten(button.label, 20),
            "description": shorten(button.description, 40),
            "identifier": button.identifier,
        }
        for button in buttons
    ]


def _annotation(annotation: Annotation) -> Json:
    start = max(annotation.start_line, 1)
    item = {
        "path": clean(annotation.path),
        "start_line": start,
        "end_line": max(annotation.end_line, start),
        "annotation_level": annotation.level,
        "message": cut(annotation.message),
    }
    return item | {"title": shorten(annotation.title, 255)} if annotation.title else item


def _identity(item: Json) -> tuple[object, ...]:
    place = (item["path"], item["start_line"], item["end_line"])
    return (*place, item["annotation_level"], (item["message"] or "").strip())
