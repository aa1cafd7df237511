"""Turns the JUnit XML of Surefire or Gradle into events, with each class traced to its file.

A test is `path/FooTest.java::method`, or `path/FooTest.java::Nested::method`. An inherited test
belongs to the class that ran it. The cases of one method are numbered, as in `method[2]`, since
their descriptions often hold values that differ from run to run.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from verifier.languages import shim

SUFFIXES = (".java", ".kt", ".groovy", ".scala")

_PACKAGE = re.compile(r"(?m)^\s*package\s+([\w.`]+)")
_TYPE = re.compile(r"\b(?:class|object|interface|enum|record)\s+(\w+)")
_DISPLAY_NAME = re.compile(
    r'@DisplayName\(\s*"((?:[^"\\]|\\.)*)"\s*\)[^;]*?\b(?:void|fun)\s+`?([^`(]+?)`?\s*\('
)
_STRUCTURE = re.compile(
    r'@DisplayName\(\s*"(?P<shown>(?:[^"\\]|\\.)*)"|(?<![.:\w])class\s+(?P<name>\w+)|[{}]'
    r"""|"(?:[^"\\\n]|\\.)*"|'\\?.'|//.*|/\*(?s:.*?)\*/"""
)
# What the frameworks call a failure that belongs to no one test, such as a @BeforeAll method's.
_WHOLE_CLASS = ("", "initializationError", "classMethod", "executionError")
# Gradle calls every exception a failure, and so does Surefire under TestNG.
_ASSERTION = re.compile(r"Assert|Comparison|Failure|opentest4j|\.verification\.|NotSatisfied")
# The JVM's addresses: an object's hash code, and the number of a lambda's class.
_ADDRESS = re.compile(r"(?<=[\w;])@[0-9a-f]{5,8}\b|(?<=\$\$Lambda)[$/][\w/]+")
_FRAMEWORK_FRAME = re.compile(
    r"\s+at (\S+/)?(org\.(junit|testng|gradle|apache\.maven)|junit|java|jdk|sun|worker)\."
)


class Case(NamedTuple):
    """One result, as a tool gives it."""

    # The binary name, as in `a.b.FooTest$Nested`.
    classname: str
    name: str
    status: str
    message: str = ""
    # The class that the tool was running, which may be a suite of others.
    suite: str = ""


class Result(NamedTuple):
    id: str
    # The same as `file`, for a failure of a whole class.
    function: str
    file: str
    status: str
    message: str


class Sources:
    """The source files in a folder, such as a module's. Paths are from the repository's root."""

    def __init__(self, folder: str | Path) -> None:
        self._folder = Path(folder)
        self._texts: dict[str, str] = {}
        self._found: dict[str, str | None] = {}

    def file_of(self, classname: str) -> str | None:
        outer = classname.partition("$")[0]
        if outer not in self._found:
            package, _, name = outer.rpartition(".")
            named = (path for path in self._by_stem.get(name, ()) if self._package(path) == package)
            self._found[outer] = next(named, None) or self._by_class.get(outer)
        return self._found[outer]

    def classes_in(self, path: str) -> list[str]:
        """The full name of each type that a file declares, as if none were nested."""
        prefix = f"{package}." if (package := self._package(path)) else ""
        names = (Path(path).stem, *_TYPE.findall(self.text(path)))
        return [prefix + name for name in dict.fromkeys(names)]

    def text(self, path: str) -> str:
        if path not in self._texts:
            file = shim.ROOT / path
            self._texts[path] = file.read_text("utf-8", "replace") if file.is_file() else ""
        return self._texts[path]

    def _package(self, path: str) -> str:
        return "".join(_PACKAGE.findall(self.text(path))[:1]).replace("`", "")

    @cached_property
    def _paths(self) -> list[str]:
        """The likeliest home of a test first, since a module may hold others, and copies."""
        found = []
        for folder, folders, names in os.walk(self._folder):
            folders[:] = [name for name in folders if name[0] != "." and name != "node_modules"]
            found += [Path(folder, name) for name in names if name.endswith(SUFFIXES)]

        def rank(file: Path) -> tuple[bool, bool, int, Path]:
            parts = file.relative_to(self._folder).parts
            return parts[0] != "src", "test" not in parts[:2], len(parts), file

        return list(filter(None, map(shim.in_repository, sorted(found, key=rank))))

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self._paths:
            found[Path(path).stem].append(path)
        return found

    @cached_property
    def _by_class(self) -> dict[str, str]:
        return {name: path for path in self._paths[::-1] for name in self.classes_in(path)}


