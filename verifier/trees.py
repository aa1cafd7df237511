"""Builds the mixed trees: one side's source under the other side's tests or settings."""

import json
import posixpath
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from sandbox.checkpoint import Change, Checkpoint, Entry, File
from verifier.changes.doctests import with_doctests_of
from verifier.ecosystems.project import parse_ini, parse_json, parse_toml, table
from verifier.patch import paths
from verifier.runners.results import ReportedTest

# For a file with several jobs: the parts of it that do the job in question.
Parts = Mapping[str, re.Pattern[str]]

_TEST_PARTS = {
    "pyproject.toml": re.compile(r"pytest|coverage"),
    "setup.cfg": re.compile(r"(tool:)?pytest|coverage:.*"),
    "package.json": re.compile(r"scripts|config|jest|mocha|ava|tap|vitest|nyc|c8|babel"),
}
_LINT_PARTS = {
    "pyproject.toml": re.compile(r"ruff|mypy|pyright|pylint|flake8|black|isort"),
    "setup.cfg": re.compile(r"(flake8|mypy|pycodestyle|pylint|isort).*"),
    "package.json": re.compile(r"scripts|eslintConfig|eslintIgnore|xo|standard|prettier"),
}
_LINT_SETTINGS = re.compile(
    r"\.?(ruff\.toml|flake8|mypy\.ini|pylintrc|eslintrc.*|eslintignore|prettier(rc.*|ignore))|tox\.ini"
    r"|eslint\.config\..*|biome\.jsonc?|pyrightconfig\.json|tsconfig.*\.json|\.golangci\..*"
)
_TEST_SUPPORT = re.compile(
    r"(?i)(.*/)?(setup[-_.]?tests?|tests?[-_.]?(setup|utils?|helpers?))\.\w+"
    r"|.*\.(egg|dist)-info/entry_points\.txt|.*\.(golden|expected|approved)(\.\w+)?"
    r"|(fixtures|goldens?|snapshots|expected|test[-_]?(files|fixtures|cases|vectors|utils|helpers))/.*"
)
# At the top of the import path, these would be imported in place of the runner.
_RUNNER_SHADOW = re.compile(r"((?:src/)?(?:_?pytest|pluggy|unittest))(\.py|/.*)")


@dataclass(frozen=True)
class Trees:
    base: str
    patch: str
    # C: the patched source under the base's tests. None if the patch leaves those alone.
    old_tests: str | None
    # D: the base's source under the patch's tests.
    new_tests: str
    # The changed files that are wholly tests, test data or test configuration.
    test_side: tuple[Change, ...]
    moves_doctests: bool

    @property
    def brings_tests(self) -> bool:
        return self.moves_doctests or any(change.new for change in self.test_side)


def mix(
    checkpoint: Checkpoint,
    base: str,
    patch: str,
    command: str,
    workdir: str,
    known: Collection[ReportedTest] = (),
) -> Trees:
    """`known` are the base's tests, whose files are test files whatever they are called."""
    documented = {test.file for test in known if _is_doctest(test)}
    changes = checkpoint.changes(base, patch)
    holders = {
        change.path
        for change in changes
        if change.path not in documented and _holds_tests(checkpoint, base, change.path, known)
    }
    scripts = _scripts_of(command, workdir)
    # A package that the base already has under such a name is the product itself.
    own_packages = {None, *(_shadowing(path, workdir) for path in checkpoint.entries(base))}

    def is_test_side(path: str) -> bool:
        return bool(
            paths.is_test(path)
            or (paths.is_test_config(path) and posixpath.basename(path) not in _TEST_PARTS)
            or path in scripts
            or path in holders
            or _TEST_SUPPORT.fullmatch(path.removeprefix(f"{workdir}/"))
            or _shadowing(path, workdir) not in own_packages
        )

    old_tests = _transplant(checkpoint, patch, base, is_test_side, _TEST_PARTS)
    new_tests = _transplant(checkpoint, base, patch, is_test_side, _TEST_PARTS)
    # Once a suite is seen to run doctests, any module may gain one.
    modules = [
        c for c in changes if documented and c.path.endswith(".py") and not is_test_side(c.path)
    ]
    restored = _doctests(checkpoint, [(c.new, c.old) for c in modules])
    brought = _doctests(checkpoint, [(c.old, c.new) for c in modules])
    old_tests = checkpoint.overlay(old_tests, restored) if restored else old_tests
    return Trees(
        base,
        patch,
        old_tests=None if old_tests == patch else old_tests,
        new_tests=checkpoint.overlay(new_tests, brought) if brought else new_tests,
        test_side=tuple(change for change in changes if is_test_side(change.path)),
        moves_doctests=bool(brought),
    )


