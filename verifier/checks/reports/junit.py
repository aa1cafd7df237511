"""Reads JUnit XML, in the dialects that common runners write."""

import io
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
    read = [_parse(report) for report in reports]
    outcomes = (outcome for each in read for outcome in each or ())
    return SuiteRun(runner="JUnit XML", tests=numbered(outcomes), finished=None not in read)


def read_printed_junit(output: str) -> SuiteRun | None:
    """A report amid a command's other output."""
    opening = re.search(r"<testsuites?\b", output)
    closing = max(output.rfind("</testsuite>"), output.rfind("</testsuites>"))
    if not opening or closing < opening.start():
        return None
    end = output.index(">", closing) + 1
    return read_junit([output[opening.start() : end].encode(errors="replace")])


def _parse(document: bytes) -> list[ReportedTest] | None:
    if b"<!ENTITY" in document:  # no report needs one, and they can expand without bound
        return None
    try:
        return list(_outcomes(document))
    except (ElementTree.ParseError, ValueError, LookupError):
        return None


def _outcomes(document: bytes) -> Iterator[ReportedTest]:
    """Each case is emptied once it is read, since a tree takes many times the room of its text."""
    around: list[ElementTree.Element] = []
    for event, element in ElementTree.iterparse(io.BytesIO(document), ("start", "end")):
        if event == "start":
            around.append(element)
            continue
        around.pop()
        if element.tag == "testcase" and around:
            yield _outcome(element, around[-1])
            element.clear()


def _outcome(case: ElementTree.Element, suite: ElementTree.Element) -> ReportedTest:
    group = case.get("classname") or suite.get("name")
    name = short_id("::".join(filter(None, [group, case.get("name")]))) or "(unnamed)"
    # Some writers tell names apart with a counter, which differs from run to run.
    function = re.sub(r" \(\d+\)$", "", name.partition("[")[0])
    for tag, status in _STATUS.items():
        if (problem := case.find(tag)) is not None:
            message = head(f"{problem.get('message', '')}\n{problem.text or ''}", 2000)
            return ReportedTest(name, function, "", status, message)
    return ReportedTest(name, function, "", "passed")
