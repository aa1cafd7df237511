"""Reads JUnit XML, in the dialects that common runners write."""

import re
from collections.abc import Iterable, Iterator
from xml.etree import ElementTree

from verifier.languages.events import Status
from verifier.verdict.log_text import head
from verifier.verdict.suite_run import ReportedTest, SuiteRun, numbered, short_id

_STATUS: dict[str, Status] = {"failure": "failed", "error": "error", "skipped": "skipped"}


def read_junit(documents: Iterable[bytes]) -> SuiteRun | None:
    """None if no document is a JUnit report. One that is cut off leaves the run unfinished."""
    reports = [document for document in documents if b"<testsuite" in document[:4000]]
    if not reports:
        return None
    roots = [_parse(report) for report in reports]
    outcomes = (outcome for root in roots if root is not None for outcome in _outcomes(root))
    finished = all(root is not None for root in roots)
    return SuiteRun(runner="JUnit XML", tests=numbered(outcomes), finished=finished)


def _parse(document: bytes) -> ElementTree.Element | None:
    if b"<!ENTITY" in document:  # no report needs one, and they can expand without bound
        return None
    try:
        return ElementTree.fromstring(document)
    except (ElementTree.ParseError, ValueError, LookupError):
        return None


def _outcomes(root: ElementTree.Element) -> Iterator[ReportedTest]:
    for suite in root.iter():
        for case in suite.findall("testcase"):
            group = case.get("classname") or suite.get("name")
            name = short_id("::".join(filter(None, [group, case.get("name")]))) or "(unnamed)"
            # Some writers tell names apart with a counter, which differs from run to run.
            function = re.sub(r" \(\d+\)$", "", name.partition("[")[0])
            tag = next((tag for tag in _STATUS if case.find(tag) is not None), None)
            if tag is None:
                yield ReportedTest(name, function, "", "passed")
                continue
            problem = case.findall(tag)[0]
            message = head(f"{problem.get('message', '')}\n{problem.text or ''}", 2000)
            yield ReportedTest(name, function, "", _STATUS[tag], message)
