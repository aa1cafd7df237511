"""Connections to SQLite or Postgres, and the migrations that bring either up to date."""

import fcntl
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError

from app.errors import ExplainedError
from app.settings import PREFIX, BadSettings, Settings

_MIGRATION_LOCK = 0x70726F6F66


class DatabaseRefused(ExplainedError):
    """The database cannot be used. The message says why."""


class Database:
    def __init__(self, settings: Settings) -> None:
        url = _url(settings)
        self.file = Path(url.database or "") if url.get_backend_name() == "sqlite" else None
        if self.file:
            self.file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            # Writers queue for one connection. SQLite's own lock would make them sleep and retry.
            self.writer = _sqlite(url, pool_size=1, max_overflow=0)
            self._reader = _sqlite(url, pool_size=4, max_overflow=-1)
        else:
            self.writer = self._reader = _postgres(url)

    def read(self) -> sa.Connection:
        return self._reader.connect()

    def write(self) -> AbstractContextManager[sa.Connection]:
        """Begin a transaction. Do not nest two, and do no other I/O inside."""
        return self.writer.begin()

    def close(self) -> None:
        self.writer.dispose()
        self._reader.dispose()

    @contextmanager
    def as_only_server(self) -> Iterator[None]:
        """On SQLite, refuse a second server. The kernel frees the lock however the process ends."""
        if self.file is None:
            yield
            return
        self.file.touch(mode=0o600)
        with Path(f"{self.file.resolve()}.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise DatabaseRefused(
                    f"Another server is using {self.file}. "
                    f"To run several, set {PREFIX}DATABASE_URL to a Postgres database."
                ) from None
            yield

    def migrate(self) -> None:
        from alembic import command
        from alembic.config import Config
        from alembic.util import CommandError

        config = Config()
        config.set_main_option("script_location", str(Path(__file__).parent / "migrations"))
        try:
            with self.write() as connection:
                # The lock lets only one process migrate at a time.
                connection.exec_driver_sql(
                    "BEGIN IMMEDIATE"
                    if self.file
                    else f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"
                )
                config.attributes["connection"] = connection
                command.upgrade(config, "head")
        except CommandError as error:
            raise DatabaseRefused(f"A newer Proofpatch wrote this database: {error}") from error
        except DBAPIError as error:
            raise DatabaseRefused(f"The database cannot be opened: {error.orig}") from error


def insert_new(connection: sa.Connection, table: sa.Table, **values: Any) -> bool:
    """Insert a row unless it would break a unique key, and say whether it went in."""
    insert = sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert
    statement = insert(table).on_conflict_do_nothing().returning(*table.primary_key)
    return connection.execute(statement, values).first() is not None


def _url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.data_dir / "proofpatch.db"))
    try:
        url = sa.make_url(settings.database_url.get_secret_value())
    except (ArgumentError, ValueError):
        raise BadSettings(f"{PREFIX}DATABASE_URL is not a URL.") from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise BadSettings(f"{PREFIX}DATABASE_URL must be postgresql://... or sqlite:///FILE.")


def _postgres(url: sa.URL) -> sa.Engine:
    # With the kernel's defaults, a connection to a machine that has gone hangs for 15 minutes.
    timeouts = {"connect_timeout": 10, "keepalives_idle": 15, "tcp_user_timeout": 30_000}
    engine = sa.create_engine(
        url,
        pool_size=8,
        max_overflow=16,
        pool_pre_ping=True,
        hide_parameters=True,
        connect_args={name: value for name, value in timeouts.items() if name not in url.query},
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        # Otherwise a worker that hangs inside a transaction keeps its run from being taken over.
        connection.execute("SET idle_in_transaction_session_timeout = '30s'")
        connection.commit()

    return engine


def _sqlite(url: sa.URL, **pool: int) -> sa.Engine:
    engine = sa.create_engine(url, hide_parameters=True, connect_args={"timeout": 30}, **pool)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine
