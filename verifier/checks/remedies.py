"""Changes to a project's set-up that are tried where the base's own tests do not work.

The base passed its CI once. If it fails here, the likely causes are that the CI built it, set it
up further or installed more, or that packages have been released or withdrawn since.
"""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from templates.wording import some
from verifier.evidence.document import Fact
from verifier.projects.project import Project
from verifier.verdict.log_text import lacks_package, needs_service
from verifier.verdict.suite_run import SuiteRun

# Before this, little has been released since. After it, the old packages do not suit our runtimes.
_AGES = (timedelta(days=14), timedelta(days=5 * 365))
_SHARE = 0.01
_LACKS_OUTPUT = re.compile(
    r"Cannot find (module|package)|Failed to (resolve|load url)|Could not (resolve|locate)|ENOENT"
    r"|MODULE_NOT_FOUND|not found"
)
_MISSING_MODULE = re.compile(r"No module named '(\w+)")
_WITHDRAWN = re.compile(r"\b(E404|ETARGET|ERR_PNPM_(FETCH_404|NO_MATCHING_VERSION))\b")


@dataclass(frozen=True)
class Remedy:
    builds: bool = False
    # Take packages as they were at this time.
    as_of: str | None = None
    ignores_lock: bool = False
    copies_samples: bool = False
    # Install the project's own lists that have these.
    modules: tuple[str, ...] = ()

    def beyond(self, other: "Remedy") -> str:
        """What it adds to another remedy, as in "Trying it with a build"."""
        if added := [module for module in self.modules if module not in other.modules]:
            return some(added, 3)
        if self.copies_samples > other.copies_samples:
            return "its sample settings"
        if self.builds > other.builds:
            return "a build"
        return "no lock file" if self.as_of == other.as_of else "the packages of its day"

    def applied(self, project: Project) -> Project:
        why = "the base, which does worse otherwise"
        samples = project.samples if self.copies_samples else {}
        # A patch may remove the sample, or add the file.
        copies = (f"cp -n -- {shlex.join([sample, path])} || :" for path, sample in samples.items())
        prepare = (*copies, *(project.build if self.builds else ()), *project.recipe.prepare)
        env = dict.fromkeys(project.date_variables, self.as_of) if self.as_of else {}
        env |= project.without_lock if self.ignores_lock else {}
        more = dict.fromkeys(project.spares[m] for m in self.modules if m in project.spares)
        found = {
            "build before the tests": self.builds and "yes",
            "packages as of": self.as_of,
            "lock file": self.ignores_lock and "ignored",
            "settings copied from": ", ".join(samples.values()),
            "also installed": ", ".join(self.modules),
        }
        facts = (
            Fact(what=k, value=v, source=why, project=project.name) for k, v in found.items() if v
        )
        recipe, relocking = (
            replace(each, env={**env, **each.env}, prepare=prepare, setup=(*each.setup, *more))
            for each in (project.recipe, project.relocking_recipe)
        )
        return replace(
            project, recipe=recipe, relocking_recipe=relocking, facts=(*project.facts, *facts)
        )


def date_for(project: Project, committed: datetime, now: datetime) -> str | None:
    """The time as of which packages could be taken, if that may make a difference."""
    if not (project.date_variables and _AGES[0] < now - committed < _AGES[1]):
        return None
    # To the day, so that neighbouring commits share an image.
    return f"{(committed.astimezone(UTC) + timedelta(days=1)).date()}T00:00:00Z"


def for_set_up(project: Project, log: str, date: str | None) -> Remedy | None:
    """What is worth trying after the base did not install."""
    if project.without_lock and _WITHDRAWN.search(log):
        return Remedy(ignores_lock=True)
    return Remedy(as_of=date) if date else None


def next_remedies(
    project: Project, run: SuiteRun, used: Remedy, date: str | None
) -> Sequence[Remedy]:
    """What is worth trying after this run of the base, the likeliest first."""
    errors = [test.message for test in run.failures if not needs_service(test.message)]
    is_broken = bool(run.exit_code) and not (run.complete and run.any_passed)
    errors += [run.log] if is_broken else []
    whole_files = [test.message for test in run.failures if test.uncollected]
    whole_files += [run.log] if is_broken else []

    def matters(has_cause: Callable[[str], object]) -> bool:
        """Setting up again takes minutes, which a few tests do not repay. A file may hide many."""
        failing = sum(bool(has_cause(error)) for error in errors)
        return any(map(has_cause, whole_files)) or failing > _SHARE * len(run.tests)

    def spares_for(error: str) -> set[str]:
        return {name.lower() for name in _MISSING_MODULE.findall(error)} & project.spares.keys()

    # A hang may be the work of a newer package.
    is_amiss = is_broken or run.stuck or matters(lambda error: not lacks_package(error))
    found = []
    if matters(spares_for):
        modules = set(used.modules).union(*map(spares_for, errors))
        found.append(replace(used, modules=tuple(sorted(modules))))
    if is_amiss and project.samples and not used.copies_samples:
        found.append(replace(used, copies_samples=True))
    if project.build and not used.builds and any(map(_LACKS_OUTPUT.search, errors)):
        found.append(replace(used, builds=True))
    if is_amiss and date and not used.as_of:
        found.append(replace(used, as_of=date))
    return found


def is_better(run: SuiteRun, other: SuiteRun) -> bool:
    def score(each: SuiteRun) -> tuple[bool, int, int, bool]:
        passed = sum(test.passed for test in each.tests.values())
        return each.complete and each.any_passed, passed, -len(each.failures), not each.exit_code

    return not run.cut_short and bool(run.tests or not run.exit_code) and score(run) > score(other)
