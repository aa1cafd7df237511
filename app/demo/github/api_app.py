"""The API for the App itself: identity, installations, tokens and deliveries."""

import secrets
import time
from datetime import timedelta

from app.demo.github import auth, payloads
from app.demo.github.calls import Answer, Call, Operation
from app.demo.github.state import Json, Refusal, Token, now
from app.demo.github.webhooks import Delivery


def get_app(call: Call) -> Answer:
    return Answer(payloads.app(call.github))


def list_installations(call: Call) -> Answer:
    installations = list(call.github.installations.values())
    return call.page(installations, lambda found: payloads.installation(call.github, found))


def create_token(call: Call) -> Answer:
    github, installed = call.github, call.look_up(call.github.installations)
    if installed.suspended:
        raise Refusal(403, "This installation has been suspended")
    repository_ids = call.body.get("repository_ids")
    for name in call.body.get("repositories", []):
        named = github.names.get(f"{installed.owner}/{name}".lower())
        repository_ids = [*(repository_ids or []), named.id if named else 0]
    if not installed.repository_ids.issuperset(repository_ids or []):
        raise Refusal(
            422, "There is at least one repository that does not exist or is not accessible."
        )
    permissions = {"metadata": "read"} | (call.body.get("permissions") or github.app.permissions)
    if not all(auth.grants(github.app.permissions, *asked) for asked in permissions.items()):
        raise Refusal(422, "The permissions requested are not granted to this installation.")
    secret = f"ghs_{github.app.id}_" + ".".join(secrets.token_urlsafe(n) for n in (27, 285, 64))
    expires_at, known_from = now() + timedelta(hours=1), time.monotonic() + github.token_lag
    token = Token(installed.id, repository_ids, permissions, expires_at, known_from)
    github.tokens[secret] = token
    expiry = payloads.timestamp(token.expires_at)
    answer: Json = {"token": secret, "expires_at": expiry, "permissions": permissions}
    if repository_ids:
        reached = (payloads.Payloads(github, github.repos[each]) for each in repository_ids)
        answer["repositories"] = [each.repository() for each in reached]
    return Answer(answer, 201)


def list_repositories(call: Call) -> Answer:
    assert call.token
    repos = [call.github.repos[found] for found in auth.reachable(call.github, call.token)]
    return call.page(
        repos, lambda repo: payloads.Payloads(call.github, repo).repository(), key="repositories"
    )


def get_hook_config(call: Call) -> Answer:
    url = call.github.app.webhook_url
    config = {"content_type": "json", "insecure_ssl": "0", "secret": "********"}
    return Answer(config | {"url": url} if url else config)


def list_deliveries(call: Call) -> Answer:
    deliveries = call.webhooks.deliveries
    end = int(call.query.get("cursor", f"v1_{len(deliveries)}").removeprefix("v1_"))
    start = max(end - call.page_size, 0)
    shown = [_delivery(delivery) for delivery in reversed(deliveries[start:end])]
    return Answer(shown, headers=call.next_link(cursor=f"v1_{start}") if start else {})


def redeliver(call: Call) -> Answer:
    delivery = call.look_up({delivery.id: delivery for delivery in call.webhooks.deliveries})
    call.webhooks.redeliver(delivery.webhook)
    return Answer({}, 202)


def _delivery(delivery: Delivery) -> Json:
    code, webhook = delivery.status_code, delivery.webhook
    failure = f"Invalid HTTP Response: {code}" if code else "failed to connect to host"
    return {
        "id": delivery.id,
        "guid": webhook.guid,
        "delivered_at": payloads.timestamp(delivery.delivered_at),
        "redelivery": delivery.redelivery,
        "duration": 0.0,
        "status": "OK" if 200 <= code < 300 else failure,
        "status_code": code,
        "event": webhook.event,
        "action": webhook.action,
        "installation_id": webhook.installation_id,
        "repository_id": webhook.repository_id,
    }


OPERATIONS = (
    Operation("GET", "/app", "app", get_app),
    Operation("GET", "/app/installations", "app", list_installations),
    Operation("POST", "/app/installations/{id:int}/access_tokens", "app", create_token),
    Operation("GET", "/app/hook/config", "app", get_hook_config),
    Operation("GET", "/app/hook/deliveries", "app", list_deliveries),
    Operation("POST", "/app/hook/deliveries/{id:int}/attempts", "app", redeliver),
    Operation("GET", "/installation/repositories", "metadata=read", list_repositories),
)
