"""The webhooks about an installation, which belong to no repository."""

from app.demo.github import payloads
from app.demo.github.state import (
    GitHubState,
    Installation,
)


def send_installation_webhook(
    github: GitHubState, installed: Installation, event: str, action: str, **details: object
) -> None:
    shown = {"installation": payloads.installation(github, installed)}
    sender = {"sender": payloads.user(github, installed.owner)}
    github.send(event, {"action": action, **shown, **sender, **details})
