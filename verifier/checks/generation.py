"""Repeats, offline and on each tree, the set-up steps that generate files from the source.

Without that, every tree would be tested with what set-up generated from some earlier commit.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from sandbox.limits import MB
from sandbox.recipe import WORKSPACE
from sandbox.snapshot import is_cache
from sandbox.workspace import Workspace
from verifier.languages.file_kinds import is_code
from verifier.verdict.log_text import LOG_CHARACTERS, last_words, tail

_SECONDS = 600
_MARK = "/tmp/proofpatch-generating"
# These may write among the installed packages, where we cannot tell their output from the rest.
_KNOWN_GENERATOR = re.compile(r"(?i)generate|codegen|protoc|prisma|patch-package")
_BOOKKEEPING = re.compile(r"(^|/)(_*version_*\.\w+$|\.husky/|\.?venv/)")
_REMOVE_UNTRACKED = f"""cd {WORKSPACE} && xargs -0 rm -f -- 2>/dev/null
git ls-files -z --deleted | git checkout-index -z --stdin"""
# A step may write over a committed file. The patch's own version is the one to be judged.
_RESTORE_THE_PATCH = f"""cd {WORKSPACE}
git diff --cached -z --name-only --no-renames --diff-filter=d HEAD |
  git checkout-index -f -z --stdin"""


@dataclass(frozen=True)
class Generation:
    """What the steps were seen to do on the base."""

    # The steps that work offline, and the untracked files that they write.
    steps: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    # Why a step that seems to generate code cannot be repeated. Its output stays as set-up left it.
    stale: str | None = None

    def repeat(self, workspace: Workspace) -> str | None:
        """Returns the output of a step that fails."""
        if self.outputs:
            # Otherwise the output of a source that the tree has removed would live on.
            listing = os.fsencode("".join(f"{path}\0" for path in self.outputs))
            workspace.script(_REMOVE_UNTRACKED, stdin=listing)
        results = (workspace.run(step, timeout=_SECONDS) for step in self.steps)
        failed = next((result for result in results if result.exit_code), None)
        if self.steps:
            workspace.script(_RESTORE_THE_PATCH)
        if failed is None:
            return None
        return tail(failed.output, LOG_CHARACTERS) or f"exit status {failed.exit_code}"


def try_steps(workspace: Workspace, candidates: Sequence[tuple[str, str]]) -> Generation:
    """Runs each step on the base. `candidates` are the steps, each with the text that it runs."""
    made_by_set_up = _files(workspace, "git ls-files -z --others -x node_modules")
    workspace.script(f"sleep 0.02; : >{_MARK}; sleep 0.02")
    results = {step: workspace.run(step, timeout=_SECONDS) for step, _ in candidates}
    written = _files(workspace, f"find . -name .git -prune -o -type f -newer {_MARK} -print0")
    left = any(is_code(path) and not _BOOKKEEPING.search(path) for path in made_by_set_up - written)
    stale = (
        f"`{step}` fails offline: {last_words(results[step].output)}".rstrip(": ")
        for step, text in candidates
        if results[step].exit_code and (left or _KNOWN_GENERATOR.search(text))
    )
    steps = tuple(step for step, result in results.items() if not result.exit_code)
    outputs = written - _files(workspace, "git ls-files -z")
    # A step may only edit a file, or write it only once. Such a file must never be removed.
    if outputs and not Generation(steps, tuple(outputs)).repeat(workspace):
        outputs &= _files(workspace, "git ls-files -z --others")
    else:
        outputs = set()
    return Generation(steps, tuple(sorted(outputs)), next(stale, None))


def _files(workspace: Workspace, command: str) -> set[str]:
    listing = os.fsdecode(workspace.script(f"cd {WORKSPACE} && {command}", limit=50 * MB))
    return {path.removeprefix("./") for path in listing.split("\0")[:-1] if not is_cache(path)}
