"""Where in the changed files a reviewer should look, as check-run annotations."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

from verifier.evidence.document import Evidence

# What GitHub accepts in one request, and already more than anyone reads.
MAX_ANNOTATIONS = 50

Level = Literal["notice", "warning", "failure"]


class Annotation(NamedTuple):
    """Plain text: GitHub does not read Markdown here."""

    path: str
    start_line: int
    end_line: int
    level: Level
    title: str
    message: str


def annotations(evidence: Evidence) -> list[Annotation]:
    """The gravest first."""
    return list(islice(_all(evidence), MAX_ANNOTATIONS))


def _all(evidence: Evidence) -> Iterator[Annotation]:
    for finding in evidence.guards:
        if finding.path:
            lines = _lines(finding.line or 1, finding.line or 1)
            title = f"Stopped by the {finding.guard} guard"
            yield Annotation(finding.path, *lines, "failure", title, finding.message)
    for warning in evidence.warnings:
        if warning.path:
            lines = _lines(warning.line or 1, warning.line or 1)
            title = warning.kind.replace("_", " ").capitalize()
            yield Annotation(warning.path, *lines, "warning", title, warning.message)
    for hunk in evidence.hunks:
        if hunk.state == "unpinned":
            message = "The proving tests still pass with this hunk undone, so read it closely."
            title = "No proving test depends on this"
            yield Annotation(hunk.path, *_lines(hunk.start, hunk.end), "warning", title, message)
    for file in evidence.files:
        if file.outside_plan:
            message = "The approved plan did not name this file."
            yield Annotation(file.path, 1, 1, "warning", "Outside the plan", message)
    for span in evidence.unexecuted:
        message = "No test executed these changed lines."
        yield Annotation(span.path, *_lines(span.start, span.end), "notice", "Not run", message)


def _lines(start: int, end: int) -> tuple[int, int]:
    """A deletion has no lines of its own, and GitHub wants at least one."""
    return max(start, 1), max(start, end, 1)
