"""Runs a recipe's install steps in a set-up container."""

import base64
import os
import time
from collections.abc import Callable
from dataclasses import replace
from importlib.resources import files
from urllib.parse import unquote

from sandbox.build_cache import archive_build_cache
from sandbox.clone import tar_of
from sandbox.errors import SetupFailed
from sandbox.footprint import Footprint
from sandbox.home import SETUP_HOME, archive_home
from sandbox.limits import MAX_OUTPUT_BYTES
from sandbox.profile import STATE
from sandbox.recipe import BUILD_CACHE, TOOLS, WORKSPACE
from sandbox.registries import Registries
from sandbox.shell import Result, Shell

_CA_BUNDLE = f"{STATE}/ca.pem"

_MISSING_PROGRAMS = """
for program in cat chmod cp du git head ln mkdir mv rm stat tar tee timeout; do
  command -v $program >/dev/null || echo $program
done
case $(tar --version 2>&1) in *GNU*) ;; *) ! command -v tar >/dev/null || echo GNU tar ;; esac"""

# Download caches are big and can hold a registry's credentials, so they go where freeze.sh deletes
# them. Yarn 1 reads npm's settings. Its own variable would also move the packages of a later Yarn.
_CACHES = (
    "PIP_CACHE_DIR", "UV_CACHE_DIR", "POETRY_CACHE_DIR", "PDM_CACHE_DIR", "PIPENV_CACHE_DIR",
    "npm_config_cache", "npm_config_devdir", "npm_config_cache_folder", "npm_config_store_dir",
    "npm_config_cache_dir", "pnpm_config_store_dir", "pnpm_config_cache_dir",
)  # fmt: skip

# This is the lowest level of git's configuration, so a repository's or a test's own identity wins.
_GIT_IDENTITY = """
git config --system user.name >/dev/null || git config --system user.name Proofpatch
git config --system user.email >/dev/null || git config --system user.email proofpatch@localhost
:"""

# A shorter string could be found in any big file by chance.
_SHORTEST_SECRET = 12

_SETUP_ENV = {
    "HOME": SETUP_HOME,
    **{name: f"/tmp/cache/{name.lower()}" for name in _CACHES},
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
    shell.script(f"mkdir -p {TOOLS}/bin {SETUP_HOME} {BUILD_CACHE}")
    if scripts := {name: text.encode() for name, text in shell.recipe.scripts.items()}:
        shell.script(f"tar -x -m -C {TOOLS}/bin", stdin=tar_of(scripts))
    shell.script(_GIT_IDENTITY)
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
        f"grep -rlIF -f - {TOOLS} {WORKSPACE} {BUILD_CACHE} || [ $? = 1 ]", stdin=b"\n".join(logins)
    )
    for path in map(os.fsdecode, found.splitlines()):
        data = shell.read(path) or b""
        for login in logins:
            data = data.replace(login, b"://")
        shell.write(path, data)
    # A tool may also keep a login in a cache, in binary or in a form of its own.
    forms = {form for login in registries.logins for form in _forms_of(login)}
    shell.script(
        f"grep -rlZF -f - {SETUP_HOME} {BUILD_CACHE} | xargs -0 rm -f --",
        stdin=b"\n".join([*logins, *forms]),
    )


def _forms_of(login: str) -> list[bytes]:
    user, _, password = login.partition(":")
    secret, basic = password or user, base64.b64encode(unquote(login).encode())
    forms = (login.encode(), secret.encode(), unquote(secret).encode(), basic)
    return [form for form in forms if len(form) >= _SHORTEST_SECRET]


def freeze(shell: Shell) -> Footprint:
    """Prepare the set-up container to be saved as an image, and measure what it generated."""
    shell.script(files("sandbox").joinpath("freeze.sh").read_text())
    archive_home(shell)
    archive_build_cache(shell)
    listing = shell.script(
        f"tar -tv --numeric-owner -f {TOOLS}/carried.tar", limit=MAX_OUTPUT_BYTES
    )
    regular = (line.split() for line in listing.splitlines() if line.startswith(b"-"))
    # `largest` is for git, which does not read these.
    return replace(Footprint.of_files(int(fields[2]) for fields in regular), largest=0)


def _describe_failure(result: Result) -> str:
    return _LIMITS[result.cause] if result.cause else f"exited with status {result.exit_code}"


def _one_line(command: str) -> str:
    line = " ".join(command.split())
    return line if len(line) <= 120 else f"{line[:117]}..."
