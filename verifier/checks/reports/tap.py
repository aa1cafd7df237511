"""Reads the Test Anything Protocol, versions 12 to 14."""

import posixpath
import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from verifier.languages.events import Status
from verifier.verdict.log_text import clean, head, tail
from verifier.verdict.suite_run import ReportedTest, SuiteRun, numbered

_BLOCK_CHARACTERS = 100_000
_POINT = re.compile(r"(not )?ok\b *(\d*) *(?:- )?(.*)")
_FILE_POINT = re.compile(r"(?m)^(?:not )?ok \d+ - (?:[^#\n]*/)?([^/#\n]+?)(?: #.*)?$")
_PLAN = re.compile(r"1\.\.(\d{1,9})\b")
_DIRECTIVE = re.compile(r"(?i)(?<!\\)# *(skip|todo)")
_NOT_A_NAME = re.compile(r"(?<!\\)#.*|\bin \d+ ?ms$")
# Keys of a failure's YAML block that say where and how it ran, and would bury what went wrong.
_CIRCUMSTANCE = re.compile(
    r"(at|args|childId|command|compare|cwd|duration_ms|env|failureType|file|location|source|stdio"
    r"|timeout|type):"
)
# What Perl's `prove` puts around each file's TAP, which it shows only with -v.
_PROVE_FILE = re.compile(r"(?m)^(?:\[[\d:]+\] )?([^\s#]*[./][\w-]+) \.{2,} ")
_PROVE_END = re.compile(r"(?m)^(All tests successful\.|Test Summary Report)$")
_PROVE_VERDICT = re.compile(r"(?m)^(?:(ok)(?: +\d+ ms\b.*)?|skipped:.*)$")
# The summary also lists files whose only news is a TODO test that passes.
_PROVE_FAILED = re.compile(
    r"(?m)^(\S+) +\(Wstat: (?!0 Tests: \d+ Failed: 0\)\n  TODO passed:.*\n(?!  Parse errors))"
)


def read_tap(text: str) -> SuiteRun | None:
    """None if the text is not TAP. Streams may follow one another, each with its plan."""
    text = clean(text)
    if _PROVE_END.search(text) and _PROVE_FILE.search(text):
        return _read_prove(text)
    return _read_streams(text)


def with_other_streams(run: SuiteRun, output: str, printed: Collection[str]) -> SuiteRun:
    """Adds the TAP of a command's other steps to what the probe saw of node-tap.

    `printed` are the files that node-tap ran. Its own streams have a point for each.
    """
    names = {posixpath.basename(path) for path in printed}
    streams = re.split(r"(?m)^(?=TAP version \d)", clean(output))[1:]
    foreign = (each for each in streams if names.isdisjoint(_FILE_POINT.findall(each)))
    others = _read_streams("".join(foreign))
    if not (others and others.tests):
        return run
    return replace(run, tests=run.tests | others.tests, finished=run.finished and others.finished)


def _read_prove(text: str) -> SuiteRun:
    """Each file is a test too, so one that dies part of the way through is a failure."""
    outcomes = []
    # Standard error arrives out of step, so a file's last line need not be its result.
    failed = set(_PROVE_FAILED.findall(text))
    pieces = _PROVE_FILE.split(text)[1:]
    for file, piece in zip(pieces[::2], pieces[1::2], strict=True):
        output = _PROVE_END.split(piece)[0]
        verdict = None if file in failed else _PROVE_VERDICT.search(output)
        output = _PROVE_VERDICT.sub("", output)
        stream = _read_streams(f"TAP version 12\n{output}")
        for test in stream.tests.values() if stream else ():
            name = head(f"{file} > {test.function}", 1000)
            outcomes.append(replace(test, id=name, function=name))
        status: Status = "error" if not verdict else "passed" if verdict[1] else "skipped"
        message = "" if verdict else tail(re.sub(r"(?m)^(ok .*|1\.\.\d+)\n", "", output), 1000)
        outcomes.append(ReportedTest(head(file, 500), head(file, 500), "", status, message))
    finished = "Further testing stopped" not in text
    return SuiteRun(runner="TAP", tests=numbered(outcomes), finished=finished)


def _read_streams(text: str) -> SuiteRun | None:
    # Each test with its indent. Sub-tests come before their parent, and then take its name.
    seen: list[tuple[int, ReportedTest]] = []
    planned = points = 0
    announced = has_plan = bailed = circumstance = False
    yaml_indent: int | None = None
    for line in _lines(text):
        content = line.strip()
        indent = len(line) - len(line.lstrip())
        if yaml_indent is not None and (indent >= yaml_indent or not content):
            if content == "..." and indent == yaml_indent:
                yaml_indent = None
            elif indent == yaml_indent and content:
                circumstance = bool(_CIRCUMSTANCE.match(content))
            if yaml_indent is not None and not circumstance:
                _explain(seen, content)
            continue
        yaml_indent = None
        if content == "---" and seen and indent:
            yaml_indent, circumstance = indent, False
        elif (point := _POINT.fullmatch(content)) and (point[2] or announced or has_plan):
            points += indent == 0
            _add(seen, indent, _outcome(point))
        elif plan := _PLAN.match(line):
            has_plan, planned = True, planned + int(plan[1])
        elif content.startswith("#") and not content.startswith("# Subtest"):
            _explain(seen, content.lstrip("# "))
        announced = announced or line.startswith("TAP version")
        bailed = bailed or content.startswith("Bail out!")
    outcomes = [test for _, test in seen]
    if not (announced or (has_plan and (outcomes or not planned))):
        return None
    finished = has_plan and planned == points and not bailed
    return SuiteRun(runner="TAP", tests=numbered(outcomes), finished=finished)


def _lines(text: str) -> Iterator[str]:
    """A block at a time, since a list of short lines takes many times the room of their text."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + _BLOCK_CHARACTERS) + 1 or len(text)
        yield from text[start:end].splitlines()
        start = end


def _outcome(point: re.Match[str]) -> ReportedTest:
    name = head(_NOT_A_NAME.sub("", point[3]), 500) or "(unnamed)"
    status: Status = "failed" if point[1] else "passed"
    return ReportedTest(name, name, "", "skipped" if _DIRECTIVE.search(point[3]) else status)


def _add(seen: list[tuple[int, ReportedTest]], indent: int, parent: ReportedTest) -> None:
    for index in range(len(seen) - 1, -1, -1):
        depth, child = seen[index]
        if depth <= indent:
            break
        name = head(f"{parent.id} > {child.id}", 1000)
        seen[index] = (indent, replace(child, id=name, function=name))
    seen.append((indent, parent))


def _explain(seen: list[tuple[int, ReportedTest]], line: str) -> None:
    if seen and seen[-1][1].failed and len(seen[-1][1].message) < 1000:
        depth, test = seen[-1]
        seen[-1] = (depth, replace(test, message=f"{test.message}\n{line[:1000]}".strip()))
