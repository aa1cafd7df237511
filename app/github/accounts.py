"""Reads an account from GitHub's JSON, where a deleted account is null."""

from app.github.connection import Json
from app.github.events import GHOST


def login_of(account: Json | None) -> str:
    return str((account or {}).get("login") or GHOST)


def is_bot(account: Json | None) -> bool:
    return (account or {}).get("type") == "Bot"
