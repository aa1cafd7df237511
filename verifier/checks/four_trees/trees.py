"""Builds the mixed trees: one side's source under the other side's tests or settings."""

import os
import posixpath
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

from sandbox.checkpoint import Change, Checkpoint, Entry, File
from verifier.languages import file_kinds as kinds
from verifier.languages.language import Job
from verifier.languages.registry import LANGUAGES, SHARED_FILES, built_in_tests, language_of
from verifier.patch.paths import is_inside, suffix_of
from verifier.verdict.suite_run import ReportedTest


@dataclass(frozen=True)
class Trees:
    patch: str
    # C: the patched source under the base's tests. None if the patch leaves those alone.
    old_tests: str | None
    # D: the base's source under the patch's tests.
    new_tests: str
    # The changed files that are wholly tests, test data or test configuration.
    test_side: tuple[Change, ...]
    moves_inline_tests: bool
    # The source files whose tests D takes from the patch, where a run can be narrowed to them.
    spliced: tuple[str, ...] = ()

    @property
    def brings_tests(self) -> bool:
        return self.moves_inline_tests or any(change.new for change in self.test_side)


def mix(
    checkpoint: Checkpoint,
    base: str,
    patch: str,
    command: str,
    workdir: str,
    known: Collection[ReportedTest] = (),
    foreign: Collection[str] = (),
) -> Trees:
    """`known` are the base's tests, whose files are test files whatever they are called.

    `foreign` are changed files of other projects, whose tests are not this suite's.
    """
    inline = {test.file for test in known if _is_inline(test)}
    changes = checkpoint.changes(base, patch)
    holders = {
        change.path
        for change in changes
        if change.path not in inline and _holds_tests(checkpoint, base, change.path, known)
    }
    holders |= _modules_for_tests(checkpoint, base, patch, changes)
    scripts = _scripts_of(command, workdir)
    # A package that the base already has under such a name is the product itself.
    own_packages = {None, *(_shadowing(path, workdir) for path in checkpoint.entries(base))}

    def is_test_side(path: str) -> bool:
        return path not in foreign and bool(
            kinds.is_test(path)
            or (kinds.is_test_config(path) and posixpath.basename(path) not in SHARED_FILES)
            or path in scripts
            or path in holders
            or kinds.is_test_support(path.removeprefix(f"{workdir}/"))
            or _shadowing(path, workdir) not in own_packages
        )

    old_tests = _transplant(checkpoint, patch, base, is_test_side, "test")
    new_tests = _transplant(checkpoint, base, patch, is_test_side, "test")
    # Once a suite is seen to run inline tests, any source file of that kind may gain one.
    suffixes = {
        *map(suffix_of, inline),
        *(suffix_of(c.path) for c in changes if built_in_tests(c.path)),
    }
    modules = [c for c in changes if suffix_of(c.path) in suffixes and not is_test_side(c.path)]
    restored = _spliced(checkpoint, [(c.new, c.old) for c in modules])
    brought = _spliced(checkpoint, [(c.old, c.new) for c in modules])
    old_tests = checkpoint.overlay(old_tests, restored) if restored else old_tests
    return Trees(
        patch,
        old_tests=None if old_tests == patch else old_tests,
        new_tests=checkpoint.overlay(new_tests, brought) if brought else new_tests,
        test_side=tuple(change for change in changes if is_test_side(change.path)),
        moves_inline_tests=bool(brought),
        spliced=tuple(filter(built_in_tests, brought)),
    )


def with_base_settings(
    checkpoint: Checkpoint, base: str, patch: str, command: str, workdir: str, *, build: bool
) -> str:
    """The patch as the base's linter, type checker or build script would see it."""
    if build:
        return _transplant(checkpoint, patch, base, lambda _: False, "build")
    scripts = _scripts_of(command, workdir)
    return _transplant(
        checkpoint, patch, base, lambda path: path in scripts or kinds.is_lint_config(path), "lint"
    )


def _shadowing(path: str, workdir: str) -> str | None:
    """The part of a test runner that this file would be loaded in place of."""
    found = (language.shadowed_runner(path.removeprefix(f"{workdir}/")) for language in LANGUAGES)
    return next(filter(None, found), None)


