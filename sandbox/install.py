"""Runs a recipe's install steps in a set-up container."""

import os
import time
from collections.abc import Callable
from importlib.resources import files

from sandbox.errors import SetupFailed
from sandbox.profile import STATE
from sandbox.recipe import TOOLS, WORKSPACE
from sandbox.registries import Registries
from sandbox.shell import Result, Shell

_CA_BUNDLE = f"{STATE}/ca.pem"

_MISSING_PROGRAMS = """
for program in cat chmod cp git head ln mkdir mv rm stat tar tee timeout; do
  command -v $program >/dev/null || echo $program
done
case $(tar --version 2>&1) in *GNU*) ;; *) ! command -v tar >/dev/null || echo GNU tar ;; esac"""

# Download caches can hold a registry's credentials, so they go where freeze.sh deletes them.
_SETUP_ENV = {
    "HOME": f"{TOOLS}/home",
    "XDG_CACHE_HOME": "/tmp/cache",
    "npm_config_cache": "/tmp/npm",
    "UV_LINK_MODE": "copy",
    "PIP_ROOT_USER_ACTION": "ignore",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "COREPACK_ENABLE_DOWNLOAD_PROMPT": "0",
    "DEBIAN_FRONTEND": "noninteractive",
}

_LIMITS = {
    "timeout": "ran out of time",
    "memory": "ran out of memory",
    "processes": "started too many processes",
    "disk": "filled the disk",
    "output": "printed without end",
}


def check_image(shell: Shell, name: str) -> None:
    if missing := shell.script(_MISSING_PROGRAMS).decode().splitlines():
        raise SetupFailed(
            f"The image {name} lacks {', '.join(missing)}. "
            "An image needs a shell, coreutils, GNU tar and git."
        )


def install(
    shell: Shell, registries: Registries, seconds: float, progress: Callable[[str], None]
) -> None:
    deadline = time.monotonic() + seconds
    shell.script(f"mkdir -p {TOOLS}/bin {TOOLS}/home")
    shell.write(_CA_BUNDLE, registries.ca_bundle)
    env = {**_SETUP_ENV, **registries.settings(_CA_BUNDLE)}
    for command in shell.recipe.setup:
        progress(f"  {_one_line(command)}")
        result = shell.run(command, timeout=deadline - time.monotonic(), env=env)
        if result.exit_code:
            raise SetupFailed(
                f"The set-up step `{_one_line(command)}` {_describe_failure(result)}.",
                registries.redact(result.output),
            )


def forget_logins(shell: Shell, registries: Registries) -> None:
    """Remove registry logins from installed files. pnpm and node-gyp record the whole address."""
    logins = [f"://{login}@".encode() for login in registries.logins]
    if not logins:
        return
    found = shell.script(
        f"grep -rlIF -f - {TOOLS} {WORKSPACE} || [ $? = 1 ]", stdin=b"\n".join(logins)
    )
    for path in map(os.fsdecode, found.splitlines()):
        data = shell.read(path) or b""
        for login in logins:
            data = data.replace(login, b"://")
        shell.write(path, data)


def freeze(shell: Shell) -> None:
    """Prepare the set-up container to be saved as an image."""
    shell.script(files("sandbox").joinpath("freeze.sh").read_text())


def _describe_failure(result: Result) -> str:
    return _LIMITS[result.cause] if result.cause else f"exited with status {result.exit_code}"


def _one_line(command: str) -> str:
    line = " ".join(command.split())
    return line if len(line) <= 120 else f"{line[:117]}..."
