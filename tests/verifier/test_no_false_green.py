"""Patches that must not be green, since they are broken or no check has seen them."""

import json

import pytest

from sandbox.checkpoint import SUBMODULE, Entry
from tests.support.cart import CART, FIX, FIXED, SUITE, TESTS

RUBY = {"Gemfile": "gem 'a'\n", "main.rb": "def main; end\n"}
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 9\n"


def test_a_named_check_runs_at_medium_risk(verify):
    patch = FIX | {"cart.py": FIXED + "# TODO\n"}
    evidence = verify(CART, patch, {"checks": {"lint": "! grep -Hn TODO cart.py"}})

    assert (evidence.risk.level, evidence.verdict) == ("medium", "rejected")


def test_source_in_another_language_must_parse(verify):
    base = {"web/a.ts": "export const a = 1;\n", "A.java": "class A {}\n", "bin/go": "#!/bin/sh\n"}
    broken = {
        "web/a.ts": "export const a = 1;\nconst b = = 2;\n",
        "A.java": "class A {\n  void f() {\n}\n",
        "bin/go": "#!/bin/sh\nif true; then\n",
        "new.py": "type A = 1 +\n",
    }
    evidence = verify(CART | base, FIX | broken)

    assert evidence.verdict == "rejected"
    assert {(f.guard, f.path) for f in evidence.guards} == {("syntax", path) for path in broken}


def test_an_error_that_only_our_grammar_sees_is_doubt_and_not_blame(verify):
    evidence = verify(CART, FIX | {"a.rs": "fn main() {\n    let a = = 1;\n}\n"})

    assert evidence.verdict == "unverified"
    assert evidence.reasons[0].startswith("Our grammar cannot parse a.rs:2")


@pytest.mark.parametrize(
    ("base", "patch", "manifest"),
    [
        (RUBY, {"main.rb": "def main; gone; end\n"}, "Gemfile"),
        (RUBY, {"Gemfile": RUBY["Gemfile"] + "gem 'b'\n"}, "Gemfile"),
        ({"api/setup.py": "", "api/app.py": "a = 1\n"}, {"api/app.py": "a = b\n"}, "api/setup.py"),
    ],
    ids=["another language", "its manifest", "the same language"],
)
def test_a_proof_does_not_cover_another_project(verify, base, patch, manifest):
    evidence = verify(CART | base, FIX | patch, new_setup=True)

    assert evidence.verdict == "unverified"
    assert f"in the project of {manifest}" in evidence.reasons[0]


def test_source_of_no_project_is_named_and_cannot_pass_alone(verify):
    base, script = CART | {"deploy.sh": "echo one\n"}, {"deploy.sh": "echo two\n"}
    beside, alone = verify(base, FIX | script), verify(base, script)

    assert (beside.verdict, alone.verdict) == ("proven", "unverified")
    assert [(w.kind, w.path) for w in beside.warnings] == [("not_run", "deploy.sh")]
    assert not any("cannot be traced" in gap for gap in beside.not_checked)


def test_an_untraceable_file_does_not_excuse_a_test_that_runs_no_change(verify):
    shape = "\n\ndef test_shape():\n    assert len(total.__code__.co_consts) == 1\n"
    patch = {"cart.py": FIXED, "deploy.sh": "echo two\n", SUITE: TESTS + shape}
    evidence = verify(CART | {"deploy.sh": "echo one\n"}, patch)

    assert evidence.verdict == "passed"
    assert evidence.tests.inconclusive[0].detail == "It runs none of the changed code."


def test_content_that_is_not_fetched_is_named(verify):
    base = CART | {".gitattributes": "*.bin filter=lfs\n", "a.bin": POINTER.format("a" * 64)}
    base |= {"spec": Entry("spec", SUBMODULE, "1" * 40, 0)}
    moved = {"spec": Entry("spec", SUBMODULE, "2" * 40, 0), "a.bin": POINTER.format("b" * 64)}
    untouched, changed = verify(base, FIX), verify(base, moved)

    assert untouched.verdict == "proven"
    assert any(gap.startswith("Whatever needs spec, a.bin") for gap in untouched.not_checked)
    assert changed.verdict == "unverified"
    assert changed.reasons[0].startswith("No check has seen the change to a.bin, spec")


GENERATE = 'mkdir -p gen && for f in *.txt; do echo "A = $(cat $f)" >gen/${f%.txt}.py; done'
GENERATED = CART | {
    "limit.txt": "5",
    "other.txt": "1",
    ".gitignore": "gen\n",
    "tests/test_limit.py": "def test_limit():\n    from gen.limit import A\n    assert A == 5\n",
}


