"""Decides how each of a recipe's services is run, from the service and its image."""

import posixpath
import re
import shlex
from collections.abc import Sequence

from sandbox.errors import SetupFailed
from sandbox.images import Image
from sandbox.profile import HOME, UID
from sandbox.recipe import NAMED_SERVICES, Launch, Member, Service
from sandbox.services import named

_HOST = re.compile(r"\w[\w.-]{0,252}", re.ASCII)
_SCRATCH = ("/tmp", "/var/tmp", "/run", HOME)
# The empty /run hides the folders in which the official images keep their sockets.
_SOCKET_FOLDERS = "/run/postgresql /run/mysqld /run/lock"


def member_for(service: Service, image: Image) -> Member:
    hosts = (service.name, *service.hosts)
    if malformed := [host for host in hosts if not _HOST.fullmatch(host)]:
        raise SetupFailed(f"{malformed[0]!r} cannot be the host name of a service.")
    if service.image is None:
        port = service.port or NAMED_SERVICES[service.name]
        launch = named.launch_of(service, port)
        return Member(service.name, image.id, hosts, port, UID, (*_SCRATCH, named.DATA), launch)
    volumes = map(posixpath.normpath, image.config.get("Volumes") or ())
    writable = tuple(dict.fromkeys([*_SCRATCH, *volumes]))
    port, launch = _port(service, image), _own_launch(service, image)
    return Member(service.name, image.id, hosts, port, _uid(image), writable, launch)


def check_ports(members: Sequence[Member]) -> None:
    taken: dict[int, Member] = {}
    for member in members:
        if (first := taken.setdefault(member.port, member)) is not member:
            raise SetupFailed(
                f"The services {first.name} and {member.name} both use port {member.port}. "
                "They share one loopback, so give one of them another port."
            )


def client_env(members: Sequence[Member]) -> dict[str, str]:
    """Return the variables with which a client that is given no host finds its server."""
    found = (named.client_env(member.name, member.port) for member in members)
    return {name: value for variables in found for name, value in variables.items()}


def _port(service: Service, image: Image) -> int:
    exposed = (spec.partition("/") for spec in image.config.get("ExposedPorts") or ())
    ports = (int(port) for port, _, kind in exposed if port.isdigit() and kind in ("tcp", ""))
    if port := service.port or next(ports, None):
        return port
    raise SetupFailed(f"The image {service.image} exposes no port. Give {service.name} a `port`.")


def _uid(image: Image) -> int:
    """Return the image's own user if it gives a number, since that user may own its files."""
    user = (image.config.get("User") or "").partition(":")[0]
    return (int(user) if user.isascii() and user.isdigit() else 0) or UID


def _own_launch(service: Service, image: Image) -> Launch:
    config = image.config
    if not (command := [*(config.get("Entrypoint") or ()), *(config.get("Cmd") or ())]):
        raise SetupFailed(f"The image {service.image} has no command to start {service.name} with.")
    # Passed through `env`, because a shell drops a name such as `discovery.type`.
    given = (f"{name}={value}" for name, value in service.env.items())
    variables = [f"HOME={HOME}", *(config.get("Env") or ()), *given]
    directory = shlex.quote(config.get("WorkingDir") or "/")
    return Launch(
        f"mkdir -p {_SOCKET_FOLDERS}; "
        f"cd {directory} && exec env -- {shlex.join([*variables, *command])}"
    )
