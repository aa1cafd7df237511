"""Checks the database and the data directory, without creating or changing either."""

import os
from collections.abc import Iterator
from functools import partial
from importlib.resources import files

import sqlalchemy as sa

from app.doctor.check import Check, CheckFailed, attempt
from app.settings import PREFIX, Settings
from app.store.overview import NoDatabase, reading

NAMES = ("database",)


def check_storage(settings: Settings) -> Iterator[Check]:
    cure = f"Check {PREFIX}DATABASE_URL and {PREFIX}DATA_DIR, and that the database is running."
    yield attempt("database", partial(_database, settings), cure)


def _database(settings: Settings) -> str:
    nearest = next(
        path for path in (settings.data_dir, *settings.data_dir.parents) if path.exists()
    )
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise CheckFailed(
            f"{nearest} is not a folder that this user can write to.",
            f"Change that, or set {PREFIX}DATA_DIR to another.",
        )
    url = settings.database_url.get_secret_value() if settings.database_url else "sqlite"
    if settings.role != "all" and url.startswith("sqlite"):
        raise CheckFailed(
            f"The {settings.role} role cannot share SQLite with other processes.",
            f"Set {PREFIX}DATABASE_URL to a Postgres database, or unset {PREFIX}ROLE.",
        )
    try:
        with reading(settings) as connection:
            kind = "SQLite" if connection.dialect.name == "sqlite" else "Postgres"
            version = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
    except NoDatabase as error:
        return f"{error} `proofpatch serve` will create what it needs."
    known = _schema_versions()
    if version not in known:
        raise CheckFailed(
            f"A newer Proofpatch wrote this database (schema {version}).",
            "Upgrade Proofpatch, or restore a backup.",
        )
    behind = "" if version == known[0] else " `proofpatch serve` will upgrade it."
    return f"{kind} answers, with schema {version}.{behind}"


def _schema_versions() -> list[str]:
    """The schema versions that this release knows, newest first."""
    from alembic.script import ScriptDirectory

    scripts = ScriptDirectory(str(files("app.store") / "migrations"))
    return [script.revision for script in scripts.walk_revisions()]
