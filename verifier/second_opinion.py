"""Seals a tester's tests on the base, and runs them and its script on a patch. No model is used."""

import hashlib
import json
import shlex
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from sandbox.checkpoint import Checkpoint, File
from sandbox.errors import GitError, SetupFailed
from sandbox.recipe import WORKSPACE
from sandbox.redaction import without_logins
from verifier.checks.executor import CheckExecutor
from verifier.checks.four_trees.trees import mix
from verifier.checks.probes import RunOptions
from verifier.checks.reruns import AT_ONCE, run_all, time_limit
from verifier.evidence.document import Evidence, PatchWarning
from verifier.evidence.opinion import (
    BeforeAndAfter,
    Independent,
    IndependentTest,
    Script,
    Sealed,
    SealedFile,
    SealedTest,
)
from verifier.patch.paths import printable
from verifier.projects.project import Project
from verifier.projects.scope import owners_of
from verifier.screening.added_tests import NotAnAddition, added_tests, addition
from verifier.verdict import before_after, opinion
from verifier.verdict.log_text import last_words
from verifier.verdict.suite_run import SuiteRun
from verifier.verify import Verifier

_SCRIPT_SECONDS = 60


@dataclass(frozen=True)
class SecondOpinion:
    verifier: Verifier
    checkpoint: Checkpoint
    base_commit: str

    def seal(
        self, tree: str, paths: Sequence[str], script_path: str = "", command: str = ""
    ) -> Sealed:
        """Take these files from a tester's tree, and run them on the base. Raises SetupFailed."""
        owners = {project.name: project for path in paths for project in self._owners(path)}
        baselines = [self.verifier.baseline(project).run for project in owners.values()]
        known = {test.file for run in baselines for test in run.tests.values()}
        files, problems = added_tests(self.checkpoint, self.base_commit, tree, paths, known)
        tests, log = self._on_the_base(files)
        problems += opinion.problems(tests, files, log)
        script = None
        try:
            script = self._script(tree, script_path, command) if script_path else None
        except NotAnAddition as why:
            problems.append(f"The script `{printable(script_path)}` is left out: it {why}.")
        contents = [each.model_dump() for each in (*files, script) if each]
        return Sealed(
            files=files,
            script=script,
            sha256=hashlib.sha256(json.dumps(contents).encode()).hexdigest(),
            base_commit=self.base_commit,
            tests=tests,
            problems=problems,
        )

    def try_on(self, tree: str, sealed: Sealed, *, new_setup: bool = False) -> Independent:
        """Runs the sealed tests and script on a tree, which can be done while it is judged."""
        try:
            return self._try_on(tree, sealed, new_setup)
        except (SetupFailed, GitError) as error:
            reason = f"The sealed tests could not be run. {without_logins(str(error))}"
            return Independent(status="inconclusive", reason=reason, sealed=sealed)

    def add_to(
        self, evidence: Evidence, sealed: Sealed, tried: Callable[[], Independent] | None = None
    ) -> Evidence:
        """The evidence, with the opinion of its tree. `tried` waits for a `try_on` under way."""
        started = time.monotonic()
        if evidence.guards:
            reason = "Nothing was run, because a guard tripped."
            independent = Independent(status="inconclusive", reason=reason, sealed=sealed)
        elif tried:
            independent = tried()
        else:
            independent = self.try_on(evidence.tree, sealed, new_setup=evidence.new_setup)
        if evidence.verdict == "unverified" and independent.tests:
            tests = opinion.out_of_sight(independent.tests)
            status, reason = opinion.conclude(tests, independent.sealed)
            update = {"status": status, "reason": reason, "tests": tests}
            independent = independent.model_copy(update=update)
        warnings = list(evidence.warnings)
        if (table := independent.before_and_after) and table.only_reported:
            message = (
                f"Of {table.compared} inputs around the bug, only what the issue reports changes "
                "its result, so the fix may be a special case."
            )
            warnings.append(PatchWarning(kind="special_case", message=message))
        seconds = round(time.monotonic() - started, 2)
        changes = {
            "independent": independent,
            "warnings": warnings,
            "seconds": round(evidence.seconds + seconds, 2),
            "phases": evidence.phases | {"second_opinion": seconds},
        }
        return evidence.model_copy(update=changes)

    def _try_on(self, tree: str, sealed: Sealed, new_setup: bool) -> Independent:
        if sealed.base_commit != self.base_commit:
            names = {test.id for test in sealed.tests}
            found, _ = self._on_the_base(sealed.files, names)
            again = [test for test in found if test.id in names or test.file in names]
            sealed = sealed.model_copy(update={"tests": again, "base_commit": self.base_commit})
        tests = list(self._on_the_patch(tree, sealed, new_setup))
        status, reason = opinion.conclude(tests, sealed)
        table = self._compare(tree, sealed.script, new_setup) if sealed.script else None
        return Independent(
            status=status, reason=reason, tests=tests, before_and_after=table, sealed=sealed
        )

    def _on_the_base(
        self, files: Sequence[SealedFile], ids: Collection[str] = ()
    ) -> tuple[list[SealedTest], str]:
        """Also returns the log of a run that failed, if one did."""
        tests, log = [], ""
        for project, own in self._by_project(files):
            self.verifier.baseline(project)  # which may show that the tests need another set-up
            executor = self.verifier.executor(project=project)
            first, second = self._run(executor, self.base_commit, own, ids, times=2)
            tests += opinion.steady_tests(first, second, own)
            log = first.log if first.exit_code else log
        return tests, log

    def _on_the_patch(
        self, tree: str, sealed: Sealed, new_setup: bool
    ) -> Iterator[IndependentTest]:
        groups = self._by_project(sealed.files)
        for project, own in groups:
            elsewhere = {f.path for _, files in groups if files is not own for f in files}
            if not (tests := [test for test in sealed.tests if test.file not in elsewhere]):
                continue
            known = self.verifier.baseline(project).run.tests.values()
            executor = self.verifier.executor(tree if new_setup else None, project)
            ids = {test.id for test in tests}
            # Under the base's fixtures and settings, so that the patch cannot switch a test off.
            base, command = self.checkpoint.tree_of(self.base_commit), project.commands["test"]
            trees = mix(self.checkpoint, base, tree, command, project.path, known)
            runs = self._run(executor, trees.old_tests or trees.patch, own, ids)
            if any(test.after == "failed" for test in opinion.on_the_patch(tests, own, runs)):
                runs += self._run(executor, trees.old_tests or trees.patch, own, ids)
            yield from opinion.on_the_patch(tests, own, runs)

    def _run(
        self,
        executor: CheckExecutor,
        tree: str,
        files: Sequence[SealedFile],
        ids: Collection[str],
        times: int = 1,
    ) -> list[SuiteRun]:
        base = self.verifier.baseline(executor.project).run
        paths = [file.path for file in files]
        options = RunOptions(files=paths, timeout=time_limit(base))
        runs = run_all(executor, [(self._with(tree, *files), options)] * times)
        return [opinion.testers_part(run, base, paths, ids) for run in runs]

    def _script(self, tree: str, path: str, command: str) -> Script:
        if path in self.checkpoint.entries(self.base_commit):
            raise NotAnAddition("is not a new file")
        if not command:
            raise NotAnAddition("came with no command that runs it")
        file = addition(self.checkpoint, self.base_commit, tree, path)
        script = Script(path=file.path, content=file.content, command=command)
        executor = self.verifier.executor(project=self._project_of(script))
        if not before_after.read_lines(output := self._output(executor, self.base_commit, script)):
            raise NotAnAddition(f"prints no line with a tab on the base ({last_words(output)})")
        return script

    def _compare(self, tree: str, script: Script, new_setup: bool) -> BeforeAndAfter:
        project = self._project_of(script)
        executors = [
            self.verifier.executor(t, project) for t in (None, tree if new_setup else None)
        ]
        sides = executors, (self.base_commit, tree), (script, script)
        # One round ends before the next begins, so a result that follows the clock cannot repeat
        # on each side and yet differ between them.
        with ThreadPoolExecutor(AT_ONCE) as pool:
            rounds = [list(pool.map(self._output, *sides)) for _ in range(2)]
        return before_after.compare(*zip(*rounds, strict=True))

    def _output(self, executor: CheckExecutor, tree: str, script: Script) -> str:
        # It starts where the tester's shell did.
        folder = executor.project.path if len(self.verifier.projects()) == 1 else "."
        command = f"cd {shlex.quote(f'{WORKSPACE}/{folder}')} && {script.command}"
        return executor.run_command(self._with(tree, script), command, _SCRIPT_SECONDS).log

    def _with(self, tree: str, *files: SealedFile) -> str:
        return self.checkpoint.overlay(tree, {f.path: File(f.content.encode()) for f in files})

    def _by_project(self, files: Sequence[SealedFile]) -> list[tuple[Project, list[SealedFile]]]:
        groups = [
            (project, [file for file in files if project in self._owners(file.path)[:1]])
            for project in self.verifier.projects()
        ]
        return [(project, own) for project, own in groups if own and project.test_command]

    def _project_of(self, script: Script) -> Project:
        return (self._owners(script.path) or self.verifier.projects())[0]

    def _owners(self, path: str) -> list[Project]:
        projects = self.verifier.projects()
        return projects if len(projects) == 1 else owners_of(path, projects)
