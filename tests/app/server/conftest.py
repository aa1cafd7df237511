import pytest

from tests.support.deployment import deployed
from tests.support.launcher import Launcher


@pytest.fixture(scope="session")
def launcher():
    with Launcher() as launcher:
        yield launcher


@pytest.fixture(scope="module")
def database_url():
    return None


@pytest.fixture(scope="module")
def shared(launcher, tmp_path_factory, database_url):
    """One for a module's tests, since each repository's first run builds an image."""
    with deployed(launcher, tmp_path_factory.mktemp("deployment"), database_url) as deployment:
        yield deployment


@pytest.fixture(scope="module")
def repository(shared):
    return shared.repository()


@pytest.fixture
def deployment(shared):
    yield shared
    shared.reset()
    shared.change("DELETE FROM workers")
