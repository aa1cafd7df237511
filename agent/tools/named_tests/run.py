"""Runs the project's test command, unchanged, with probes that leave out the other tests."""

import os
import shlex
import time
from collections.abc import Callable, Collection, Sequence

from agent.tools.base import ROOT, SCRATCH, Context, Observation, ToolError, capped
from agent.tools.named_tests.names import Name, Tree, selects_by_pattern
from agent.tools.named_tests.outcome import USE_THE_SHELL, outcome
from sandbox.clone import tar_of
from sandbox.errors import Cancelled, ContainerLost, EngineUnavailable, SandboxError
from sandbox.limits import MB
from sandbox.workspace import Workspace
from verifier.languages.events import parse_events
from verifier.languages.file_kinds import is_code, is_test
from verifier.languages.probing import exports, probe_files
from verifier.languages.registry import language_of

# Always the same, so that the same call gives the same output.
_PROBES = f"{SCRATCH}/.proofpatch-probes"
_MAX_BYTES = 50 * MB
# Not git's list, which lacks compiled tests and depends on a clone that the model can break.
_LIST_FILES = f"""cd {ROOT} && find . \\( -name .git -o -name node_modules -o -name __pycache__ \
-o -name site-packages \\) -prune -o ! -type d -print0 || :"""

# Takes a script and its time limit.
RunScript = Callable[[str, float], Observation]


def run_named(context: Context, given: Sequence[str], run_script: RunScript) -> Observation:
    workspace = context.workspace()
    results: list[Observation] = []
    try:
        tree = _read_tree(workspace, context.checkout.workdir)
        names = [name for each in dict.fromkeys(given) for name in tree.resolve(each)]
        _check(names)
        deadline = time.monotonic() + context.timeout
        command = context.checkout.test_command or "false"
        script = f"{exports(command, _PROBES, context.checkout.test_runners)}\n{command}"
        for batch in _batches(names):
            _send_probes(workspace, batch, tree.paths)
            ran = run_script(script, max(deadline - time.monotonic(), 1))
            events = workspace.read(f"{_PROBES}/events", _MAX_BYTES) or b""
            results.append(outcome(batch, list(parse_events(events)), ran))
    except (EngineUnavailable, Cancelled, ContainerLost):
        raise
    except SandboxError as error:
        # The command may have run by now, and changed files.
        results.append(Observation(f"[Not narrowed: {error} {USE_THE_SHELL}]", "error"))
    # A failure comes last, where it is not missed.
    results.sort(key=lambda result: result.status != "ok")
    output = "\n\n".join(result.output for result in results)
    return Observation(capped(output), results[-1].status, replay=True)


def _read_tree(workspace: Workspace, workdir: str) -> Tree:
    def listed(script: str, stdin: bytes = b"") -> list[str]:
        output = workspace.script(script, stdin=stdin, limit=_MAX_BYTES)
        return [path.removeprefix("./") for path in os.fsdecode(output).split("\0")[:-1]]

    def holding(text: str) -> list[str]:
        tests = "".join(f"./{path}\0" for path in paths if is_code(path) and is_test(path))
        wanted = shlex.quote(text.replace("\0", "")[:1000])
        return listed(f"cd {ROOT} && xargs -0 -r grep -lsFZ -e {wanted} || :", os.fsencode(tests))

    paths = frozenset(listed(_LIST_FILES))
    return Tree(paths, workdir, holding)


def _check(names: Sequence[Name]) -> None:
    """Refuses what is known to be in vain, before a whole suite has run for it."""
    for name in names:
        if name.given.startswith("-") and name.files is None:
            raise ToolError(f"[Not run: `{name.given}` is an option, not a test. {USE_THE_SHELL}]")
        if name.files is not None and not name.files:
            raise ToolError(f"[Not run: there is no file or folder for `{name.given}`.]")
        code = list(filter(is_code, name.files or ()))
        if code and not any(language_of(path).probe for path in code):
            raise ToolError(
                f"[Not run: the test command cannot be narrowed to `{name.given}`. {USE_THE_SHELL}]"
            )


def _batches(names: Sequence[Name]) -> list[Sequence[Name]]:
    """One pattern of titles would hold for the files that are wanted whole, so those run apart."""
    whole = [name for name in names if not name.title]
    titled = [name for name in names if name.title]
    apart = titled and any(selects_by_pattern(file) for name in whole for file in name.files or ())
    return [whole, titled] if apart else [names]


def _send_probes(workspace: Workspace, names: Sequence[Name], paths: Collection[str]) -> None:
    anywhere = any(name.files is None for name in names)
    files = {file for name in names for file in name.files or ()}
    named = [
        {
            "files": None if name.files is None else sorted(name.files),
            "title": name.title,
            "words": name.words,
            "pattern": name.pattern,
        }
        for name in names
    ]
    options = {"files": None if anywhere else sorted(files), "named": named}
    archive = tar_of(probe_files(options, sorted(paths)))
    workspace.script(
        f"rm -rf {_PROBES} && mkdir {_PROBES} && tar -x -m -C {_PROBES}", stdin=archive
    )
