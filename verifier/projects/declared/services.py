"""The services that a project's jobs start, as far as we can start them by name."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from urllib.parse import unquote

from sandbox.recipe import NAMED_SERVICES, Service
from verifier.languages.job import Container, Job, option_values

# What each is called in an image's name, in an address or in a command.
_NAMES = {
    "postgres": r"postgres(?:ql)?|postgis|pgvector|timescaledb",
    "redis": r"redis|valkey",
    "mysql": r"mysql|mariadb|percona",
}
_CLIENTS = {
    "postgres": r'psycopg|asyncpg|pg8000|"(pg|pg-promise|postgres|@prisma/client)"',
    "redis": r"redis|valkey|\bbull(mq)?\b|\brq\b",
    "mysql": r"mysql|mariadb|asyncmy",
}
_SERVERS = {
    "postgres": r"initdb|pg_ctl|pg_virtualenv|postgresql(?![:+]|-client)",
    "redis": r"(redis|valkey)-server",
    "mysql": r"mysqld|mariadbd|(mysql|mariadb)-server",
}
_HOST = re.compile(r"[A-Za-z][\w.-]{0,62}")
_ADDRESS = re.compile(r"(\w+)[\w+]*://(?:([^:@/]*)(?::([^@/]*))?@)?([\w.-]+)(?::(\d+))?/?([\w-]*)")
_STARTS = re.compile(r"(systemctl (re)?start|service|docker (container )?run|\S*init\.d/\S+) ")
_CREATES = re.compile(r"(?i)create database (?:if not exists )?\W?(\w+)|^createdb .*?(\w+)$")


def kind_of(name: str) -> str | None:
    """The named service that an image or an address's scheme stands for."""
    base = name.partition("@")[0].rpartition("/")[2]
    return next(
        (k for k, names in _NAMES.items() if re.match(f"({names})(-server)?(:|$)", base)), None
    )


def has_client(kind: str, manifests: str) -> bool:
    return bool(re.search(_CLIENTS[kind], manifests, re.IGNORECASE))


def is_started_by(kind: str, commands: str) -> bool:
    return bool(re.search(_SERVERS[kind], commands))


def containers_of(job: Job) -> list[Container]:
    """Those that it lists or starts. A row of a matrix that picks a database needs no other."""
    found = [*job.containers, *_started_by_commands(job)]
    picked = {kind_of(value.lower()) or value.lower()[:6] for value in job.row}
    if picked & {"sqlite", "postgres", "mysql"}:
        return [c for c in found if kind_of(c.image) in {*picked, "redis", None}]
    return found


def services_of(containers: Sequence[Container], job: Job, env: Mapping[str, str]) -> list[Service]:
    """One of each kind, with the logins and databases that the job's addresses expect."""
    found: dict[str, Service] = {}
    for container in containers:
        if (kind := kind_of(container.image)) and kind not in found:
            found[kind] = _expected_by(_service(kind, container), job, env)
    return list(found.values())


def _service(kind: str, container: Container) -> Service:
    version = re.search(r":(?:pg)?(\d+)", container.image)
    # MariaDB's numbers are not MySQL's, and a version that cannot be had is no reason to give up.
    same = version and "maria" not in container.image
    port = container.port if 0 < (container.port or 0) < 65_536 else None
    return Service(
        kind,
        versions=(version[1], "") if version and same else ("",),
        port=None if port == NAMED_SERVICES[kind] else port,
        env={k: v for k, v in container.env.items() if "$" not in v and k.isidentifier()},
        hosts=(container.host,) if _HOST.fullmatch(container.host) else (),
    )


def _expected_by(service: Service, job: Job, env: Mapping[str, str]) -> Service:
    if service.name == "redis":
        return service
    prefix, databases = service.name.upper(), []
    settings = dict(service.env)
    for value in env.values():
        if (address := _ADDRESS.match(value)) and kind_of(address[1]) == service.name:
            databases.append(address[6])
            if address[2] and address[2] != "root":
                settings.setdefault(f"{prefix}_USER", unquote(address[2]))
                settings.setdefault(f"{prefix}_PASSWORD", unquote(address[3] or ""))
    for command in job.preparation:
        databases += [one or other for one, other in _CREATES.findall(command.text)]
    return replace(service, env=settings, databases=tuple(dict.fromkeys(filter(None, databases))))


def _started_by_commands(job: Job) -> Iterator[Container]:
    for command in job.preparation:
        if not _STARTS.match(f"{command.text} "):
            continue
        words = command.words
        names = [word.removesuffix(".service") for word in words]
        if image := next((name for name in reversed(names) if kind_of(name)), None):
            pairs = (value.partition("=") for value in option_values(words, "-e", "--env"))
            ports = re.findall(r"(\d{2,5}):\d+", " ".join(option_values(words, "-p", "--publish")))
            yield Container(image, "", next(map(int, ports), None), {k: v for k, _, v in pairs})
