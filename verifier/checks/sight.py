"""Finds out whether the checks can see a changed file: it is broken on purpose, and they run again.

That needs no knowledge of what a command does, so it suits `make test` as well as a bare runner.
"""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from sandbox.checkpoint import EXECUTABLE, REGULAR, File
from verifier.checks.executor import CheckExecutor
from verifier.checks.probes import RunOptions
from verifier.checks.reruns import AT_ONCE
from verifier.languages.changes import changed_code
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
from verifier.languages.registry import language_of
from verifier.patch.diff import Diff
from verifier.patch.paths import printable
from verifier.projects.ownership import Part, Projects, doubtful_parts
from verifier.screening.dependencies import changes_dependencies
from verifier.screening.syntax import Suspect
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

_NONSENSE = b")]} this is no language {[(\n"
# Each trial may take a run of the suite. What is left untried counts as not seen.
_MAX_TRIALS = 8


def unparsed(suspect: Suspect, message: str | None = None) -> Unparsed:
    """`message` is what the project's own parser says."""
    message = message or ("its brackets do not pair up" if suspect.unpaired else None)
    return Unparsed(printable(suspect.path), suspect.line, message)


@dataclass(frozen=True)
class Sight:
    executor: CheckExecutor
    tree: str
    diff: Diff

    def observe(self, seen: Observations, suspects: Sequence[Suspect]) -> Observations:
        """Returns `seen` with what its checks cannot see, and the source that nothing can parse."""
        refused = self._ask_own_parsers(suspects)
        verdict = table.decide(table.check_verdicts(seen))[0]
        # A failure may be down to stale generated code, so that is looked into all the same.
        inputs = self._generator_inputs() if self.executor.generation.stale else ()
        if table.is_final(verdict):
            unseen = inputs and not self._is_noticed(seen, self._nonsense(inputs))
            seen = replace(seen, unparsed=[u for u in refused.values() if u.message])
            return self._with_stale(seen, inputs if unseen else ())

        changed = [change.path for change in changed_code(self.diff.files)]
        projects = Projects(self.executor.checkpoint.entries(self.tree))
        parts = self._parts(seen, changed, projects, is_proven=verdict == "proven")
        trials = [
            *([self._nonsense(inputs)] if inputs else []),
            *(self._nonsense(_to_break(part, projects)) for part in parts),
            *(self._nonsense_at(suspect) for suspect in refused),
        ]
        with ThreadPoolExecutor(AT_ONCE) as pool:
            tried = list(pool.map(lambda t: self._is_noticed(seen, t), trials[:_MAX_TRIALS]))
        noticed = iter(tried + [False] * len(trials))
        seen = self._with_stale(seen, inputs if inputs and not next(noticed) else ())
        unseen_parts = [part for part in parts if not next(noticed)]
        hidden = {path for part in unseen_parts for path in part.paths}
        return replace(
            seen,
            unseen=[Unseen(p.manifest, [*map(printable, p.paths)]) for p in unseen_parts],
            sees_some_source=verdict == "proven" or any(map(is_source, set(changed) - hidden)),
            unparsed=[problem for problem in refused.values() if not next(noticed)],
        )

    def _parts(
        self, seen: Observations, changed: list[str], projects: Projects, *, is_proven: bool
    ) -> list[Part]:
        paths = {*filter(is_code, changed), *changes_dependencies(self.diff)}
        runs = (check.patch for check in seen.checks if isinstance(check, ObservedTests))
        test_files = {test.file for run in runs for test in run.tests.values()}
        parts = doubtful_parts(sorted(paths), projects, self.executor.project, test_files)
        # A test that tells before from after has seen the change, if that is all in one part.
        product = {path for path in changed if not is_test(path)}
        return [part for part in parts if not (is_proven and product <= set(part.paths))]

    def _generator_inputs(self) -> Sequence[str]:
        """The changed files that a generator may read, and that no test process loads as code."""
        other_jobs = (is_test, is_test_config, is_lint_config, is_manifest, is_infrastructure)
        return [
            path
            for path in (change.path for change in changed_code(self.diff.files))
            if not any(has_job(path) for has_job in other_jobs)
            and not language_of(path).probe
            and not path.rpartition("/")[2].startswith(".")
        ]

    def _with_stale(self, seen: Observations, inputs: Sequence[str]) -> Observations:
        stale = self.executor.generation.stale
        return replace(seen, stale_generation=stale, not_generated=[*map(printable, inputs)])

    def _ask_own_parsers(self, suspects: Sequence[Suspect]) -> dict[Suspect, Unparsed]:
        """Leaves out the files that a parser of the project accepts."""
        commands = {s: c for s in suspects if (c := language_of(s.name).parse_command(s.name))}
        found = {suspect: unparsed(suspect) for suspect in suspects}
        if not commands:
            return found
        with self.executor.open(self.tree) as workspace:
            for suspect, command in commands.items():
                content = self.executor.checkpoint.read(self.tree, suspect.path) or b""
                result = workspace.run(command, timeout=60, stdin=content)
                if not result.exit_code:
                    del found[suspect]
                elif result.exit_code != NO_PARSER and not result.cause:
                    found[suspect] = unparsed(suspect, last_words(result.output))
        return found

    def _nonsense(self, paths: Collection[str]) -> dict[str, File]:
        entries = self.executor.checkpoint.entries(self.tree)
        runnable = {p for p in paths if p in entries and entries[p].mode == EXECUTABLE}
        return {p: File(_NONSENSE, EXECUTABLE if p in runnable else REGULAR) for p in paths}

    def _nonsense_at(self, suspect: Suspect) -> dict[str, File]:
        """A shell stops reading where a script exits, so the lines before the error are kept."""
        content = self.executor.checkpoint.read(self.tree, suspect.path) or b""
        kept = b"".join(content.splitlines(keepends=True)[: (suspect.line or 1) - 1])
        [file] = self._nonsense([suspect.path]).values()
        return {suspect.path: replace(file, data=kept + file.data)}

    def _is_noticed(self, seen: Observations, broken: Mapping[str, File]) -> bool:
        """Whether the tests, or a check that the policy names, give another result."""
        tree = self.executor.checkpoint.overlay(self.tree, broken)
        for check in seen.checks:
            if isinstance(check, ObservedTests):
                run = self.executor.run_tests(tree, RunOptions())
                if lost(check.patch, run, same_tests=True).keys() - check.flaky:
                    return True
            elif isinstance(check, ObservedCommand) and check.configured:
                run = self.executor.run_command(tree, check.command)
            else:
                continue
            if run.exit_code and not (check.patch.exit_code or run.cut_short):
                return True
        return False


def _to_break(part: Part, projects: Projects) -> Sequence[str]:
    """A manifest is read by the install, so it is the project's source that a check must reach."""
    code = [path for path in part.paths if not is_manifest(path)]
    return code or projects.source_of(part.manifest or "") or part.paths