@pytest.mark.parametrize("patch", [{"limit.txt": "6"}, {"limit.txt": None}], ids=["edit", "delete"])
def test_what_set_up_generates_is_generated_again_on_each_tree(verify, patch):
    evidence = verify(GENERATED, patch, {"environment": {"setup": [GENERATE]}})

    assert [test.id for test in evidence.tests.regressions] == ["tests/test_limit.py::test_limit"]


def test_generated_code_that_cannot_be_made_offline_is_called_stale(verify):
    only_as_root = f'[ "$(id -u)" = 0 ] && {GENERATE}'
    evidence = verify(GENERATED, {"limit.txt": "6"}, {"environment": {"setup": [only_as_root]}})

    assert evidence.verdict == "unverified"
    assert evidence.reasons[0].startswith("No check has seen the change to limit.txt")


def test_a_postinstall_script_that_the_patch_breaks_rejects_it(verify):
    scripts = {"postinstall": "node make.js", "test": "node --test"}
    project = {
        "package.json": json.dumps({"scripts": scripts}),
        "names.json": "[1]",
        "make.js": "require('fs').writeFileSync('out.js', require('./names.json').join());\n",
        "test/a.test.js": "const { test } = require('node:test');\ntest('a', () => {});\n",
    }
    evidence = verify(project, {"names.json": "{}"})

    assert evidence.verdict == "rejected"
    assert "generates code" in evidence.reasons[0]
    assert "join is not a function" in evidence.reasons[0]


def test_a_suite_that_skips_nearly_everything_is_no_pass(verify):
    skips = "import pytest\n\npytest.skip('needs PostgreSQL', allow_module_level=True)\n"
    skips += "".join(f"\n\ndef test_row_{n}(): ...\n" for n in range(5))
    evidence = verify(CART | {"tests/test_rows.py": skips}, FIX)

    assert evidence.verdict == "unverified"
    assert "skips 5 of its 7 tests: Skipped: needs PostgreSQL" in evidence.reasons[0]


def test_one_failing_sub_test_does_not_excuse_another(verify):
    tests = (
        "import unittest\nfrom cart import total\n\nclass Cart(unittest.TestCase):\n"
        "    def test_two(self):\n        self.assertEqual(total([1, 2]), 3)\n"
        "    def test_each(self):\n        for n, right in ((1, 0), (7, 7)):\n"
        "            with self.subTest(n):\n                self.assertEqual(total([n]), right)\n"
    )
    patch = {"cart.py": "def total(prices):\n    return min(sum(prices), 3)\n"}
    policy = {"checks": {"test": "python -m unittest discover -s tests"}}

    assert verify(CART | {SUITE: tests}, patch, policy).verdict == "rejected"


def test_long_ids_stay_apart(verify):
    rows = "import pytest\nfrom cart import total\n\n"
    rows += "@pytest.mark.parametrize('n', [0, 1], ids=lambda n: 'x' * 2000 + str(n))\n"
    rows += "def test_row(n):\n    assert total([n]) == 1\n"
    evidence = verify(
        CART | {"tests/test_rows.py": rows}, {"cart.py": "total = lambda p: len(p) * 3 - 3\n"}
    )

    assert (len(evidence.tests.already_failing), len(evidence.tests.regressions)) == (1, 1)


@pytest.mark.parametrize("edited", ["limit.txt", "limit.py"])
def test_a_committed_generated_file_is_judged_by_its_source_or_as_edited(verify, edited):
    step = 'echo "A = $(cat limit.txt)" >/tmp/new; cmp -s /tmp/new limit.py || cp /tmp/new limit.py'
    test = "def test_limit():\n    from limit import A\n    assert A == 5\n"
    project = CART | {"limit.txt": "5", "limit.py": "A = 5\n", "tests/test_limit.py": test}
    patch = {edited: project[edited].replace("5", "6")}

    assert verify(project, patch, {"environment": {"setup": [step]}}).verdict == "rejected"


def test_a_linter_does_not_stand_in_for_another_projects_tests(verify):
    worker = {"worker/setup.py": "", "worker/job.py": "A = 1\n", "worker/job_test.py": "\n"}
    policy = {"checks": {"test": "pytest tests", "lint": "python -m compileall -q ."}}

    assert verify(CART | worker, {"worker/job.py": "A = 2\n"}, policy).verdict == "unverified"


def test_the_evidence_says_what_the_command_leaves_out(verify):
    more = {
        "tests/test_slow.py": "def test_slow():\n    pass\n",
        "tests/test_helpers.py": "HELP = 1\n",
        "tests/fixtures/test_sample.py": "def test_sample():\n    pass\n",
    }
    command = f"python -m pytest {SUITE} -k 'not two'"
    tests = verify(CART | more, FIX, {"checks": {"test": command}}).tests

    assert (tests.files_not_run, tests.deselected) == (["tests/test_slow.py"], 1)
