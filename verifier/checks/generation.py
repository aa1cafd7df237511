"""Repeats, offline and on each tree, the set-up steps that generate files from the source.

Without that, every tree would be tested with what set-up generated from some earlier commit.
"""

import os
import re
from collections.abc import Iterable, Sequence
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
_VERSION_FILE = re.compile(r"(.*/)?_*version_*\.\w+")


@dataclass(frozen=True)
class Generation:
    """What the steps were seen to do on the base."""

    # The steps that work offline and write something, and the untracked files that they write.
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
        for step in self.steps:
            if (result := workspace.run(step, timeout=_SECONDS)).exit_code:
                return tail(result.output, LOG_CHARACTERS) or f"exit status {result.exit_code}"
        return None


_REMOVE_UNTRACKED = f"""cd {WORKSPACE} && xargs -0 rm -f -- 2>/dev/null
git ls-files -z --deleted | git checkout-index -z --stdin"""


def try_steps(workspace: Workspace, candidates: Sequence[tuple[str, str]]) -> Generation:
    """Runs each step on the base. `candidates` are the steps, each with the text that it runs."""
    untracked = _files(workspace, "git ls-files -z --others -x node_modules")
    has_generated_code = any(is_code(p) and not _VERSION_FILE.fullmatch(p) for p in untracked)
    tracked = set(_files(workspace, "git ls-files -z"))
    steps, outputs, stale = [], set(), None
    for step, text in candidates:
        workspace.script(f"sleep 0.02; : >{_MARK}; sleep 0.02")
        result = workspace.run(step, timeout=_SECONDS)
        if result.exit_code:
            if not stale and (has_generated_code or _KNOWN_GENERATOR.search(text)):
                stale = f"`{step}` fails offline: {last_words(result.output)}".rstrip(": ")
            continue
        listing = f"find . -name .git -prune -o -type f -newer {_MARK} -print0"
        if written := {path.removeprefix("./") for path in _files(workspace, listing)}:
            steps.append(step)
            outputs |= written - tracked
    return Generation(tuple(steps), tuple(sorted(outputs)), stale)


def _files(workspace: Workspace, command: str) -> Iterable[str]:
    listing = workspace.script(f"cd {WORKSPACE} && {command}", limit=50 * MB)
    return [path for path in os.fsdecode(listing).split("\0")[:-1] if not is_cache(path)]
