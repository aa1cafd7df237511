"""Read a related repository that policy lists."""

import posixpath
from collections.abc import Callable, Sequence
from functools import cache

from agent.journal import JSON
from agent.secret_files import secret_files
from agent.tools.base import OutsideTool, Tool, ToolError
from agent.tools.files import MAX_FILE_BYTES, excerpt
from agent.tools.text import decode
from sandbox.checkpoint import SUBMODULE, Checkpoint
from sandbox.errors import GitError, TooLarge

# From owner/name to a checkpoint and a commit in it. It may refuse by raising ToolError.
OpenRepository = Callable[[str], tuple[Checkpoint, str]]

MAX_FLAT_LISTING = 200


class ReadRepository(Tool):
    """List a directory or read a file of another repository."""

    tool_name = "read_repository"
    repository: str
    path: str = ""
    start: int = 1
    end: int = 0


def repository_tool(
    names: Sequence[str], open_repository: OpenRepository, secret_patterns: Sequence[str] = ()
) -> OutsideTool:
    listed = {name.lower(): name for name in names}
    open_once = cache(open_repository)

    def run(arguments: JSON) -> str:
        call = ReadRepository.parse(arguments)
        name = listed.get(call.repository.lower())
        if name is None:
            raise ToolError(f"{call.repository} is not listed. Policy lists: {', '.join(names)}.")
        try:
            return _read(call, *open_once(name), secret_patterns)
        except (GitError, TooLarge) as error:
            raise ToolError(f"Could not read {name}: {error}") from None

    return OutsideTool.like(ReadRepository, f"One of: {', '.join(names)}", run)


def _read(
    call: ReadRepository, checkpoint: Checkpoint, commit: str, patterns: Sequence[str]
) -> str:
    path = posixpath.normpath(f"/{call.path}").lstrip("/")
    entries = checkpoint.entries(commit)
    if entry := entries.get(path):
        if secret_files([path], patterns):
            raise ToolError(f"{path} is a secret file, and is withheld.")
        if entry.mode == SUBMODULE or entry.size > MAX_FILE_BYTES:
            raise ToolError(f"{path} is a submodule, or is over {MAX_FILE_BYTES:,} bytes.")
        return excerpt(decode(path, checkpoint.blob(entry.sha))[0], call.start, call.end)
    prefix = f"{path}/" if path else ""
    below = [name.removeprefix(prefix) for name in entries if name.startswith(prefix)]
    if not below:
        raise ToolError(f"There is no {path} in {call.repository}.")
    if len(below) > MAX_FLAT_LISTING:
        below = list(dict.fromkeys("".join(name.partition("/")[:2]) for name in below))
    return "\n".join(below)
