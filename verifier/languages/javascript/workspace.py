"""The packages of an npm, pnpm or yarn workspace."""

import re

from verifier.languages.files import Files, parse_yaml, strings, table
from verifier.languages.javascript.scripts import expand
from verifier.languages.toolchain import Member
from verifier.languages.workspaces import member_folders

_LISTS = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
_RUNNER = re.compile(r"(?<![\w:.-])(jest|vitest|mocha|ava|tape?|jasmine|uvu|--test)(?![\w:-])")
# The scripts that run a package's tests, the likeliest first.
TEST_SCRIPTS = (
    "test",
    "test:unit",
    "test-unit",
    "unit",
    "test:ci",
    "test:run",
    "test:node",
    "tests",
)


def members(root: Files) -> list[Member]:
    declared = root.json("package.json").get("workspaces")
    patterns = strings(declared) or strings(table(declared).get("packages"))
    patterns += strings(parse_yaml(root.text("pnpm-workspace.yaml")).get("packages"))
    folders = member_folders(root, patterns, "package.json")
    if not folders:
        return []
    shared = _dependencies(root)
    # Where one runner at the root finds every test, a member's own script is often a leftover.
    is_central = _calls_a_runner(root, shared)
    found = [
        _member(files, _calls_a_runner(files, shared) if is_central else bool(_test_steps(files)))
        for files in folders
    ]
    return [*found, _member(root, is_central)]


def _member(files: Files, runs_alone: bool) -> Member:
    name = str(files.json("package.json").get("name", ""))
    return Member(files.workdir, name, _dependencies(files), runs_alone)


def _dependencies(files: Files) -> frozenset[str]:
    return frozenset(name for key in _LISTS for name in table(files.json("package.json"), key))


def _test_steps(files: Files) -> list[str]:
    declared = table(files.json("package.json"), "scripts")
    scripts = {name: text for name, text in declared.items() if isinstance(text, str)}
    steps = (step for name in TEST_SCRIPTS for step in expand(scripts.get(name, ""), scripts))
    return [step for step in steps if not step.startswith(("echo ", "exit "))]


def _calls_a_runner(files: Files, shared: frozenset[str]) -> bool:
    installed = shared | _dependencies(files) | {"--test"}
    return not installed.isdisjoint(_RUNNER.findall(" ".join(_test_steps(files))))
