"""Cutting out test code that does not compile, with a compiler that the test plays."""

from types import SimpleNamespace

from sandbox.checkpoint import File
from verifier.checks.four_trees.pruning import until_it_compiles
from verifier.checks.probes import RunOptions
from verifier.verdict.suite_run import BuildError, SuiteRun

TESTS = """package a

import (
\t"strings"
\t"testing"
)

func helper() string { return strings.ToUpper(New()) }

func TestNew(t *testing.T) {
\thelper()
}

func TestOld(t *testing.T) { Old() }
"""


def errors_in(path, text):
    """As Go's compiler would: the names that are not defined, and an import that is not used."""
    wrong = ["(New()", *["\thelper()"] * ("func helper" not in text)]
    wrong += ['"strings"'] * ("strings." not in text)
    lines = enumerate(text.splitlines(), 1)
    found = ((n, line.find(word), word) for n, line in lines for word in wrong if word in line)
    return tuple(BuildError(path, n, at + 1, word) for n, at, word in found)


def prune(checkpoint, path, patch=None):
    def run_tests(tree, _):
        return SuiteRun(build_errors=errors_in(path, checkpoint.read(tree, path).decode()))

    executor = SimpleNamespace(checkpoint=checkpoint, run_tests=run_tests)
    tree = checkpoint.overlay(None, {path: File(TESTS.encode())})
    first = run_tests(tree, None)
    tree, run = until_it_compiles(executor, tree, first, RunOptions(), patch or SuiteRun())
    return checkpoint.read(tree, path).decode(), run


def test_what_needs_a_new_name_goes_and_its_neighbours_keep_their_lines(checkpoint):
    text, run = prune(checkpoint, "a_test.go")

    kept = [number for number, line in enumerate(text.splitlines(), 1) if line.strip()]
    assert (kept, run.build_errors) == ([1, 3, 5, 6, 14], ())
    assert sorted(error.line for error in run.pruned) == [8, 11]


def test_source_is_never_cut_and_nor_is_a_file_that_fails_with_the_patch_too(checkpoint):
    broken = SuiteRun(build_errors=errors_in("a_test.go", TESTS))

    assert prune(checkpoint, "a.go")[0] == TESTS
    assert prune(checkpoint, "a_test.go", broken)[0] == TESTS
