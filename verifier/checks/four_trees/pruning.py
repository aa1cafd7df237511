"""Cuts out of a mixed tree the test code that does not compile there, so that the rest can run.

One such test would otherwise take its whole package down, with the neighbours that do tell the
two sources apart.
"""

from collections.abc import Collection
from dataclasses import replace

from sandbox.checkpoint import Checkpoint, File
from verifier.checks.executor import CheckExecutor
from verifier.checks.probes import RunOptions
from verifier.languages.file_kinds import is_test
from verifier.languages.language import Position
from verifier.languages.registry import language_of
from verifier.verdict.suite_run import BuildError, SuiteRun

# A cut may leave an import unused or a helper's callers broken, which the next round then shows.
_ROUNDS = 6


def until_it_compiles(
    executor: CheckExecutor, tree: str, run: SuiteRun, options: RunOptions, patch: SuiteRun
) -> tuple[str, SuiteRun]:
    """Returns the tree as it was last run, and that run. The patch's own errors are left alone."""
    everywhere = {error.path for error in patch.build_errors}
    for _ in range(_ROUNDS):
        errors = [error for error in run.build_errors if error.path not in everywhere]
        if run.cut_short or not (files := _pruned(executor.checkpoint, tree, errors)):
            break
        tree, cut = executor.checkpoint.overlay(tree, files), [e for e in errors if e.path in files]
        run = replace(executor.run_tests(tree, options), pruned=(*run.pruned, *cut))
    return tree, run


def pruned_alike(checkpoint: Checkpoint, patch: str, pruned: str, paths: Collection[str]) -> str:
    """The patch, with the tests of these files as they are in the pruned tree."""
    entries, files = checkpoint.entries(patch), {}
    for path in entries.keys() & paths:
        content, inline = checkpoint.read(pruned, path) or b"", language_of(path).inline_tests
        if inline and not is_test(path):
            content = inline.splice(checkpoint.blob(entries[path].sha), content)
        files[path] = File(content, entries[path].mode)
    return checkpoint.overlay(patch, files)


def _pruned(checkpoint: Checkpoint, tree: str, errors: Collection[BuildError]) -> dict[str, File]:
    entries, files = checkpoint.entries(tree), {}
    for path in entries.keys() & {error.path for error in errors}:
        language, entry = language_of(path), entries[path]
        if entry.mode.startswith("100") and (is_test(path) or language.inline_tests):
            source = checkpoint.blob(entry.sha)
            positions = [Position(e.line, e.column) for e in errors if e.path == path]
            if (pruned := language.prune(path, source, positions)) != source:
                files[path] = File(pruned, entry.mode)
    return files
