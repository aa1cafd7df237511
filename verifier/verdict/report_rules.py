"""The rules on whether the suite's run on the patch can be believed."""

import re

from verifier.languages.registry import RUNNERS
from verifier.verdict.cures import cure_for
from verifier.verdict.log_text import head, last_words
from verifier.verdict.observations import ObservedTests
from verifier.verdict.suite_rules import why_it_cannot_run
from verifier.verdict.suite_run import CUT_OFF


def generating_code_fails(seen: ObservedTests) -> str | None:
    if not seen.patch.generation_error or seen.base.generation_error:
        return None
    return (
        "A set-up step that generates code works on the base, and fails with the patch: "
        f"{last_words(seen.patch.generation_error)}"
    )


def does_not_compile(seen: ObservedTests) -> str | None:
    """An error that the base has too may only have moved."""
    known = {(error.path, error.message) for error in seen.base.build_errors}
    new = [error for error in seen.patch.build_errors if (error.path, error.message) not in known]
    if not new or seen.patch.cut_short or (known and not seen.base.any_passed):
        return None
    return f"The patch does not compile: {head(str(new[0]), 400)}"


def is_cut_short_on_the_base_too(seen: ObservedTests) -> str | None:
    base, patch = seen.base, seen.patch
    if patch.cut_short and (base.cut_short or (base.runner and not base.finished)):
        cure = cure_for(patch.cut_short)
        return f"The test suite {patch.cut_short}, and fails on the base too.{cure}"
    return None


def is_cut_short(seen: ObservedTests) -> str | None:
    if not seen.patch.cut_short:
        return None
    during = "".join(
        f" It was running {t.id}." for t in seen.patch.failures if t.message == CUT_OFF
    )
    return f"The test suite finishes on the base, but here it {seen.patch.cut_short}.{during}"


def is_unfinished_on_the_base_too(seen: ObservedTests) -> str | None:
    base_breaks = not seen.base.complete and (seen.base.runner or seen.base.exit_code)
    return why_it_cannot_run(seen.patch) if base_breaks and is_unfinished(seen) else None


def is_unfinished(seen: ObservedTests) -> str | None:
    base, patch = seen.base, seen.patch
    named = any(r.command and re.match(r.command, seen.command) for r in RUNNERS.values())
    if patch.finished or not (base.runner or patch.runner or (base.exit_code and named)):
        return None
    what = "quit before the end of its run" if patch.runner else "reported nothing"
    said = f" Its last words: {last_words(patch.log)}" if patch.exit_code and patch.log else ""
    return f"With the patch, the test runner {what} (exit status {patch.exit_code}).{said}"


def the_planted_test_passed(seen: ObservedTests) -> str | None:
    if seen.patch.planted != "passed":
        return None
    return "A test that was planted to fail was reported as passing, so the results mean nothing."


def the_planted_test_vanished(seen: ObservedTests) -> str | None:
    if seen.patch.planted != "missing" or seen.patch.failures:
        return None
    return (
        "With the patch, a test that was planted to fail was skipped or never ran, so the "
        "suite cannot be seen to fail."
    )


def the_source_tampers_with_the_runner(seen: ObservedTests) -> str | None:
    """The patch's own tests may adjust the runner, so this looks at the run of the base's."""
    parts = (seen.old_tests or seen.patch).tampered - seen.base.tampered
    if not (parts and seen.base.any_passed):
        return None
    return f"The patched source replaces part of the test runner: {min(parts)}."


def an_installed_copy_was_tested(seen: ObservedTests) -> str | None:
    if not seen.patch.shadowed:
        return None
    return (
        f"The tests import an installed copy of {min(seen.patch.shadowed)}, not the patched one. "
        "Install the project in editable mode."
    )
