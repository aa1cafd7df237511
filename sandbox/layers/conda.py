"""Installs a runtime or a server from conda-forge into a folder of its own."""

import shlex
from importlib.resources import files

from sandbox.errors import SetupFailed
from sandbox.layers.programs import (
    PROGRAMS,
    prefix_of,
    read_versions,
    satisfies,
    specs_for,
    version_script,
)
from sandbox.layers.steps import Steps
from sandbox.recipe import RUNTIMES, Runtime

RATTLER = "py-rattler==0.30.0"
_NOT_THERE = 3  # as in fetch.py, which cannot be imported here

# The image's own Python is remembered, since the one that we install may be too old for fetch.py.
_GET_INSTALLER = f"""set -e
[ ! -e /tmp/installer/python ] || exit 0
python=$(command -v python3)
if command -v uv >/dev/null; then
  index=${{UV_DEFAULT_INDEX:-${{UV_INDEX_URL:-${{PIP_INDEX_URL:-}}}}}}
  [ -z "$index" ] || export UV_DEFAULT_INDEX="$index"
  uv pip install --python "$python" --only-binary :all: --target /tmp/installer {RATTLER}
else
  "$python" -m pip install --only-binary :all: --target /tmp/installer {RATTLER}
fi
printf '#!/bin/sh\\nexec %s "$@"\\n' "$python" >/tmp/installer/python"""


def install_program(steps: Steps, wanted: Runtime) -> str:
    """Provide the first version that can be had, and return it in full."""
    name, log = wanted.name, ""
    if name not in PROGRAMS:
        raise SetupFailed(f"Proofpatch cannot install {name}. It knows {', '.join(PROGRAMS)}.")
    # A server is always ours, since it is started from its own folder.
    own = _version(steps, name) if PROGRAMS[name].commands else None
    for version in wanted.versions or ("",):
        if own and satisfies(own, version):
            return own
        if not (specs := specs_for(name, version)):
            continue
        title = f"{name} {version}".strip()
        steps.progress(f"Installing {title} from conda-forge.")
        _get_installer(steps, title)
        arguments = shlex.join([prefix_of(name), *specs, *["--alone"] * PROGRAMS[name].alone])
        result = steps.run(f"sh /tmp/installer/python /tmp/installer/fetch.py {arguments}")
        if result.exit_code == 0:
            return _expose(steps, name, title)
        # Only a missing version leads to the next. An outage must not cache a second choice.
        failure = steps.failure(f"{title} could not be installed from conda-forge.", result)
        if result.exit_code != _NOT_THERE:
            raise failure
        log = failure.log
    asked = f"{name} {' or '.join(filter(None, wanted.versions))}".strip()
    raise SetupFailed(
        f"conda-forge has no {asked} for this machine. "
        "Ask for another version, or name an image that has it.",
        log,
    )


def _version(steps: Steps, name: str) -> str | None:
    return read_versions(steps.run(version_script([name])).output).get(name)


def _get_installer(steps: Steps, title: str) -> None:
    result = steps.run(_GET_INSTALLER)
    if result.exit_code:
        raise steps.failure(
            f"{title} could not be installed, because its installer, py-rattler, could not. "
            "That needs PyPI, and an image with Python 3.10 or later and either uv or pip.",
            result,
        )
    script = files("sandbox.layers").joinpath("fetch.py").read_bytes()
    steps.shell.write("/tmp/installer/fetch.py", script)


def _expose(steps: Steps, name: str, title: str) -> str:
    """Put the program on the PATH of every later command, and return its version."""
    program, prefix = PROGRAMS[name], prefix_of(name)
    # What `npm install --global` or `pip install` adds to the folder is found too.
    lines = [f'export PATH="$PATH:{prefix}/bin"']
    lines += [f"export {variable}={value}" for variable, value in program.env.items()]
    # conda-meta records each package's address, with any login in it.
    steps.shell.script(
        f"""set -e; mkdir -p {RUNTIMES}/bin; cat >>{RUNTIMES}/env
        cd {prefix}; rm -rf conda-meta; {program.finish}
        cd bin
        for command in {" ".join(program.commands)}; do
          [ ! -e "$command" ] || ln -sf "$PWD/$command" {RUNTIMES}/bin/
        done""",
        stdin="".join(f"{line}\n" for line in lines).encode(),
    )
    if version := _version(steps, name):
        return version
    raise steps.failure(
        f"conda-forge's {title} does not run in this image. It needs a Linux with glibc.",
        steps.run(program.version_command),
    )
