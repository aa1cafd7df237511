"""Fixtures for a server's parts beside the GitHub stand-in, with no queue or site running."""

import pytest

from app.server.services import Services
from app.settings import load_settings
from tests.support.deployment import PROJECT
from tests.support.github import StandIn


@pytest.fixture
def hub():
    with StandIn() as hub:
        yield hub


@pytest.fixture
def services(hub, tmp_path):
    app = {"app_id": "4242", "private_key": hub.private_key, "webhook_secret": hub.webhook_secret}
    services = Services(load_settings(data_dir=tmp_path, github_api_url=hub.api_url, **app))
    services.database.migrate()
    yield services
    services.close()


@pytest.fixture
def hosted(hub):
    return hub.create_repository(source=PROJECT)
