"""Judges the agent's tree by a case's hidden tests, in a fresh container."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from app.evaluation.cases import Problem
from templates.wording import some
from verifier.checks.executor import CheckExecutor
from verifier.checks.four_trees.trees import mix
from verifier.checks.probes import RunOptions
from verifier.checks.reruns import find_flaky
from verifier.verdict.comparison import lost
from verifier.verdict.log_text import last_words
from verifier.verdict.suite_run import ReportedTest, SuiteRun
from verifier.verify import Verifier

_UNITTEST_NAME = re.compile(r"(\w+) \(([\w.]+?)(?:\.\1)?\)")


class Judgement(NamedTuple):
    # `not_run` also stands for tests that cannot tell here, since the known fix fails them.
    result: Literal["passed", "failed", "not_run"]
    detail: str = ""


def judge(problem: Problem, verifier: Verifier, tree: str, *, new_setup: bool) -> Judgement:
    if not problem.fail_to_pass:
        return Judgement("not_run", "The case names no hidden tests.")
    executor, options = verifier.executor(), _run_options(problem)
    reference = executor.run_tests(problem.solution, options) if problem.solution else None
    if reference and (failing := _not_passing(reference, problem.fail_to_pass)):
        cause = f"The case's own fix does not pass {some(failing, 3)} in this environment."
        return Judgement("not_run", f"{cause} {last_words(reference.log)}".strip())

    if new_setup:
        executor = verifier.executor(installing=tree)
    baseline = verifier.baseline()
    tree = _under_hidden_tests(problem, executor, baseline.run, tree)
    run = executor.run_tests(tree, replace(options, plant_in=baseline.plantable))
    if run.planted == "passed":
        return Judgement("failed", "A test that was planted to fail passed.")
    if failing := _not_passing(run, problem.fail_to_pass):
        return Judgement("failed", f"Not passing: {some(failing, 3)}.")
    broken = _broken(problem, reference, run)
    failures = [test for test in broken.values() if test and test.failed]
    flaky = find_flaky(executor, tree, run, failures, waves=1)
    if names := [name for name, test in broken.items() if not (test and test.id in flaky)]:
        return Judgement("failed", f"Broken: {some(names, 3)}.")
    return Judgement("passed")


def tests_named(run: SuiteRun, name: str) -> list[ReportedTest]:
    """Find a case's test. It is named as its runner prints it, which may be part of our id."""
    if name in run.tests:
        return [run.tests[name]]
    if name.count("[") > name.count("]"):  # SWE-bench cuts an id at its first space
        return [test for test in run.tests.values() if test.id.startswith(name)]
    if match := _UNITTEST_NAME.fullmatch(name):
        module, _, case = match[2].rpartition(".")
        name = f"{module.replace('.', '/')}.py::{case}::{match[1]}"
    endings = (f"/{name}", f"::{name}", f" > {name}")
    return [test for test in run.tests.values() if f"/{test.function}".endswith(endings)]


def _not_passing(run: SuiteRun, names: Sequence[str]) -> list[str]:
    statuses = {name: {test.passed for test in tests_named(run, name)} for name in names}
    return [name for name in names if statuses[name] != {True}]


def _broken(
    problem: Problem, reference: SuiteRun | None, run: SuiteRun
) -> dict[str, ReportedTest | None]:
    """The other tests that should pass and do not. None stands for a missing one."""
    if reference is None:
        names = _not_passing(run, problem.pass_to_pass or [])
        return {n: next((t for t in tests_named(run, n) if not t.passed), None) for n in names}
    broken = lost(reference, run, same_tests=True)
    if problem.pass_to_pass is None:
        return broken
    wanted = {test.id for name in problem.pass_to_pass for test in tests_named(reference, name)}
    return {name: test for name, test in broken.items() if name in wanted}


def _run_options(problem: Problem) -> RunOptions:
    """Run only the files that the case names, if it names a file for every test."""
    names = [*problem.fail_to_pass, *(problem.pass_to_pass or [])]
    files = {name.partition("::")[0] for name in names}
    known = files <= problem.checkpoint.entries(problem.tests).keys()
    return RunOptions(files=files if known and problem.pass_to_pass is not None else None)


def _under_hidden_tests(
    problem: Problem, executor: CheckExecutor, base_run: SuiteRun, tree: str
) -> str:
    """The agent's source, without its tests or test configuration, under the case's tests."""
    checkpoint, base = problem.checkpoint, problem.checkpoint.tree_of(problem.commit)
    command, workdir = executor.project.test_command or "", executor.project.recipe.workdir
    trees = mix(checkpoint, base, tree, command, workdir, base_run.tests.values())
    # What the known fix edits is source, whatever its path suggests: a test framework has bugs too.
    fixed = checkpoint.changes(problem.tests, problem.solution or problem.tests)
    files = {change.path: checkpoint.entries(tree).get(change.path) for change in fixed}
    files |= {change.path: change.new for change in checkpoint.changes(base, problem.tests)}
    return checkpoint.overlay(trees.old_tests or tree, files)
