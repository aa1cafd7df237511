"""Users, the App and its installations, as JSON."""

from urllib.parse import quote

from app.demo.github.payloads.fields import EPOCH, each, id_of, ids, links
from app.demo.github.state import GitHubState, Installation, Json

_USER_LINKS = "avatar events followers following gists organizations received_events repos starred"


def user(github: GitHubState, login: str) -> Json:
    return {
        **ids(id_of(login)),
        **links(f"{github.api_url}/users/{quote(login)}", f"{_USER_LINKS} subscriptions"),
        "login": login,
        "type": "Bot" if login.endswith("[bot]") else "User",
        "html_url": f"{github.url}/{quote(login)}",
        "gravatar_id": "",
        "site_admin": False,
    }


def app(github: GitHubState) -> Json:
    return {
        **ids(github.app.id),
        **each("created_at updated_at", EPOCH),
        **each("html_url external_url", f"{github.url}/apps/{github.app.slug}"),
        "slug": github.app.slug,
        "name": github.app.name,
        "client_id": github.app.client_id,
        "owner": user(github, github.app.owner),
        "description": None,
        "permissions": github.app.permissions,
        "events": github.app.events,
    }


def installation(github: GitHubState, installed: Installation) -> Json:
    return {
        **each("created_at updated_at", EPOCH),
        **each("single_file_name suspended_by", None),
        "id": installed.id,
        "app_id": github.app.id,
        "app_slug": github.app.slug,
        "account": user(github, installed.owner),
        "target_id": id_of(installed.owner),
        "target_type": "User",
        "repository_selection": "selected",
        "access_tokens_url": f"{github.api_url}/app/installations/{installed.id}/access_tokens",
        "repositories_url": f"{github.api_url}/installation/repositories",
        "html_url": f"{github.url}/settings/installations/{installed.id}",
        "permissions": github.app.permissions,
        "events": github.app.events,
        "suspended_at": EPOCH if installed.suspended else None,
    }
