import json

import pytest

from tests.support.repos import edit
from verifier.checks.four_trees import trees
from verifier.verdict.suite_run import ReportedTest


@pytest.mark.parametrize(
    "path",
    [
        "conftest.py",
        "src/sitecustomize.py",
        "a.pth",
        "pytest.py",
        "tests/data/a.json",
        "src/__snapshots__/a.snap",
        "src/setupTests.js",
        "jest.config.js",
        "Makefile",
    ],
)
def test_whatever_steers_the_tests_goes_with_them(checkpoint, path):
    base = edit(checkpoint, None, {"a.py": "1"})
    patch = edit(checkpoint, base, {"a.py": "2", path: "x"})
    mixed = trees.mix(checkpoint, base, patch, "make test", ".")
    assert mixed.old_tests == edit(checkpoint, base, {"a.py": "2"})
    assert mixed.new_tests == edit(checkpoint, base, {path: "x"})


def test_only_the_test_settings_of_a_mixed_file_are_restored(checkpoint):
    base = edit(checkpoint, None, {"package.json": '{"main": "a"}', "setup.cfg": "[metadata]\n"})
    hiding = json.dumps({"main": "b", "jest": {"testPathIgnorePatterns": ["a"]}})
    patch = edit(checkpoint, base, {"package.json": hiding, "setup.cfg": "[metadata]\nname=b\n"})
    restored = trees.mix(checkpoint, base, patch, "jest", ".").old_tests
    assert json.loads(checkpoint.read(restored, "package.json")) == {"main": "b"}
    assert checkpoint.read(restored, "setup.cfg") == b"[metadata]\nname=b\n"


def test_a_manifest_under_the_bases_scripts_keeps_its_layout(checkpoint):
    text = '{\n\t"scripts": {\n\t\t"lint": "%s"\n\t},\n\t"author": "%s"\n}\n'
    base = edit(checkpoint, None, {"package.json": text % ("a", "Al")})
    patch = edit(checkpoint, base, {"package.json": text % ("b", "Zoë")})
    tree = trees.with_base_settings(checkpoint, base, patch, "npm run lint", ".", build=False)
    assert checkpoint.read(tree, "package.json").decode() == text % ("a", "Zoë")


def test_a_linter_runs_under_the_settings_of_the_base(checkpoint):
    base = edit(checkpoint, None, {"a.py": "1", "pyproject.toml": "[tool.ruff]\n"})
    lax = {"pyproject.toml": "[tool.ruff]\nexclude = ['a.py']\n", "sub/ruff.toml": ""}
    patch = edit(checkpoint, base, {"a.py": "2", **lax})
    tree = trees.with_base_settings(checkpoint, base, patch, "ruff check .", ".", build=False)
    assert tree == edit(checkpoint, base, {"a.py": "2"})


@pytest.mark.parametrize(
    ("item", "holds_tests"),
    [("ruff", False), ("mypy-status", False), ("flake-8::FLAKE8", False), ("Checks::a[1]", True)],
)
def test_source_that_a_pytest_plugin_lints_is_still_source(checkpoint, item, holds_tests):
    source = "# ruff: noqa\nclass Checks: ...\n"
    base = edit(checkpoint, None, {"pkg/a.py": source})
    patch = edit(checkpoint, base, {"pkg/a.py": source + "b = 1\n"})
    known = [ReportedTest(f"pkg/a.py::{item}", f"pkg/a.py::{item}", "pkg/a.py", "passed")]

    mixed = trees.mix(checkpoint, base, patch, "pytest", ".", known)
    assert mixed.new_tests == (patch if holds_tests else base)


def test_a_project_that_is_part_of_the_runner_keeps_its_source(checkpoint):
    base = edit(checkpoint, None, {"src/pluggy/__init__.py": "1"})
    patch = edit(checkpoint, base, {"src/pluggy/__init__.py": "2", "pluggy.py": "x"})
    mixed = trees.mix(checkpoint, base, patch, "pytest", ".")
    assert mixed.old_tests == edit(checkpoint, base, {"src/pluggy/__init__.py": "2"})
