"""The stand-in's state as GitHub's JSON, with every field that GitHub's schemas require."""

from app.demo.github.payloads.accounts import app, installation, user
from app.demo.github.payloads.checks import CheckPayloads
from app.demo.github.payloads.conversations import ConversationPayloads
from app.demo.github.payloads.fields import ids, timestamp

__all__ = ["Payloads", "app", "ids", "installation", "timestamp", "user"]


class Payloads(ConversationPayloads, CheckPayloads):
    """Renders the objects of one repository."""
