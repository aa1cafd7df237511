"""GitHub's side of registering the App from a manifest, and of installing it."""

import json
import secrets
from dataclasses import dataclass, replace
from html import escape
from urllib.parse import parse_qsl

from starlette.datastructures import URL
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from app.demo.github import payloads
from app.demo.github.calls import Answer, Call, Operation
from app.demo.github.state import GitHubState, Json, Refusal, not_found
from tests.support.github.installations import send_installation_webhook

_MANIFEST_KEYS = """name url hook_attributes redirect_url callback_urls setup_url description public
    default_events default_permissions request_oauth_on_install setup_on_update"""
_EVENT_NEEDS = {
    "check_run": "checks",
    "check_suite": "checks",
    "issue_comment": "issues",
    "issues": "issues",
    "merge_group": "merge_queues",
    "pull_request": "pull_requests",
    "pull_request_review": "pull_requests",
    "pull_request_review_comment": "pull_requests",
    "push": "contents",
    "workflow_run": "actions",
}


@dataclass(frozen=True)
class Registration:
    """A manifest that someone has submitted."""

    manifest: Json
    owner: str
    state: str


class StateWithRegistrations(GitHubState):
    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        self.unconfirmed: dict[str, Registration] = {}  # by the ticket in the form's address
        self.unconverted: dict[str, Registration] = {}  # by the code in the redirect
        self.setup_url: str | None = None


def _page(title: str, content: str) -> Response:
    return HTMLResponse(
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>'
        f"<p>A local stand-in for GitHub</p><h1>{escape(title)}</h1>{content}</html>"
    )


def new_app(github: StateWithRegistrations, request: Request, body: bytes) -> Response:
    # GitHub does not say whether it accepts this, so the stand-in takes the stricter reading.
    if request.headers.get("origin") == "null":
        raise Refusal(422, "The form was posted with `Origin: null`.")
    try:
        manifest = dict(json.loads(dict(parse_qsl(body.decode()))["manifest"]))
    except (KeyError, ValueError, TypeError):
        raise Refusal(422, "The form needs a field `manifest` that holds a JSON object.") from None
    _check_manifest(manifest)
    owner, ticket = request.path_params.get("organisation", "maintainer"), secrets.token_hex(8)
    github.unconfirmed[ticket] = Registration(
        manifest, owner, request.query_params.get("state", "")
    )
    name = escape(manifest.get("name", ""))
    return _page(
        "Create GitHub App",
        f'<form method="post" action="/settings/apps/confirm/{ticket}">'
        f'<label>GitHub App name <input name="name" value="{name}" required></label> '
        f"<button>Create GitHub App for {escape(owner)}</button></form>",
    )


def _check_manifest(manifest: Json) -> None:
    problems = [f"{key} is not a key" for key in manifest if key not in _MANIFEST_KEYS.split()]
    problems += [f"{key} is missing" for key in ("url", "redirect_url") if not manifest.get(key)]
    if "url" not in manifest.get("hook_attributes", {"url": ""}):
        problems.append("hook_attributes.url is missing")
    problems += [
        f"the event {event} is not supported by the permissions"
        for event in manifest.get("default_events", [])
        if _EVENT_NEEDS.get(event) not in manifest.get("default_permissions", {})
    ]
    if problems:
        raise Refusal(422, f"Invalid GitHub App configuration: {'; '.join(problems)}")


def confirm_app(github: StateWithRegistrations, request: Request, body: bytes) -> Response:
    name = dict(parse_qsl(body.decode())).get("name", "")
    if not 0 < len(name) <= 34:
        raise Refusal(422, "The name must have 1 to 34 characters.")
    registration = github.unconfirmed.pop(request.path_params["ticket"], None)
    if not registration:
        raise not_found()
    code = secrets.token_hex(20)
    github.unconverted[code] = replace(
        registration, manifest=registration.manifest | {"name": name}
    )
    query = {"code": code, "state": registration.state} if registration.state else {"code": code}
    target = URL(registration.manifest["redirect_url"]).include_query_params(**query)
    return RedirectResponse(target, 302)


def install_app(github: StateWithRegistrations, request: Request, _body: bytes) -> Response:
    """Installs the App on every repository that there is."""
    if request.path_params["slug"] != github.app.slug:
        raise not_found()
    if request.method == "GET":
        names = "".join(f"<li>{escape(repo.full_name)}</li>" for repo in github.repos.values())
        form = '<form method="post"><button>Install</button></form>'
        return _page(f"Install {github.app.name}", f"<ul>{names}</ul>{form}")
    ids = sorted({github.install(repo).id for repo in github.repos.values()})
    for installation_id in ids:
        send_installation_webhook(
            github, github.installations[installation_id], "installation", "created"
        )
    if not (ids and github.setup_url):
        return _page(f"{github.app.name} is installed", "")
    query = {"installation_id": ids[0], "setup_action": "install"}
    return RedirectResponse(URL(github.setup_url).include_query_params(**query), 302)


def convert_manifest(call: Call) -> Answer:
    """The stand-in has one App, which takes on the manifest's settings."""
    registration = call.github.unconverted.pop(call.path["code"], None)
    if not registration:
        raise not_found()
    app, manifest = call.github.app, registration.manifest
    app.name, app.owner = manifest["name"], registration.owner
    app.permissions = {"metadata": "read"} | manifest.get("default_permissions", {})
    app.events = manifest.get("default_events", [])
    app.webhook_url = manifest.get("hook_attributes", {}).get("url")
    call.github.setup_url = manifest.get("setup_url")
    credentials = {
        "client_secret": secrets.token_hex(20),
        "webhook_secret": app.webhook_secret if app.webhook_url else None,
        "pem": app.private_key,
    }
    return Answer(payloads.app(call.github) | credentials, 201)


CONVERSION = Operation("POST", "/app-manifests/{code}/conversions", "nothing", convert_manifest)
PAGES = (
    ("POST", "/settings/apps/new", new_app),
    ("POST", "/organizations/{organisation}/settings/apps/new", new_app),
    ("POST", "/settings/apps/confirm/{ticket}", confirm_app),
    ("GET POST", "/apps/{slug}/installations/new", install_app),
)
