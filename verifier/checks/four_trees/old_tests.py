"""Spares C the tests that B runs in just the same way.

C differs from B only in the patch's test files. Where those cannot affect another file's tests,
C runs them alone, and where they only add tests, it does not run at all.
"""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import PurePosixPath

from sandbox.checkpoint import Change, Checkpoint
from verifier.checks.four_trees.trees import Trees
from verifier.languages.file_kinds import is_code, is_source, is_test, is_test_config
from verifier.languages.registry import RUNNERS, language_of
from verifier.verdict.comparison import counterparts
from verifier.verdict.suite_run import SuiteRun

_IMPORT = re.compile(r"(?m)^[ \t]*from \S+ import \([^()]*|^.*\b(?:import|from|require)\b.*")


def files_to_run(
    checkpoint: Checkpoint, trees: Trees, base: SuiteRun, command: str
) -> list[str] | None:
    """The only test files that C has to run. None stands for the whole suite."""
    edits, known = trees.test_side, {test.file for test in base.tests.values()}
    if not (trees.old_tests and base.runner and base.can.narrow and base.complete):
        return None
    if len(checkpoint.changes(trees.old_tests, trees.patch)) != len(edits):
        return None  # tests or their settings changed inside some other file too
    if not all(_is_plain_test_file(edit, known) for edit in edits):
        return None
    imports = imports_of_tests(checkpoint, trees.old_tests, known)
    for edit in edits:
        name = re.compile(rf"\b{re.escape(PurePosixPath(edit.path).stem)}\b")
        if any(name.search(text) for path, text in imports.items() if path != edit.path):
            return None
    if RUNNERS[base.runner].isolates_files:
        shared = _may_share_modules(checkpoint, trees.patch, command)
        return None if shared else [edit.path for edit in edits if edit.old]
    sources = filter(is_source, checkpoint.entries(trees.patch))
    modules = {part for path in sources for part in PurePosixPath(path).with_suffix("").parts}
    not_imported = modules - {word for text in imports.values() for word in re.split(r"\W+", text)}
    for edit in edits:
        old, new = (checkpoint.blob(side.sha) if side else b"" for side in (edit.old, edit.new))
        if not language_of(edit.path).only_adds_tests(old, new, not_imported):
            return None
    return []


def pieced_together(
    base: SuiteRun, patch: SuiteRun, edits: Collection[Change], narrowed: SuiteRun | None
) -> SuiteRun | None:
    """C, from B and from what `files_to_run` asked for. None if B shows that all of C must run."""
    edited, reporting = {edit.path for edit in edits}, {t.file for t in patch.tests.values()}
    # A new file that holds no test is there for some other effect.
    if any(not edit.old and edit.path not in reporting for edit in edits):
        return None
    if patch.tampered - base.tampered or (narrowed and not narrowed.complete):
        return None
    # Whether the patch's tests or its source made an old test vanish is what C is there to tell.
    paired = counterparts(base, patch)
    for test in base.tests.values():
        now = (patch.tests if test.file in edited else paired).get(test.id)
        if test.uncollected and test.file in edited:
            return None
        is_rerun = narrowed and test.file in edited
        if test.passed and not is_rerun and (now is None or now.status == "skipped"):
            return None
    tests = {name: test for name, test in patch.tests.items() if test.file not in edited}
    if narrowed is None:
        return replace(
            patch, tests=tests | {n: t for n, t in patch.tests.items() if n in base.tests}
        )
    own = {name: test for name, test in narrowed.tests.items() if test.file in edited}
    return replace(patch, tests=tests | own, plants=patch.plants | narrowed.plants)


def imports_of_tests(checkpoint: Checkpoint, tree: str, known: Collection[str]) -> dict[str, str]:
    """The lines that may import something, of each file of tests or of their helpers."""
    files = [
        entry
        for path, entry in checkpoint.entries(tree).items()
        if entry.mode.startswith("100") and is_code(path) and (path in known or is_test(path))
    ]
    texts = (blob.decode(errors="replace") for blob in checkpoint.objects(f.sha for f in files))
    return {f.path: "\n".join(_IMPORT.findall(t)) for f, t in zip(files, texts, strict=True)}


def _is_plain_test_file(edit: Change, known: Collection[str]) -> bool:
    sides = filter(None, (edit.old, edit.new))
    if not all(side.mode.startswith("100") for side in sides) or is_test_config(edit.path):
        return False
    is_named = is_test(PurePosixPath(edit.path).name)
    return is_code(edit.path) and (edit.path in known if edit.old else is_named)


def _may_share_modules(checkpoint: Checkpoint, tree: str, command: str) -> bool:
    """Vitest and Node have a setting that turns the isolation off."""
    files = [e for p, e in checkpoint.entries(tree).items() if is_test_config(p)]
    settings = checkpoint.objects(e.sha for e in files if e.mode.startswith("100"))
    return any(re.search(rb"isolat(e|ion)\b", text) for text in (command.encode(), *settings))
