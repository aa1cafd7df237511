import pytest

from app.settings import load_settings
from tests.support.postgres import running_postgres


@pytest.fixture(scope="module")
def postgres():
    with running_postgres() as postgres:
        yield postgres


@pytest.fixture(params=["sqlite", "postgres"])
def database_settings(request, tmp_path, postgres):
    url = postgres.new_database() if request.param == "postgres" else None
    return load_settings(data_dir=tmp_path, database_url=url)
