"""Plants marked secrets, runs a server through good and bad days, and searches everywhere."""

import base64
import json
import os
import secrets
import shutil
import subprocess

import httpx

from app.store.tables import metadata
from tests.support.deployment import PROJECT, deployed, fixes
from tests.support.model import Failure, finish, shell

# What a curious model, test or install step can see of its own container.
LOOK_AROUND = (
    "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline | tr '\\0' '\\n'; git config --list; "
    "cat .git/config"
)
POLICY = f"""\
environment:
  setup: [{json.dumps(f"({LOOK_AROUND}) > /opt/seen-by-setup 2>&1 || true")}]
checks:
  test: {json.dumps(f"({LOOK_AROUND}); sh test.sh")}
"""
OWN_FILES = "grep -rIh '' /opt/seen-by-setup /run/proofpatch /tmp $HOME .git 2>/dev/null | sort -u"


def spying_git(directory):
    """A git that writes down each command line, and each config that it runs with."""
    record, spy = directory / "git-commands", directory / "bin" / "git"
    spy.parent.mkdir()
    spy.write_text(
        f'#!/bin/sh\n{{ echo "$@"; cat config; }} >>"{record}" 2>/dev/null\n'
        f'exec "{shutil.which("git")}" "$@"\n'
    )
    spy.chmod(0o755)
    return record, {"PATH": f"{spy.parent}{os.pathsep}{os.environ['PATH']}"}


def spellings(secret):
    return [secret, base64.b64encode(f"x-access-token:{secret}".encode()).decode()]


def test_no_secret_is_found_anywhere(launcher, postgres, tmp_path):
    with deployed(launcher, tmp_path, postgres.new_database()) as deployment:
        hub, model, places = deployment.hub, deployment.model, {}
        operator, mcp, cloud = (secrets.token_hex(20) for _ in range(3))
        headers = {"Authorization": f"Bearer {mcp}"}
        git_record, env = spying_git(tmp_path)
        server = deployment.server(
            env | {"CLOUD_SECRET_ACCESS_KEY": cloud},
            operator_token=operator,
            mcp_servers=json.dumps([{"name": "docs", "url": hub.url, "headers": headers}]),
        ).start()
        files = {**PROJECT, ".github/proofpatch.yml": POLICY}
        repository = deployment.repository(files, private=True)

        def curious(request):
            if not request.calls:
                return shell(LOOK_AROUND) + shell(OWN_FILES)
            inspect = ["docker", "inspect", *deployment.containers(), deployment.images()[0].id]
            places["inspect"] = subprocess.run(inspect, capture_output=True, check=False).stdout
            return finish("needs_human", "\n".join(request.results)[:3000])

        def quoting_the_key(_):
            return Failure(400, f"The key {model.env['OPENAI_API_KEY']} may not use this model.")

        hub.faults.fail("POST", "git-upload-pack")
        for script, outcome in ((curious, "needs_human"), (quoting_the_key, "error")):
            model.script = script
            assert deployment.outcome(repository, deployment.ask(repository)) == outcome
        model.script = fixes
        hub.faults.expire_tokens()
        hub.faults.fail("POST", "/git/commits", 500, times=4, message=f"Bad {hub.tokens[-1]}")
        deployment.assert_fixed_once(repository, deployment.ask(repository))

        site = httpx.Client(
            base_url=f"http://127.0.0.1:{server.port}",
            headers={"Authorization": f"Bearer {operator}"},
            trust_env=False,
        )
        with site:
            paths = [
                f"/api/runs/{run.id}{part}"
                for run in deployment.rows("SELECT id FROM runs")
                for part in ("", "/trace")
            ]
            places["traces"] = [site.get(path).raise_for_status().text for path in paths]
        assert server.stop() == 0

        jobs = ["dbos.workflow_status", "dbos.operation_outputs"]
        places["database"] = [
            [bytes(cell) if isinstance(cell, memoryview) else cell for cell in row]
            for table in [*metadata.tables, *jobs]
            for row in deployment.rows(f"SELECT * FROM {table}")
        ]
        data = tmp_path / "data0"
        places["disk"] = [path.read_bytes() for path in data.rglob("*") if path.is_file()]
        places["git"] = git_record.read_text()
        places["log"] = server.log
        places["prompts"] = [request.body for request in model.requests]
        places["posted"] = [exchange.request_body for exchange in hub.requests]

        # The search looked at the real thing.
        for place, sign in {
            "inspect": "ReadonlyRootfs",
            "traces": "HOME=/home/sandbox",
            "database": "HOME=/home/sandbox",
            "git": "fetch --quiet",
            "log": "Could not fetch",
            "prompts": "PIP_ROOT_USER_ACTION",
            "posted": "may not use this model",
        }.items():
            assert sign in str(places[place]), place
        planted = {
            "App key": hub.private_key.splitlines()[3],
            "webhook secret": hub.webhook_secret,
            "model key": model.env["OPENAI_API_KEY"],
            "database password": postgres.password,
            "operator token": operator,
            "MCP token": mcp,
            "unrelated key": cloud,
            **{f"token {number}": token for number, token in enumerate(hub.tokens)},
        }
        texts = {place: str(content) for place, content in places.items()}
        found = [
            (name, place)
            for name, secret in planted.items()
            for place, text in texts.items()
            if any(spelling in text for spelling in spellings(secret))
        ]
        assert found == []
        assert (data / "signing-key.pem").stat().st_mode & 0o777 == 0o600
