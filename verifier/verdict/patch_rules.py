"""The rules about a patch as a whole: its guards, its risk and its dependencies."""

from collections.abc import Sequence

from templates.wording import some
from verifier.evidence.document import Finding
from verifier.verdict.comparison import gist
from verifier.verdict.log_text import LOG_CHARACTERS, lacks_package, last_words, needs_service, tail
from verifier.verdict.observations import Observations, ObservedCommand, ObservedTests, SetupFailure
from verifier.verdict.suite_run import ReportedTest


def describe_guard(guard: Finding) -> str:
    if guard.path is None or guard.path in guard.message:
        return guard.message
    return f"{guard.path}{f':{guard.line}' if guard.line else ''}: {guard.message}"


def is_low_risk(seen: Observations) -> str | None:
    what = "The change is low risk" if seen.changes_files else "Nothing is changed"
    return f"{what}, and the structural checks hold." if seen.level == "low" else None


def its_dependencies_do_not_install(failure: SetupFailure) -> str | None:
    if not failure.of_patch or needs_service(last_words(failure.log)):
        return None
    return _cannot("The patch's dependencies", failure)


def the_project_does_not_install(failure: SetupFailure) -> str:
    reason = _cannot("The project", failure)
    if not failure.lacking:
        return reason
    return (
        f"{reason.rstrip('.')}. It may need {some(failure.lacking, 3)}: "
        "that submodule or Git LFS content could not be fetched."
    )


def in_project(project: str | None, text: str) -> str:
    return f"In {project}: {text}" if project else text


def it_changes_how_changes_are_checked(seen: Observations) -> str | None:
    if not seen.changed_rules:
        return None
    return (
        f"The patch changes {some(seen.changed_rules, 3)}, and so how later changes are checked. "
        "It was judged by the base's policy, and no workflow was run. A person should read it."
    )


def fails_for_want_of_its_dependencies(
    check: ObservedTests | ObservedCommand, failing: Sequence[ReportedTest]
) -> str | None:
    """A patch is not at fault for lacking a dependency that it declares and we left out."""
    # A compiler's later errors often only follow from its first.
    errors = [error.message for error in check.patch.build_errors[:1]] or [*map(gist, failing)]
    errors = errors or [tail(check.patch.log, LOG_CHARACTERS)]
    if not (check.lacks_dependencies and all(map(lacks_package, errors))):
        return None
    return f"The {check.name} check needs new dependencies, which were not installed."


def no_check_could_run(why: str) -> str:
    return f"No check could run. {why} Set `checks.test` in the policy file.".replace(".  ", ". ")


def _cannot(whose: str, failure: SetupFailure) -> str:
    return f"{whose} could not be installed. {failure.message} {last_words(failure.log)}".strip()
