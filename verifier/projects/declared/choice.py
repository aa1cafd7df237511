"""Chooses, among a repository's jobs, the one that tests a project."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from verifier.languages.job import Command, Job
from verifier.patch.paths import is_inside

_FOR_SOMETHING_ELSE = re.compile(
    r"(?i)lint|format|mypy|typ(e|ing)|docs?\b|release|publish|deploy|bench|fuzz|nightly|canary"
    r"|e2e|end.to.end|browser|playwright|cypress|sauce|smoke|docker|downstream|latest|earliest"
    r"|minim|oldest|pypy|integration|compat|cron|schedule|example|template|sonar|codspeed|packag"
    r"|msrv|miri|wasm|saniti[sz]e"
)
_FOR_TESTS = re.compile(r"(?i)test|unit|\bci\b")


def job_for(
    jobs: Sequence[Sequence[Job]], runs_tests: re.Pattern[str], path: str, others: Collection[str]
) -> list[Job]:
    """The rows of the likeliest job, each with its test command marked.

    `others` are the directories of the repository's other projects in the same language.
    """
    found = []
    for rows in jobs:
        marked = [_with_test(row, runs_tests, path, others) for row in rows]
        if testing := [row for row in marked if row.test]:
            found.append(testing)
    return min(found, key=lambda rows: _unlikelihood(rows, path), default=[])


def _with_test(job: Job, runs_tests: re.Pattern[str], path: str, others: Collection[str]) -> Job:
    found = (
        at
        for at, command in enumerate(job.commands)
        if runs_tests.match(command.text) and _is_for(command, path, others)
    )
    return replace(job, test_at=next(found, None))


def _is_for(command: Command, path: str, others: Collection[str]) -> bool:
    """It runs in the project, or above it, as the one command of a whole workspace does."""
    if is_inside(command.directory, path):
        nested = (other for other in others if other != path and is_inside(other, path))
        return not any(is_inside(command.directory, other) for other in nested)
    return is_inside(path, command.directory)


def _unlikelihood(rows: Sequence[Job], path: str) -> tuple[bool, bool, bool, bool, int, int]:
    job = rows[0]
    assert job.test
    file, _, name = job.source.removeprefix(".github/workflows/").partition(", job ")
    return (
        not (is_inside(job.test.directory, path) or path in job.test.text),
        bool(_FOR_SOMETHING_ELSE.search(name)),
        bool(_FOR_SOMETHING_ELSE.search(file.replace("package", ""))),
        not _FOR_TESTS.search(name),
        -min(len(rows), 2),
        len(name),
    )
