"""Finds the test files that a project's test command leaves out."""

import posixpath
import re

from verifier.checks.executor import CheckExecutor
from verifier.languages.file_kinds import is_test
from verifier.languages.registry import MARKERS, built_in_tests, language_of
from verifier.patch.paths import is_inside
from verifier.screening.file_effects import holds_tests
from verifier.verdict.suite_run import SuiteRun

# Files in these are a suite's material, or somebody else's suite.
_NOT_THE_SUITE = re.compile(
    r"(?i)(^|/)_*(fixtures?|(test_?)?data|examples?|samples?|templates?|vendor|third_party"
    r"|node_modules|docs?)_*/"
)


def silent_files(executor: CheckExecutor, tree: str, run: SuiteRun) -> list[str]:
    """Only a probe is sure to name files, and only those of the languages that it reported."""
    if not run.can.narrow:
        return []
    reporting = {test.file for test in run.tests.values()}
    entries, root = executor.checkpoint.entries(tree), executor.project.path
    languages = {language_of(path).name for path in reporting}
    # A package of its own has a command of its own, unless this one was seen to run its tests.
    packages = {posixpath.dirname(p) for p in entries if posixpath.basename(p) in MARKERS}
    others = {each for each in packages - {"", root} if is_inside(each, root)}
    others = {each for each in others if not any(is_inside(path, each) for path in reporting)}
    named = [
        entry
        for path, entry in entries.items()
        if path not in reporting and entry.mode.startswith("100") and is_inside(path, root)
        if language_of(path).name in languages
        if not (_NOT_THE_SUITE.search(path) or any(is_inside(path, each) for each in others))
        # A folder's helpers may define tests too, which other files then inherit or call.
        if (is_test(path) and is_test(posixpath.basename(path))) or built_in_tests(path)
    ]
    blobs = executor.checkpoint.objects(entry.sha for entry in named)
    return [e.path for e, blob in zip(named, blobs, strict=True) if _holds_tests(e.path, blob)]


def _holds_tests(path: str, content: bytes) -> bool:
    if built_in := built_in_tests(path):
        return built_in.holds_tests(content)
    text = content.decode(errors="replace")
    # An abstract class's tests are reported under the classes that extend it.
    return holds_tests(text) and not re.search(r"(?m)^(public )?abstract class ", text)