def _holds_tests(
    checkpoint: Checkpoint, tree: str, path: str, known: Collection[ReportedTest]
) -> bool:
    ids = [test.id for test in known if test.file == path and "::" in test.id]
    if not (ids and kinds.is_source(path)):
        return bool(ids) and posixpath.basename(path) not in SHARED_FILES
    source = checkpoint.read(tree, path) or b""
    return any(language_of(path).defines_test(source, name) for name in ids)


def _modules_for_tests(
    checkpoint: Checkpoint, base: str, patch: str, changes: Collection[Change]
) -> set[str]:
    """The changed source and documents that are loaded only for tests, in each tree with them."""
    code = [c.path for c in changes if built_in_tests(c.path) and not kinds.is_test(c.path)]
    documents = [change.path for change in changes if kinds.is_docs(change.path)]
    names = [os.fsencode(posixpath.basename(path)) for path in documents]
    found = {*code, *documents}
    for tree in (base, patch) if found else ():
        entries = checkpoint.entries(tree)
        files = [e for e in entries.values() if e.mode.startswith("100") and built_in_tests(e.path)]
        modules: list[str] = []
        for file, source in zip(files, checkpoint.objects(e.sha for e in files), strict=True):
            # A module is declared in its own folder or one above, and a document by its name.
            is_above = any(is_inside(path, posixpath.dirname(file.path) or ".") for path in code)
            built_in = built_in_tests(file.path)
            if built_in and (is_above or any(name in source for name in names)):
                modules += built_in.modules(file.path, source)
        found = {p for p in found if p not in entries or any(is_inside(p, m) for m in modules)}
    return found


def _is_inline(test: ReportedTest) -> bool:
    file, inline = test.file, language_of(test.file).inline_tests
    return bool(inline and inline.is_inline(file, test.function) and kinds.is_source(file))


def _spliced(
    checkpoint: Checkpoint, pairs: list[tuple[Entry | None, Entry | None]]
) -> dict[str, File]:
    """The first file of each pair with the inline tests of the second, where that alters it."""
    found = {}
    for ours, theirs in pairs:
        if ours and theirs and ours.mode.startswith("100") and theirs.mode.startswith("100"):
            source, inline = checkpoint.blob(ours.sha), language_of(ours.path).inline_tests
            if inline and (mixed := inline.splice(source, checkpoint.blob(theirs.sha))) != source:
                found[ours.path] = File(mixed, ours.mode)
    return found


def _scripts_of(command: str, workdir: str) -> set[str]:
    """The scripts and makefiles that define a command, but not the source that it is run on."""
    words = re.findall(r"[\w./-]+", command)
    names = [w for w in words if re.search(r"(?i)test|check|lint|spec|\.(ini|cfg)$", w)]
    names += re.findall(
        r"(?:^|[;&|]\s*)(?:(?:(?:ba)?sh|python3?|node|ruby|perl)\s+)?([\w./-]+)", command
    )
    if "make" in words:
        names += ["Makefile", "makefile", "GNUmakefile"]
    if "just" in words:
        names += ["justfile", "Justfile"]
    names = [name for name in names if posixpath.basename(name) not in SHARED_FILES]
    return {posixpath.normpath(posixpath.join(workdir, name)) for name in names}


def _transplant(
    checkpoint: Checkpoint, onto: str, donor: str, is_whole: Callable[[str], bool], job: Job
) -> str:
    """`onto`, with the donor's version of some whole files and of the settings for one job."""
    taken: dict[str, Entry | File | None] = {}
    for change in checkpoint.changes(onto, donor):
        shared = SHARED_FILES.get(posixpath.basename(change.path))
        if is_whole(change.path):
            taken[change.path] = change.new
        elif shared and (pattern := shared.sections.get(job)):
            files = (checkpoint.read(tree, change.path) or b"" for tree in (onto, donor))
            texts = [file.decode("utf-8-sig", "replace") for file in files]
            ours, theirs = map(shared.read_sections, texts)
            # A linter may check this file too, so its sections keep their order.
            sources = {n: theirs if re.fullmatch(pattern, n) else ours for n in (*ours, *theirs)}
            mixed = {name: source[name] for name, source in sources.items() if name in source}
            if mixed == ours:
                continue
            if not shared.write_sections:
                taken[change.path] = change.new
            elif change.old:
                taken[change.path] = File(shared.write_sections(mixed, texts[0]))
    return checkpoint.overlay(onto, taken) if taken else onto
