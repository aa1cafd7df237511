import shutil
import threading
import time
from contextlib import contextmanager

import pytest
import uvicorn
from starlette.testclient import TestClient

from app.demo.github.auth import app_key_pem
from app.server.server import listen
from app.server.services import Services
from app.settings import load_settings
from app.web.site import build_site
from tests.support.stored import Store

TOKEN = "the-operator-says-so"


class Site:
    """The web side alone: no queue runs behind it."""

    def __init__(self, services, setup_key):
        self.services = services
        self.stopping = threading.Event()
        parts = services.settings, services.database, services.queue, services.registration
        self.app = build_site(*parts, setup_key, self.stopping)
        self.store = Store(services.database)
        self.token = TOKEN
        self.visitor = TestClient(self.app, headers={"Accept": "text/html"})
        self.operator = TestClient(self.app, headers={"Authorization": f"Bearer {TOKEN}"})

    def link(self, run, scope, below="", issued_at=None):
        links = self.services.registration.links
        key = links.to_run(run.id, scope, issued_at or time.time()).split("=")[1]
        return f"/runs/{run.id}{below}?key={key}"

    @contextmanager
    def on_a_socket(self, port=0):
        listener = listen("127.0.0.1", port)
        config = uvicorn.Config(self.app, log_config=None, timeout_graceful_shutdown=0)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],))
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def make_site(tmp_path):
    made = []

    def make_site(setup_key=None, **settings):
        app = {"app_id": "1", "private_key": app_key_pem(), "public_url": "http://testserver"}
        usual = {"data_dir": tmp_path / f"data-{len(made)}", "operator_token": TOKEN}
        made.append(Services(load_settings(**usual | ({} if setup_key else app) | settings)))
        made[-1].database.migrate()
        return Site(made[-1], setup_key)

    yield make_site
    for services in made:
        services.close()


@pytest.fixture
def site(make_site):
    return make_site()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    executable = shutil.which("chromium") or shutil.which("google-chrome")
    assert executable, "These tests need Chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def new_tab(browser):
    """Any script error, and anything that the content security policy blocks, fails the test."""
    complaints, context = [], browser.new_context()
    context.on("weberror", lambda error: complaints.append(error.error))
    context.on("console", lambda said: "Security Policy" in said.text and complaints.append(said))
    yield context.new_page
    context.close()
    assert complaints == []