def wanted_files() -> list[str] | None:
    """None if any file may hold a wanted test."""
    options = shim.options()
    files, named = options["files"], options["named"]
    if options["functions"] is not None:
        files = [function.partition("::")[0] for function in options["functions"]]
    elif named and all(each["files"] is not None for each in named):
        files = [file for each in named for file in each["files"]]
    # A test whose source was not found has its class's name for a file.
    is_known = files is not None and all("/" in f or f.endswith(SUFFIXES) for f in files)
    return sorted({f for f in files if f.endswith(SUFFIXES)}) if is_known else None


def read_cases(report: Path) -> list[Case] | None:
    """None if the file is not whole, as while it is being written."""
    try:
        root = ElementTree.parse(report).getroot()
    except (ElementTree.ParseError, OSError):
        return None
    return [
        Case(case.get("classname", ""), case.get("name", ""), *_outcome(case), name)
        for suite in root.iter("testsuite")
        for name in [suite.get("name", "")]
        for case in suite.findall("testcase")
    ]


def results_of(cases: Iterable[Case], sources: Sources) -> Iterator[Result]:
    """`cases` are those of one report, in its order."""
    counts: Counter[str] = Counter()
    for case in cases:
        # Surefire adds an execution's `reportNameSuffix` in brackets.
        classname, suite = (name.partition("(")[0] for name in (case.classname, case.suite))
        own = sources.file_of(classname)
        file = own or sources.file_of(suite) or suite or classname
        if case.name in (*_WHOLE_CLASS, classname, suite):
            if case.status in ("failed", "error"):
                yield Result(file, file, file, "error", case.message)
            continue
        text = sources.text(file)
        # Some releases of Surefire give a class's display name in the place of its own.
        shown = None if own else _shown_classes(text).get(case.classname)
        classes = shown or classname.rpartition(".")[2].split("$")
        method, label = _method_of(case.name, text)
        function = "::".join([file, *classes[classes[0] == Path(file).stem :], method])
        counts[function] += 1
        if label is None or (not label and counts[function] > 1):
            label = f"[{counts[function]}]"
        yield Result(function + label, function, file, case.status, case.message)


def is_wanted(result: Result) -> bool:
    whole = result.function == result.file
    return shim.wants_file(result.file) if whole else shim.wants(result.function)


def emit(result: Result) -> None:
    if result.function == result.file:
        shim.emit("uncollected", file=result.file, message=result.message)
    else:
        shim.emit("test", **result._asdict())


def status_of(exception: str) -> str:
    """Takes the name of the exception's class."""
    return "failed" if _ASSERTION.search(exception) else "error"


def message_of(stack_trace: str) -> str:
    """Without the frames of the JDK and the runner, and what differs from run to run."""
    lines = (line for line in stack_trace.strip().splitlines() if not _FRAMEWORK_FRAME.match(line))
    return _ADDRESS.sub("", "\n".join(lines))


def _outcome(case: ElementTree.Element) -> tuple[str, str]:
    for problem in (*case.findall("failure"), *case.findall("error")):
        kind, text = problem.get("type", ""), (problem.text or "").strip()
        status = status_of(kind) if kind else "failed" if problem.tag == "failure" else "error"
        return status, message_of(text or f"{kind}: {problem.get('message', '')}")
    skipped = case.find("skipped")
    return ("passed", "") if skipped is None else ("skipped", skipped.get("message", ""))


@lru_cache(maxsize=4)
def _shown_classes(source: str) -> dict[str, list[str]]:
    """By display name: the names of a class and of those around it, the outermost first."""
    found: dict[str, list[str]] = {}
    around: list[str] = []
    shown = name = ""
    for token in _STRUCTURE.finditer(source):
        shown, name = token["shown"] or shown, token["name"] or name
        if token[0] == "{":
            around.append(name)
            if shown and name:
                found.setdefault(shown, list(filter(None, around)))
            shown = name = ""
        elif token[0] == "}":
            around = around[:-1]
    return found


def _method_of(name: str, source: str) -> tuple[str, str | None]:
    """The method, and the label of its case: empty if it has no cases, None if it has no number."""
    if "@DisplayName" in source and (method := dict(_DISPLAY_NAME.findall(source)).get(name)):
        return method, ""
    found = re.fullmatch(
        r"(?s)([^(\[{]+?) ?(\([\w\s,.$\[\]]*\)|\{[\w\s,.$\[\]]*\})?([(\[].*)?", name
    )
    if not found:
        return _ADDRESS.sub("", name).replace("::", ":"), ""
    numbers = re.match(r"(\[\d+\])+", found[3] or "")
    label = numbers[0] if numbers and "]" not in found[3][numbers.end() :] else None
    return found[1].replace("::", ":"), label if found[3] else ""
