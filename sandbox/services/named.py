"""Postgres, Redis and MySQL from conda-forge, configured as their official images would be.

Creating a database cluster takes seconds. So each image holds a new one, and a start copies it.
"""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from sandbox.errors import SetupFailed
from sandbox.layers.layer import Layer
from sandbox.profile import HOME, UID
from sandbox.recipe import NAMED_SERVICES, RUNTIMES, Launch, Runtime, Service

DATA = "/data"
_TEMPLATE = "/opt/template"

_POSTGRES_SETTINGS = """
listen_addresses = '*'
unix_socket_directories = '/tmp'
max_connections = 200
fsync = off
synchronous_commit = off
full_page_writes = off
max_wal_size = 128MB
min_wal_size = 32MB
dynamic_shared_memory_type = mmap
timezone = 'UTC'
"""
_POSTGRES_TEMPLATE = f"""
small=$(initdb --help | grep -q wal-segsize && echo --wal-segsize=1 || :)
initdb -D {_TEMPLATE} -U postgres -A trust -E UTF8 --locale=C.UTF-8 -N $small
echo {shlex.quote(_POSTGRES_SETTINGS)} >>{_TEMPLATE}/postgresql.conf
printf '%s\\n' 'CREATE ROLE sandbox SUPERUSER LOGIN' 'CREATE DATABASE sandbox OWNER sandbox' |
  postgres --single -D {_TEMPLATE} -c exit_on_error=on postgres"""

_MYSQLD = (
    "mysqld --no-defaults --skip-log-bin --socket=/tmp/mysql.sock --loose-mysqlx=OFF "
    "--innodb-use-native-aio=OFF --innodb-doublewrite=OFF --innodb-flush-log-at-trx-commit=0 "
    "--innodb-flush-method=fsync --loose-innodb-redo-log-capacity=8M --secure-file-priv="
)
# Without the time zone tables, CONVERT_TZ gives NULL.
_MYSQL_TEMPLATE = f"""
{{ echo 'USE mysql;'; mysql_tzinfo_to_sql /usr/share/zoneinfo; }} >/tmp/zones.sql
{_MYSQLD} --initialize-insecure --datadir={_TEMPLATE} --init-file=/tmp/zones.sql"""


def _postgres(service: Service, port: int) -> Launch:
    user = service.env.get("POSTGRES_USER") or "postgres"
    databases = dict.fromkeys([service.env.get("POSTGRES_DB") or user, *service.databases])
    role = _quoted(user, '"')
    statements = [] if user in ("postgres", "sandbox") else [f"CREATE ROLE {role} SUPERUSER LOGIN"]
    for name in databases:
        if name not in ("postgres", "sandbox", "template0", "template1"):
            statements.append("CREATE DATABASE " + _quoted(name, '"') + f" OWNER {role}")
    psql = ["psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-h", "/tmp", "-p", str(port), "-U", "postgres"]
    psql += [word for statement in statements for word in ("-c", statement)]
    return Launch(
        f"cp -R {_TEMPLATE} {DATA}/db && chmod 700 {DATA}/db && "
        f"exec postgres -D {DATA}/db -p {port}",
        ready_line="ready to accept connections",
        configure=shlex.join(psql) if statements else "",
    )


def _redis(service: Service, port: int) -> Launch:
    command = ["redis-server", "--port", str(port), "--dir", DATA, "--save", ""]
    command += ["--protected-mode", "no"]
    if password := service.env.get("REDIS_PASSWORD"):
        command += ["--requirepass", password]
    return Launch(f"exec {shlex.join(command)}", ready_line="to accept connections")


def _mysql(service: Service, port: int) -> Launch:
    def setting(name: str) -> str:
        return service.env.get(f"MYSQL_{name}") or service.env.get(f"MARIADB_{name}") or ""

    def text(value: str) -> str:
        return _quoted(value.replace("\\", "\\\\").replace("\n", "\\n"), "'")

    # Every user may do everything, since test frameworks create databases of their own.
    passwords = {"sandbox": "", setting("USER"): setting("PASSWORD")}
    passwords["root"] = setting("ROOT_PASSWORD") or passwords.get("root", "")
    statements = [f"ALTER USER root@localhost IDENTIFIED BY {text(passwords['root'])}"]
    for user in filter(None, passwords):
        statements += [
            f"CREATE USER {text(user)}@'%' IDENTIFIED BY {text(passwords[user])}",
            f"GRANT ALL ON *.* TO {text(user)}@'%' WITH GRANT OPTION",
        ]
    for name in filter(None, [setting("DATABASE"), *service.databases]):
        statements.append(f"CREATE DATABASE IF NOT EXISTS {_quoted(name, '`')}")
    lines = shlex.join(f"{statement};" for statement in statements)
    return Launch(
        f"printf '%s\\n' {lines} >/tmp/init.sql && cp -R {_TEMPLATE} {DATA}/db && "
        f"exec {_MYSQLD} --datadir={DATA}/db --port={port} --init-file=/tmp/init.sql",
        ready_line="ready for connections",
    )


def _quoted(name: str, mark: str) -> str:
    return mark + name.replace(mark, mark * 2) + mark


@dataclass(frozen=True)
class _Server:
    launch: Callable[[Service, int], Launch]
    # Shell code that fills the template, as the user who will run the server.
    template: str = ""
    # The variables for a host and a port, without which its clients look for a Unix socket.
    client_variables: tuple[str, ...] = ()


_SERVERS = {
    "postgres": _Server(_postgres, _POSTGRES_TEMPLATE, ("PGHOST", "PGPORT")),
    "redis": _Server(_redis),
    "mysql": _Server(_mysql, _MYSQL_TEMPLATE, ("MYSQL_HOST", "MYSQL_TCP_PORT")),
}


def layer_for(service: Service) -> Layer:
    """Return the service's layer. Its settings apply at each start, so that all share the image."""
    if service.name not in _SERVERS:
        raise SetupFailed(
            f"The service {service.name} needs an image. "
            f"Only {', '.join(NAMED_SERVICES)} are known by name."
        )
    template = shlex.quote(_SERVERS[service.name].template)
    finish = f"""set -e
        grep -q ^sandbox: /etc/passwd || echo 'sandbox:x:{UID}:{UID}::{HOME}:/bin/sh' >>/etc/passwd
        install -d -o {UID} -g {UID} {_TEMPLATE}
        setpriv --reuid={UID} --regid={UID} --clear-groups sh -ec {template}"""
    return Layer((Runtime(service.name, service.versions),), finish=finish)


def launch_of(service: Service, port: int) -> Launch:
    launch = _SERVERS[service.name].launch(service, port)
    path = f"export PATH={RUNTIMES}/{service.name}/bin:$PATH LANG=C.UTF-8; "
    configure = launch.configure and path + launch.configure
    return Launch(path + launch.command, launch.ready_line, configure)


def client_env(name: str, port: int) -> Mapping[str, str]:
    variables = _SERVERS[name].client_variables if name in _SERVERS else ()
    return dict(zip(variables, ("127.0.0.1", str(port)), strict=False))
