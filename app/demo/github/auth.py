"""Checking App JWTs and installation tokens."""

import time
from collections.abc import Mapping
from functools import cache

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from app.demo.github.state import GitHubState, Refusal, Repo, Token, not_found, now

_LEVELS = ("read", "write", "admin")


@cache
def _app_key() -> rsa.RSAPrivateKey:
    """Generate one key per process, because that is the slowest part of starting a stand-in."""
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def app_key_pem() -> str:
    form = serialization.PrivateFormat.TraditionalOpenSSL  # as GitHub hands them out
    pem = _app_key().private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption())
    return pem.decode()


def check_jwt(github: GitHubState, authorization: str) -> None:
    try:
        claims = jwt.decode(
            authorization.removeprefix("Bearer "),
            _app_key().public_key(),
            algorithms=["RS256"],
            issuer=[str(github.app.id), github.app.client_id],
            options={"require": ["iat", "exp", "iss"]},
        )
    except jwt.InvalidTokenError as error:
        raise Refusal(401, f"A JSON web token could not be decoded: {error}") from None
    if claims["exp"] > time.time() - github.clock_behind + 600:
        raise Refusal(401, "'Expiration time' claim ('exp') is too far in the future")


def find_token(github: GitHubState, secret: str) -> Token:
    token = github.tokens.get(secret)
    if not token or token.expires_at <= now() or token.installation_id not in github.installations:
        raise Refusal(401, "Bad credentials")
    if time.monotonic() < token.known_from:
        raise Refusal(401, "Bad credentials")
    if github.installations[token.installation_id].suspended:
        raise Refusal(403, "This installation has been suspended")
    return token


def reachable(github: GitHubState, token: Token) -> list[int]:
    installed = github.installations[token.installation_id].repository_ids
    return sorted(installed.intersection(token.repository_ids or installed))


def grants(permissions: Mapping[str, str], name: str, level: str) -> bool:
    return name in permissions and _LEVELS.index(permissions[name]) >= _LEVELS.index(level)


def check_access(github: GitHubState, token: Token, repo: Repo, needs: str) -> None:
    if repo.id not in reachable(github, token):
        raise not_found()
    name, level = needs.split("=")
    if not grants(token.permissions, name, level):
        raise not_accessible(needs)
    if level == "write" and repo.archived:
        raise Refusal(403, "Repository was archived so is read-only.")


def not_accessible(needs: str) -> Refusal:
    headers = {"X-Accepted-GitHub-Permissions": needs}
    return Refusal(403, "Resource not accessible by integration", headers=headers)
