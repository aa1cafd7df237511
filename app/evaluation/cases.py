"""The two formats of cases, and how each becomes a commit and its hidden tests."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from app.errors import ExplainedError
from app.evaluation.releases import BadRelease, release_files
from app.local.input_files import split_issue
from app.local.repository import scope_of
from sandbox.checkpoint import Checkpoint
from sandbox.errors import PatchDoesNotApply
from verifier.patch.apply import apply_patch

# SWE-bench stores each list of tests as a string of JSON.
TestNames = Annotated[
    list[str],
    BeforeValidator(lambda value: json.loads(value or "[]") if isinstance(value, str) else value),
]
Version = Annotated[str, Field(pattern=r"^\w[\w.+!-]*$")]


class BadCases(ExplainedError):
    """A case cannot be used. The message names it, and what is wrong with it."""


@dataclass(frozen=True)
class Problem:
    """A case, ready to run. The agent is given only `commit`, the title and the body."""

    title: str
    body: str
    checkpoint: Checkpoint
    commit: str
    # Where the code came from. Only cases with the same origin share an environment.
    scope: str
    # The base's tree with the hidden tests, and with the known fix as well.
    tests: str
    solution: str | None
    fail_to_pass: Sequence[str]
    # None stands for every test that passes with the known fix.
    pass_to_pass: Sequence[str] | None
    packages: Sequence[str] = ()


class CorpusCase(BaseModel):
    """A release with a bug, and the release that fixed it."""

    id: str = Field(min_length=1)
    ecosystem: Literal["pypi", "npm"] = "pypi"
    package: str = Field(pattern=r"^(@[\w.-]+/)?\w[\w.-]*$")
    buggy: Version
    fixed: Version
    sha256_buggy: str
    sha256_fixed: str
    source_files: list[str]
    test_files: list[str]
    test_deps: list[str] = []
    fail_to_pass: list[str]
    title: str
    body: str

    def prepare(self, cache: Path, _repos: str | None) -> Problem:
        npm, releases = self.ecosystem == "npm", cache / "releases"
        buggy = release_files(self.package, self.buggy, self.sha256_buggy, releases, npm=npm)
        fixed = release_files(self.package, self.fixed, self.sha256_fixed, releases, npm=npm)
        if missing := [path for path in self.source_files + self.test_files if path not in fixed]:
            raise BadRelease(f"Not in the fixed release: {', '.join(missing)}.")
        checkpoint = _checkpoint(cache, self.package)
        base = checkpoint.overlay(None, buggy)
        tests = checkpoint.overlay(base, {path: fixed[path] for path in self.test_files})
        return Problem(
            self.title,
            self.body,
            checkpoint,
            commit=checkpoint.commit(base, [], f"{self.package} {self.buggy}"),
            scope=f"release/{self.sha256_buggy}",
            tests=tests,
            solution=checkpoint.overlay(tests, {path: fixed[path] for path in self.source_files}),
            fail_to_pass=self.fail_to_pass,
            pass_to_pass=None,
            packages=self.test_deps,
        )


class SweBenchCase(BaseModel):
    """A SWE-bench instance. Its `hints_text` is not read, since it can give the fix away."""

    id: str = Field(alias="instance_id", min_length=1)
    repo: str = Field(pattern=r"^\w[\w.-]*/\.?\w[\w.-]*$")
    base_commit: str = Field(pattern=r"^[0-9a-f]{40}$")
    problem_statement: str
    patch: str | None = None
    test_patch: str | None = None
    fail_to_pass: TestNames | None = Field(default=None, alias="FAIL_TO_PASS")
    pass_to_pass: TestNames | None = Field(default=None, alias="PASS_TO_PASS")

    def prepare(self, cache: Path, repos: str | None) -> Problem:
        checkpoint = _checkpoint(cache, self.repo)
        source = self._source(repos or ".")
        commit = checkpoint.fetch(source, self.base_commit)
        checkpoint.fetch_tags(source)
        tests = _patched(checkpoint, checkpoint.tree_of(commit), "test_patch", self.test_patch)
        return Problem(
            *split_issue(self.problem_statement),
            checkpoint,
            commit,
            scope=scope_of(source) if isinstance(source, Path) else source,
            tests=tests,
            solution=_patched(checkpoint, tests, "patch", self.patch) if self.patch else None,
            fail_to_pass=self.fail_to_pass or [],
            pass_to_pass=self.pass_to_pass or [],
        )

    def _source(self, repos: str) -> str | Path:
        if "://" in repos:
            return f"{repos.rstrip('/')}/{self.repo}.git"
        names = (self.repo, self.repo.replace("/", "__"), self.repo.partition("/")[2])
        places = (Path(repos).expanduser() / f"{n}{end}" for n in names for end in ("", ".git"))
        for place in places:
            if (place / ".git").exists() or (place / "HEAD").is_file():
                return place
        raise BadCases(f"{repos} has no clone named {', '.join(names[:2])} or {names[2]}.")


Case = CorpusCase | SweBenchCase


def parse_cases(data: bytes, name: str) -> list[Case]:
    """Parse a JSON list or JSON lines. Every case is checked before any model is called."""
    cases: list[Case] = []
    for place, record in _records(data, name):
        is_swe_bench = isinstance(record, dict) and "instance_id" in record
        try:
            cases.append((SweBenchCase if is_swe_bench else CorpusCase).model_validate(record))
        except ValidationError as error:
            first = error.errors()[0]
            where = ", ".join([name, place, *map(str, first["loc"])])
            raise BadCases(f"{where}: {first['msg']}.") from None
    if not cases:
        raise BadCases(f"{name} holds no cases.")
    if repeated := [id for id, count in Counter(case.id for case in cases).items() if count > 1]:
        raise BadCases(f"{name} has more than one case named {repeated[0]}.")
    return cases


def _records(data: bytes, name: str) -> Iterator[tuple[str, object]]:
    text = data.decode("utf-8-sig", errors="replace")
    is_list = text.lstrip().startswith("[")
    # Not splitlines: a JSON string may hold U+2028.
    for number, part in enumerate([text] if is_list else text.split("\n"), 1):
        if not part.strip():
            continue
        try:
            value = json.loads(part)
        except (ValueError, RecursionError) as error:
            line = number + getattr(error, "lineno", 1) - 1
            cause = getattr(error, "msg", error)
            raise BadCases(f"{name}, line {line}: not JSON: {cause}.") from None
        if is_list:
            yield from ((f"case {index}", each) for index, each in enumerate(value, 1))
        else:
            yield f"line {number}", value


def file_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "-", text)[:100]


def _checkpoint(cache: Path, project: str) -> Checkpoint:
    return Checkpoint(cache / "checkpoints" / f"cases-{file_name(project)}.git")


def _patched(checkpoint: Checkpoint, tree: str, field: str, patch: str | None) -> str:
    try:
        return apply_patch(checkpoint, tree, patch.encode(errors="replace")) if patch else tree
    except PatchDoesNotApply as error:
        raise BadCases(f"The case's {field}: {error}") from error
