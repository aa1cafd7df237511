"""A real `proofpatch serve` in its own process, between the stand-in and a scripted model."""

import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.support.github import StandIn
from tests.support.model import ModelServer

PROOFPATCH = str(Path(sys.executable).with_name("proofpatch"))
TOKEN = "benchmark-operator"


@dataclass
class Stage:
    hub: StandIn
    model: ModelServer
    process: subprocess.Popen
    url: str
    data_dir: Path

    def fix(self, repository, title="A bug", body="It is broken."):
        """Ask for a fix and wait for its last comment. Returns the issue, and when it was asked."""
        issue = repository.open_issue(title, body)
        self.model.requests.clear()
        asked = time.monotonic()
        repository.comment(issue, "/agent fix")
        self.wait_for_outcome(repository, issue)
        return issue, asked

    def wait_for_outcome(self, repository, issue):
        def ended():
            time.sleep(0.2)  # so that the waiting costs the server nothing
            return outcomes(repository, issue)

        return self.hub.wait_for(ended, 900)[-1].text


def outcomes(repository, issue):
    """The comments with which runs on this issue have ended."""
    return [each for each in repository.bot_comments(issue) if "proofpatch:outcome" in each.body]


def memory_mb(pid, field="VmRSS"):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def listening(command, url, **options):
    with subprocess.Popen(command, **options) as process:
        try:

            def answers():
                assert process.poll() is None, f"{command} exited"
                with suppress(httpx.TransportError):
                    return httpx.get(url, verify=False)

            StandIn.wait_for(answers, 120)
            yield process
        finally:
            process.terminate()


@contextmanager
def open_stage(policy=None, **settings):
    with tempfile.TemporaryDirectory() as folder, ModelServer() as model, StandIn() as hub:
        data_dir, port = Path(folder), free_port()
        url = f"http://127.0.0.1:{port}"
        hub.webhook_url = f"{url}/webhook"
        if policy:
            (data_dir / "policy.yml").write_text(policy)
            settings["policy"] = data_dir / "policy.yml"
        settings = {
            "app_id": hub.app_id,
            "private_key": hub.private_key,
            "webhook_secret": hub.webhook_secret,
            "github_api_url": hub.api_url,
            "data_dir": data_dir,
            "operator_token": TOKEN,
            "setup_host_network": True,
            "write_interval": 0,
            "drain_seconds": 0,
            **settings,
        }
        env = {
            name: value for name, value in os.environ.items() if not name.startswith("PROOFPATCH")
        }
        env |= model.env | {
            f"PROOFPATCH_{name.upper()}": str(value) for name, value in settings.items()
        }
        command = [PROOFPATCH, "serve", "--port", str(port)]
        with (
            (data_dir / "log").open("w") as log,
            listening(command, f"{url}/healthz", env=env, stderr=log) as process,
        ):
            yield Stage(hub, model, process, url, data_dir)
