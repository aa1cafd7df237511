"""Finds out whether the checks can see a changed file: it is broken on purpose, and they run again.

That needs no knowledge of what a command does, so it suits `make test` as well as a bare runner.
"""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple

from sandbox.checkpoint import EXECUTABLE, REGULAR, Checkpoint, File
from verifier.checks.executor import CheckExecutor
from verifier.checks.probes import RunOptions
from verifier.checks.reruns import AT_ONCE
from verifier.languages.changes import with_changed_code
from verifier.languages.file_kinds import (
    is_code,
    is_infrastructure,
    is_lint_config,
    is_manifest,
    is_source,
    is_test,
    is_test_config,
)
from verifier.languages.language import NO_PARSER
from verifier.languages.registry import RUNNERS, language_of
from verifier.patch.diff import Diff
from verifier.patch.paths import is_inside, printable, suffix_of
from verifier.projects.ownership import Part, Projects, doubtful_parts
from verifier.projects.scope import owners_of
from verifier.screening.dependencies import changes_dependencies
from verifier.screening.suspects import Suspect
from verifier.verdict import table
from verifier.verdict.comparison import lost
from verifier.verdict.log_text import last_words
from verifier.verdict.observations import (
    Observations,
    ObservedCommand,
    ObservedTests,
    Unparsed,
    Unseen,
)
from verifier.verdict.suite_run import SuiteRun

_NONSENSE = b")]} this is no language {[(\n"
# Each trial may take a run of the suite. What is left untried counts as not seen.
_MAX_TRIALS = 8


class _Trial(NamedTuple):
    broken: Mapping[str, File]
    # For a project with tests of its own, which a linter's attention does not replace.
    needs_tests: bool = False


def unparsed(suspect: Suspect, message: str | None = None) -> Unparsed:
    """`message` is what the project's own parser says."""
    message = message or ("its brackets do not pair up" if suspect.unpaired else None)
    return Unparsed(printable(suspect.path), suspect.line, message)


