"""Installs Debian packages."""

import re
import shlex
from collections.abc import Sequence

from sandbox.errors import SetupFailed
from sandbox.layers.steps import Steps
from sandbox.shell import Result

# A name, perhaps with an architecture and a version. apt would read a final "-" as "remove".
_PACKAGE = re.compile(r"[a-z0-9][a-z0-9+.-]*[a-z0-9+](:[a-z0-9]+)?(=[\w.+~:*-]+)?")
_UNKNOWN = re.compile(
    r"^E: (?:Unable to locate package |Package '|Version '.*' for ')([^\s':]+)", re.MULTILINE
)
# Without Pattern-Only, a name that apt does not know is tried as a regular expression.
_APT = (
    "LC_ALL=C apt-get -q -o APT::Cmd::Pattern-Only=true -o Acquire::Retries=2 "
    '${SSL_CERT_FILE:+-o Acquire::https::CaInfo="$SSL_CERT_FILE"}'
)


def install_packages(steps: Steps, required: Sequence[str], optional: Sequence[str]) -> bool:
    """Install them. Return False if an outage may have kept an optional one out."""
    if malformed := [name for name in required if not _PACKAGE.fullmatch(name)]:
        raise SetupFailed(f"{malformed[0]!r} is not the name of a Debian package.")
    optional = [name for name in optional if _PACKAGE.fullmatch(name)]
    if not required and not optional:
        return True
    if steps.run("command -v apt-get").exit_code:
        if required:
            raise SetupFailed(
                f"The image has no apt-get to install {', '.join(required)} with. "
                "Use an image made from Debian or Ubuntu, or install them in a set-up step."
            )
        return True
    steps.progress(f"Installing system packages: {', '.join([*required, *optional])}.")
    update = steps.run(f"{_APT} update --error-on=any || {{ {_APT} update; exit 1; }}")
    if required and (result := _install(steps, required)).exit_code:
        unknown = _UNKNOWN.findall(result.output)
        if update.exit_code and unknown:
            message = f"apt could not fetch its lists, so {', '.join(unknown)} was not installed."
            raise steps.failure(message, update)
        names = ", ".join(unknown or required)
        raise steps.failure(f"A system package could not be installed: {names}.", result)
    complete = _install_optional(steps, optional)
    steps.run("apt-get clean; rm -rf /var/lib/apt/lists/*")
    return complete and not (optional and update.exit_code)


def _install_optional(steps: Steps, names: Sequence[str]) -> bool:
    if not names or not (result := _install(steps, names)).exit_code:
        return True
    unknown = set(_UNKNOWN.findall(result.output))
    known = [name for name in names if re.split("[:=]", name)[0] not in unknown]
    if len(known) < len(names):
        return _install_optional(steps, known)
    if len(names) > 1:
        # They conflict, or one is broken. Each gets its own try.
        outcomes = [_install_optional(steps, [name]) for name in names]
        return all(outcomes)
    # A package left half installed would fail every later use of apt.
    steps.run(f'[ -z "$(dpkg --audit)" ] || {_APT} purge -y --auto-remove {shlex.join(names)}')
    return not result.cause and "Failed to fetch" not in result.output


def _install(steps: Steps, names: Sequence[str]) -> Result:
    return steps.run(f"{_APT} install -y --no-install-recommends --no-remove {shlex.join(names)}")
