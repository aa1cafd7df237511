"""Commands and files in a running container."""

import posixpath
import shlex
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import IO, Literal

from sandbox.channel import Channel, SupervisorReply
from sandbox.errors import SandboxError, TooLarge
from sandbox.limits import MAX_OUTPUT_BYTES, MB
from sandbox.profile import HOME, STATE
from sandbox.recipe import BUILD_CACHE, RUNTIMES, TOOLS, WORKSPACE, Recipe

Cause = Literal["timeout", "memory", "processes", "disk", "output", "stopped"]

_TRANSFER_SECONDS = 600
_GRACE_SECONDS = 30
# Linux refuses a single argument over 128 KiB.
_MAX_INLINE_BYTES = 100_000

# Git and tar do not always give the system's reason.
_NO_ROOM = ("No space left on device", "unable to write", "Wrote only", "Out of diskspace")

_DEFAULT_ENV = {
    "HOME": HOME,
    "LANG": "C.UTF-8",
    "CI": "true",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "VIRTUAL_ENV": f"{TOOLS}/venv",
    "COREPACK_HOME": f"{TOOLS}/corepack",
    "UV_PYTHON_INSTALL_DIR": f"{TOOLS}/python",
}

# Without Node's headers at hand, node-gyp would download them.
_RUNTIME_ENV = f"""locate node; node=${{located%/bin/node}}
[ ! -f "$node/include/node/node.h" ] || export npm_config_nodedir="$node"
[ ! -f {RUNTIMES}/env ] || . {RUNTIMES}/env"""


@dataclass(frozen=True)
class Result:
    exit_code: int
    output: str
    seconds: float
    # The limit that ended the command, if one did.
    cause: Cause | None = None


@dataclass(frozen=True)
class Watch:
    """Follows a file that a command appends to, while the command runs."""

    path: str
    # Gets what was added, or nothing several times a second. Returns True to stop the command.
    on_data: Callable[[bytes], bool]


class Shell:
    """Runs one command at a time in a container. Not thread-safe."""

    def __init__(self, channel: Channel, recipe: Recipe) -> None:
        self._channel = channel
        self.recipe = recipe

    def run(
        self,
        command: str,
        *,
        timeout: float,
        max_output: int = 16_000,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        watch: Watch | None = None,
    ) -> Result:
        """Run `sh -c command` in the project's directory. Its children end when it does."""
        encoded = command.replace("\0", "").encode(errors="replace")
        if len(encoded) > _MAX_INLINE_BYTES:
            self.write(f"{STATE}/command", encoded)
            encoded = f". {STATE}/command".encode()
        source = f"{STATE}/stdin" if stdin else "/dev/null"
        if stdin:
            self.write(source, stdin)
        directory = shlex.quote(self.recipe.directory)
        variables = {**_DEFAULT_ENV, **self.recipe.run_env, **self.recipe.env, **(env or {})}
        # A PATH that is given adds to the image's, without which not even `ls` would be found.
        search = [f"{TOOLS}/venv/bin", f"{TOOLS}/bin", f"{self.recipe.directory}/node_modules/.bin"]
        search.append(f"{RUNTIMES}/bin")
        if given := variables.pop("PATH", ""):
            search.append(given)
        exports = " ".join(shlex.quote(f"{name}={value}") for name, value in variables.items())
        script = (
            f"untrusted; cd {directory} || exit\n"
            # Looked up first: the project's own programs may shadow any name.
            'locate timeout; set -- "$located"\n'
            f"{_RUNTIME_ENV}\n"
            f"export {exports}\n"
            f'export PATH={shlex.quote(":".join(search))}:"$PATH"\n'
            f'exec "$1" -s KILL {max(timeout, 0.01):.2f} '
            f"/bin/sh -c {shlex.quote(encoded.decode())} <{source}"
        )
        if watch:
            # The command's own errors go to stdout, which leaves stderr free for the file.
            path = shlex.quote(watch.path)
            script = f": >>{path}; tail -c +1 -f {path} >&2 2>/dev/null &\n{script}"
        started = time.monotonic()
        reply = self._channel.call(
            script,
            timeout=timeout + _GRACE_SECONDS,
            limit=max_output,
            on_stderr=watch.on_data if watch else None,
        )
        seconds = time.monotonic() - started
        # A command may pass the limit on its output, and end well before it can be stopped.
        failed = reply.status or reply.stdout.total > MAX_OUTPUT_BYTES
        cause = self._cause(reply, seconds >= timeout) if failed else None
        return Result(reply.status, reply.stdout.text, seconds, cause)

    def read(self, path: str, limit: int = 10 * MB) -> bytes | None:
        """Return a regular file's content, or None. Paths are relative to the repository root."""
        target = _quoted(path)
        reply = self._channel.call(
            f"[ -f {target} ] && head -c {limit + 1} {target}",
            timeout=_TRANSFER_SECONDS,
            limit=limit,
        )
        if reply.stdout.truncated:
            raise TooLarge(f"{path} is larger than {limit:,} bytes.")
        return None if reply.status else reply.stdout.data

    def write(self, path: str, data: bytes) -> None:
        """Create or replace a file, keeping its mode."""
        parent = _quoted(posixpath.dirname(path))
        self.script(f"mkdir -p {parent} && cat >{_quoted(path)}", stdin=data)

    def script(self, script: str, *, stdin: bytes | IO[bytes] = b"", limit: int = MB) -> bytes:
        """Run one of our own scripts, without the project's variables, and raise if it fails."""
        reply = self._channel.call(script, timeout=_TRANSFER_SECONDS, limit=limit, stdin=stdin)
        if reply.stdout.truncated:
            raise TooLarge(f"The container sent more than {limit // MB} MB.")
        if reply.status == 0:
            return reply.stdout.data
        if reply.out_of_memory:
            raise TooLarge(
                "The workspace is full: its files are held in memory, which has run out "
                "(PROOFPATCH_CONTAINER_MEMORY_MB)."
            )
        if any(words in reply.stderr.text for words in _NO_ROOM):
            raise TooLarge("The workspace is full (PROOFPATCH_WORKSPACE_MB).")
        raise SandboxError(reply.stderr.text.strip() or f"Exit status {reply.status}.")

    def _cause(self, reply: SupervisorReply, out_of_time: bool) -> Cause | None:
        if reply.stopped:
            return "stopped"
        if reply.out_of_memory:
            return "memory"
        if reply.out_of_processes:
            return "processes"
        if reply.stdout.total > MAX_OUTPUT_BYTES:
            return "output"
        if out_of_time:
            return "timeout"
        free = self._channel.call(
            f"stat -f -c %a {WORKSPACE} /tmp {HOME} {BUILD_CACHE}",
            timeout=_GRACE_SECONDS,
            limit=1000,
        )
        return "disk" if b"0" in free.stdout.data.split() else None


def _quoted(path: str) -> str:
    return shlex.quote(posixpath.join(WORKSPACE, path.replace("\0", "")))