@dataclass(frozen=True)
class Sight:
    # By the name of each project that was checked.
    executors: Mapping[str | None, CheckExecutor]
    tree: str
    diff: Diff

    @property
    def _checkpoint(self) -> Checkpoint:
        return next(iter(self.executors.values())).checkpoint

    def observe(self, seen: Observations, suspects: Sequence[Suspect]) -> Observations:
        """Returns `seen` with what its checks cannot see, and the source that nothing can parse."""
        refused = self._ask_own_parsers(suspects)
        verdict = table.decide(table.check_verdicts(seen))[0]
        changed = [file.path for file in with_changed_code(self.diff.files)]
        # A failure may be down to stale generated code, so any verdict calls for this.
        stale = next(filter(None, (e.generation.stale for e in self.executors.values())), None)
        inputs = _generator_inputs(changed, is_proven=verdict == "proven") if stale else []
        unread = [g for g in inputs if not self._is_noticed(seen, _Trial(self._nonsense(g)))]
        not_generated = [printable(path) for group in unread for path in group]
        seen = replace(seen, stale_generation=stale, not_generated=not_generated)
        if table.is_final(verdict):
            return replace(seen, unparsed=[each for each in refused.values() if each.message])

        projects = Projects(self._checkpoint.entries(self.tree))
        parts = self._parts(seen, changed, projects, is_proven=verdict == "proven")
        trials = [
            *(
                _Trial(self._nonsense(_to_break(part, projects)), projects.has_tests(part.manifest))
                for part in parts
            ),
            *(_Trial(self._nonsense_at(suspect)) for suspect in refused),
        ]
        with ThreadPoolExecutor(AT_ONCE) as pool:
            tried = list(pool.map(lambda t: self._is_noticed(seen, t), trials[:_MAX_TRIALS]))
        noticed = iter(tried + [False] * len(trials))
        unseen_parts = [part for part in parts if not next(noticed)]
        hidden = {path for part in unseen_parts for path in part.paths}
        doubted = {path for part in parts for path in part.paths}
        if left_out := [path for path in self._not_compiled(seen, changed) if path not in doubted]:
            unseen_parts.append(Part(None, tuple(left_out)))
            hidden.update(left_out)
        return replace(
            seen,
            unseen=[Unseen(p.manifest, [*map(printable, p.paths)]) for p in unseen_parts],
            changes_the_project=verdict == "proven" or self._changes_the_project(changed, hidden),
            unparsed=[problem for problem in refused.values() if not next(noticed)],
        )

    def _parts(
        self, seen: Observations, changed: list[str], projects: Projects, *, is_proven: bool
    ) -> list[Part]:
        paths = {*filter(is_code, changed), *changes_dependencies(self.diff)}
        suites = {c.project: c.patch for c in seen.checks if isinstance(c, ObservedTests)}
        checked = [
            (executor.project, {t.file for t in suites.get(name, SuiteRun()).tests.values()})
            for name, executor in self.executors.items()
        ]
        parts = doubtful_parts(sorted(paths), projects, checked)
        # A test that tells before from after has seen the change, if that is all in one part.
        product = {path for path in changed if not is_test(path)}
        return [part for part in parts if not (is_proven and product <= set(part.paths))]

    def _not_compiled(self, seen: Observations, changed: Sequence[str]) -> list[str]:
        """Such as a file for another system, or behind a feature that is off."""
        suites = [c for c in seen.checks if isinstance(c, ObservedTests) and not c.configured]
        runners = (RUNNERS.get(suite.patch.runner or "") for suite in suites)
        suffixes = {runner.compiles for runner in runners if runner}
        # What only the tests are made of is in `edited`.
        known = {path for s in suites for path in (*s.patch.compiled, *s.edited.files)}
        present = self._checkpoint.entries(self.tree).keys() - known
        return [p for p in changed if suffix_of(p) in suffixes and is_source(p) and p in present]

    def _changes_the_project(self, changed: Sequence[str], unseen: Collection[str]) -> bool:
        # Where no language is detected, the policy's command is what makes its folder a project.
        for project in (executor.project for executor in self.executors.values()):
            if not project.languages and "test" in project.configured:
                unseen = [path for path in unseen if not is_inside(path, project.path)]
        parts = [*filter(is_source, changed), *changes_dependencies(self.diff)]
        return any(path not in unseen for path in parts)

    def _ask_own_parsers(self, suspects: Sequence[Suspect]) -> dict[Suspect, Unparsed]:
        """Leaves out the files that a parser of the project accepts."""
        commands = {s: c for s in suspects if (c := language_of(s.name).parse_command(s.name))}
        found = {suspect: unparsed(suspect) for suspect in suspects}
        projects = [executor.project for executor in self.executors.values()]
        askers = {s: (owners_of(s.path, projects) or projects)[0].name for s in commands}
        for name in set(askers.values()):
            with self.executors[name].open(self.tree) as workspace:
                for suspect in (s for s in commands if askers[s] == name):
                    result = workspace.run(commands[suspect], timeout=60, stdin=suspect.text)
                    if not result.exit_code:
                        del found[suspect]
                    elif result.exit_code != NO_PARSER and not result.cause:
                        found[suspect] = unparsed(suspect, last_words(result.output))
        return found

    def _nonsense(self, paths: Collection[str]) -> dict[str, File]:
        entries = self._checkpoint.entries(self.tree)
        runnable = {p for p in paths if p in entries and entries[p].mode == EXECUTABLE}
        return {p: File(_NONSENSE, EXECUTABLE if p in runnable else REGULAR) for p in paths}

    def _nonsense_at(self, suspect: Suspect) -> dict[str, File]:
        """A shell stops reading where a script exits, so the lines before the error are kept."""
        content = self._checkpoint.read(self.tree, suspect.path) or b""
        kept = b"".join(content.splitlines(keepends=True)[: (suspect.line or 1) - 1])
        [file] = self._nonsense([suspect.path]).values()
        return {suspect.path: replace(file, data=kept + file.data)}

    def _is_noticed(self, seen: Observations, trial: _Trial) -> bool:
        """Whether the tests, or a check that the policy names, give another result."""
        tree = self._checkpoint.overlay(self.tree, trial.broken)
        for check in seen.checks:
            executor = self.executors[check.project]
            if isinstance(check, ObservedTests):
                run = executor.run_tests(tree, RunOptions())
                broken = lost(check.patch, run, same_tests=True).keys() - check.flaky
            elif isinstance(check, ObservedCommand) and check.configured and not trial.needs_tests:
                run, broken = executor.run_command(tree, check.command), set()
            else:
                continue
            if not run.cut_short and (broken or (run.exit_code and not check.patch.exit_code)):
                return True
        return False


def _generator_inputs(changed: Sequence[str], *, is_proven: bool) -> list[list[str]]:
    """The changed files that a generator may read: those that tests can load, and the others."""
    other_jobs = (is_test, is_test_config, is_lint_config, is_manifest, is_infrastructure)
    paths = [
        path
        for path in changed
        if not (any(has(path) for has in other_jobs) or path.rpartition("/")[2].startswith("."))
    ]
    code = [path for path in paths if language_of(path).probe]
    groups = [[path for path in paths if path not in code], [] if is_proven else code]
    return [group for group in groups if group]


def _to_break(part: Part, projects: Projects) -> Sequence[str]:
    """A manifest is read by the install, so it is the project's source that a check must reach."""
    code = [path for path in part.paths if not is_manifest(path)]
    return code or projects.source_of(part.manifest)
