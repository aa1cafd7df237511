"""How much of C has to run, and what stands in for the rest."""

from dataclasses import replace

import pytest

from tests.support.repos import edit
from verifier.checks.four_trees.first_failure import likeliest
from verifier.checks.four_trees.old_tests import files_to_run, pieced_together
from verifier.checks.four_trees.trees import mix
from verifier.verdict.suite_run import ReportedTest, SuiteRun

ONE, TWO, NEW = "a.test.js", "b.test.js", "c.test.js"
SCRIPT = "test('x', () => {})\n"
FILES = {"a.js": "1\n", ONE: SCRIPT, TWO: SCRIPT, "vitest.config.js": "export default {}\n"}
EDITED = {ONE: SCRIPT.replace("x", "y")}


def run_of(runner, *passed, **others):
    statuses = dict.fromkeys(passed, "passed") | {n: status for status, n in others.items()}
    tests = {n: ReportedTest(n, n, n.partition("::")[0], s) for n, s in statuses.items()}
    return SuiteRun(runner, tests, finished=True)


BASE = run_of("vitest", f"{ONE}::x", f"{TWO}::x")


def trees_of(store, changes, files=FILES):
    base = edit(store, None, files)
    patch = edit(store, base, {"a.js": "2\n", **changes})
    return mix(store, base, patch, "vitest", ".", BASE.tests.values())


@pytest.mark.parametrize(
    ("changes", "also", "runner", "files"),
    [
        (EDITED, {}, "vitest", [ONE]),
        ({NEW: SCRIPT}, {}, "vitest", []),
        (EDITED, {}, "mocha", None),
        (EDITED, {TWO: "import './a.test.js'\n"}, "vitest", None),
        (EDITED, {"vitest.config.js": "export default {test: {isolate: false}}"}, "vitest", None),
        ({ONE: None}, {}, "vitest", [ONE]),
        ({ONE: None, NEW: SCRIPT}, {}, "vitest", [ONE]),
        ({ONE: None}, {}, "mocha", None),
        ({ONE: None}, {TWO: "import './a.test.js'\n"}, "vitest", None),
        ({"test/helper.js": "1\n"}, {}, "vitest", None),
        ({"__snapshots__/b.test.js.snap": "1\n"}, {}, "vitest", None),
        (EDITED | {"package.json": '{"vitest": {}}'}, {"package.json": "{}"}, "vitest", None),
    ],
)
def test_c_is_narrowed_only_where_no_other_file_can_be_affected(
    store, changes, also, runner, files
):
    trees = trees_of(store, changes, FILES | also)
    assert files_to_run(store, trees, replace(BASE, runner=runner), "vitest") == files


def test_the_edited_files_have_their_own_results_and_the_rest_have_those_of_b(store):
    edits = trees_of(store, EDITED | {NEW: SCRIPT}).test_side
    patch = run_of("vitest", f"{ONE}::y", f"{TWO}::x", f"{NEW}::x")
    whole = pieced_together(BASE, patch, edits, run_of("vitest", failed=f"{ONE}::x"))
    assert whole.tests == run_of("vitest", f"{TWO}::x", failed=f"{ONE}::x").tests


def test_a_deleted_file_has_the_results_of_its_own_run(store):
    edits, own = trees_of(store, {ONE: None}).test_side, run_of("vitest", failed=f"{ONE}::x")
    whole = pieced_together(BASE, run_of("vitest", f"{TWO}::x"), edits, own)
    assert whole.tests == run_of("vitest", f"{TWO}::x", failed=f"{ONE}::x").tests


@pytest.mark.parametrize(
    "patch",
    [
        run_of("vitest", f"{ONE}::x", f"{TWO}::x"),
        run_of("vitest", f"{ONE}::x", f"{NEW}::x"),
        run_of("vitest", f"{ONE}::x", f"{NEW}::x", skipped=f"{TWO}::x"),
        replace(run_of("vitest", *BASE.tests, f"{NEW}::x"), tampered=frozenset(["raises"])),
    ],
    ids=["the new file has no tests", "one is missing", "one is skipped", "the runner is altered"],
)
def test_all_of_c_runs_after_all_if_b_gives_cause(store, patch):
    assert pieced_together(BASE, patch, trees_of(store, {NEW: SCRIPT}).test_side, None) is None


def test_the_likeliest_files_are_a_small_part_of_the_suite():
    sizes = {"test_uses.py": 1, "test_date_time.py": 1, "test_edited.py": 1, "test_big_cart.py": 5}
    sizes |= {"test_other.py": 12}
    base = run_of("pytest", *(f"{file}::{n}" for file, size in sizes.items() for n in range(size)))
    changed = ["pkg/_date_time.py", "pkg/cart/__init__.py", "test_edited.py"]
    found = likeliest(base, changed, {"test_uses.py": "from pkg.cart import total"})
    assert found == ["test_edited.py", "test_date_time.py", "test_uses.py"]
