"""How long a webhook waits for its answer, at 32 clients, while two runs are working."""

import asyncio
import copy
import hashlib
import hmac
import itertools
import json
import multiprocessing
import re
import statistics
import time

from benchmarks.speed.row import Row
from benchmarks.speed.server import open_server, outcomes
from tests.support.model import plan, shell

CLIENTS = 32
REQUESTS = 2_000
ROUNDS = 5
GITHUB_TIMEOUT_MS = 10_000
ENDLESS = "budget: {steps: 100000, minutes: 60}"


def signed_requests(payloads, secret, ids):
    for number in ids:
        event = copy.deepcopy(payloads[number % len(payloads)])
        event["comment"]["id"] = number
        body = json.dumps(event).encode()
        signature = hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
        head = (
            "POST /webhook HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            f"X-GitHub-Event: issue_comment\r\nX-GitHub-Delivery: load-{number}\r\n"
            f"X-Hub-Signature-256: sha256={signature}\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        yield head.encode() + body


def p99_ms(port, requests):
    async def client(waits):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while requests:
            started = time.monotonic()
            writer.write(requests.pop())
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            waits.append(time.monotonic() - started)
            assert head.startswith(b"HTTP/1.1 202"), head
        writer.close()

    async def everyone():
        waits = []
        await asyncio.gather(*(client(waits) for _ in range(CLIENTS)))
        return statistics.quantiles(waits, n=100)[-1] * 1000

    return asyncio.run(everyone())


def status_payload(hub, name):
    repository = hub.create_repository(name, {"README.md": "A project.\n"})
    repository.comment(repository.open_issue("Another", "Text."), "/agent status")
    hub.webhooks.flush()
    webhooks = (each.webhook for each in reversed(hub.webhooks.deliveries))
    return next(each.payload for each in webhooks if b'"/agent status"' in each.body)


def median_p99_ms(repositories):
    steps, ids = itertools.count(), itertools.count(10**9)

    def script(request):
        return plan() if request.phase == "plan" else shell(f"sleep 0.1; echo {next(steps)}")

    # The clients get a process of their own, away from the stand-in's and the model's threads.
    with multiprocessing.get_context("spawn").Pool(1) as clients, open_server(ENDLESS) as server:
        payloads = [status_payload(server.hub, f"acme/r{n}") for n in range(repositories)]
        repository = server.hub.create_repository("acme/busy", {"README.md": "A project.\n"})
        server.model.script = script
        issues = [repository.open_issue("A bug", "It is broken.") for _ in range(2)]
        for issue in issues:
            repository.comment(issue, "/agent fix")
        server.hub.wait_for(lambda: len(server.model.requests) > 20, 120)

        port, secret, waits = int(server.url.rpartition(":")[2]), server.hub.webhook_secret, []
        for _ in range(ROUNDS):
            requests = list(signed_requests(payloads, secret, itertools.islice(ids, REQUESTS)))
            server.model.requests.clear()
            waits.append(clients.apply(p99_ms, (port, requests)))
            taken = len(server.model.requests)
            print(f"  p99 {waits[-1]:.0f} ms, {taken} steps", flush=True)
            assert taken, "The runs stood still."
        assert not any(outcomes(repository, issue) for issue in issues), "A run has ended."
    return statistics.median(waits)


def measure():
    rows = []
    for name, count in {"one repository": 1, f"{CLIENTS} repositories": CLIENTS}.items():
        what, wait = f"Webhook acknowledgement, p99, {name}", median_p99_ms(count)
        rows.append(Row(what, f"{wait:.0f} ms", "", "", "≤ 10 s", wait <= GITHUB_TIMEOUT_MS))
    return rows