def with_base_settings(
    checkpoint: Checkpoint, base: str, patch: str, command: str, workdir: str, *, build: bool
) -> str:
    """The patch as the base's linter, type checker or build script would see it."""
    if build:
        parts = {"package.json": re.compile("scripts")}
        return _transplant(checkpoint, patch, base, lambda _: False, parts)
    scripts = _scripts_of(command, workdir)

    def is_setting(path: str) -> bool:
        return path in scripts or bool(_LINT_SETTINGS.fullmatch(posixpath.basename(path)))

    return _transplant(checkpoint, patch, base, is_setting, _LINT_PARTS)


def _shadowing(path: str, workdir: str) -> str | None:
    """The package or module of the runner's that this file would stand in for."""
    found = _RUNNER_SHADOW.fullmatch(path.removeprefix(f"{workdir}/"))
    return found[1] if found and path.endswith((".py", ".pyc", ".so")) else None


def _holds_tests(
    checkpoint: Checkpoint, tree: str, path: str, known: Collection[ReportedTest]
) -> bool:
    """A plugin such as pytest-ruff reports on every module, as a test that no module defines."""
    ids = [test.id for test in known if test.file == path and "::" in test.id]
    if not (ids and path.endswith(".py") and paths.is_source(path)):
        return bool(ids) and posixpath.basename(path) not in _TEST_PARTS
    text = (checkpoint.read(tree, path) or b"").decode(errors="replace")
    defined = set(re.findall(r"\b(?:def|class) +(\w+)", text))
    return any(name.split("::")[1].partition("[")[0] in defined for name in ids)


def _is_doctest(test: ReportedTest) -> bool:
    """A doctest is named after its module: pkg/calc.py::pkg.calc.add."""
    module = test.file.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]
    name = test.function.partition("::")[2]
    return test.file.endswith(".py") and paths.is_source(test.file) and module in name.split(".")


def _doctests(
    checkpoint: Checkpoint, pairs: list[tuple[Entry | None, Entry | None]]
) -> dict[str, File]:
    """The first file of each pair with the doctests of the second, where that alters it."""
    found = {}
    for ours, theirs in pairs:
        if ours and theirs and ours.mode.startswith("100") and theirs.mode.startswith("100"):
            source = checkpoint.blob(ours.sha)
            if (mixed := with_doctests_of(source, checkpoint.blob(theirs.sha))) != source:
                found[ours.path] = File(mixed, ours.mode)
    return found


def _scripts_of(command: str, workdir: str) -> set[str]:
    """The files that say what a command does, as against source that it is pointed at."""
    words = re.findall(r"[\w./-]+", command)
    names = [w for w in words if re.search(r"(?i)test|check|lint|spec|\.(ini|cfg)$", w)]
    names += re.findall(
        r"(?:^|[;&|]\s*)(?:(?:(?:ba)?sh|python3?|node|ruby|perl)\s+)?([\w./-]+)", command
    )
    if "make" in words:
        names += ["Makefile", "makefile", "GNUmakefile"]
    if "just" in words:
        names += ["justfile", "Justfile"]
    names = [name for name in names if posixpath.basename(name) not in _TEST_PARTS]
    return {posixpath.normpath(posixpath.join(workdir, name)) for name in names}


def _transplant(
    checkpoint: Checkpoint, onto: str, donor: str, is_whole: Callable[[str], bool], parts: Parts
) -> str:
    taken: dict[str, Entry | File | None] = {}
    for change in checkpoint.changes(onto, donor):
        name = posixpath.basename(change.path)
        if is_whole(change.path):
            taken[change.path] = change.new
        elif name in parts:
            ours, theirs = (
                (checkpoint.read(tree, change.path) or b"").decode("utf-8-sig", "replace")
                for tree in (onto, donor)
            )
            wanted = _parts(name, theirs, parts[name])
            if _parts(name, ours, parts[name]) == wanted:
                continue
            if name == "package.json":
                # The rest of it decides how the source is loaded, so the rest stays.
                rest = {k: v for k, v in parse_json(ours).items() if not parts[name].fullmatch(k)}
                if change.old:
                    taken[change.path] = File(json.dumps(rest | wanted, indent=2).encode() + b"\n")
            else:
                taken[change.path] = change.new
    return checkpoint.overlay(onto, taken) if taken else onto


def _parts(name: str, text: str, wanted: re.Pattern[str]) -> dict[str, object]:
    sections: Mapping[str, object]
    if name.endswith(".toml"):
        sections = table(parse_toml(text), "tool")
    else:
        sections = parse_json(text) if name.endswith(".json") else parse_ini(text)
    return {key: value for key, value in sections.items() if wanted.fullmatch(key)}
