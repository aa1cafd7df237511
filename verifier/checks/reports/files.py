"""Finds the report of a runner that has no probe: in a file that it wrote, or in its output."""

import posixpath
import re
import shlex

from sandbox.errors import TooLarge
from sandbox.limits import MB
from sandbox.recipe import WORKSPACE
from sandbox.workspace import Workspace
from verifier.checks.reports.junit import read_junit, read_printed_junit
from verifier.checks.reports.tap import read_tap
from verifier.projects.project import Project
from verifier.verdict.suite_run import SuiteRun

MAX_REPORT_BYTES = 64 * MB
MAX_REPORT_FILES = 2000


def read_report_files(
    workspace: Workspace, project: Project, report: str | None, started: str, output: str
) -> SuiteRun:
    """`report` is the file that the policy names. Only files as new as `started` are read."""
    workdir = project.recipe.directory
    named = re.findall(r"[\w./-]+\.(?:xml|tap)\b", project.test_command or "")
    named = [report] if report else named
    listed = "" if report else "git ls-files -co -x node_modules '*.xml' '*.tap';"
    fresh = workspace.script(
        f"cd {shlex.quote(workdir)} 2>/dev/null || cd {WORKSPACE}\n"
        f"{{ {listed} printf '%s\\n' {shlex.join(named)}; }} 2>/dev/null |\n"
        "while IFS= read -r file; do\n"
        f'  [ ! -f "$file" ] || [ {started} -nt "$file" ] || printf "%s\\n" "$file"\n'
        "done"
    )
    lines = fresh.decode(errors="replace").splitlines()
    names = {posixpath.normpath(posixpath.join(workdir, n)) for n in lines}
    documents: list[bytes] = []
    for name in sorted(names):
        room = MAX_REPORT_BYTES - sum(map(len, documents))
        if len(documents) == MAX_REPORT_FILES:
            raise TooLarge("Too many reports.")
        documents.append(workspace.read(name, room) or b"")
    return (
        read_junit(documents)
        or read_tap(b"\n".join(documents).decode(errors="replace"))
        or read_tap(output)
        or read_printed_junit(output)
        or SuiteRun()
    )
