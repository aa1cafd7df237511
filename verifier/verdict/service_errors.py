"""Tells from an error, or from a test's reason to skip, which service a suite was looking for."""

import re
from dataclasses import dataclass

from sandbox.recipe import NAMED_SERVICES
from verifier.verdict.log_text import needs_service

# A service's own name, and those of its client libraries.
_WORDS = {
    "postgres": r"postgres|psycopg|asyncpg|pg8000|libpq|\bpg(sql|x|-pool|-protocol)?\b|\bpq:",
    "redis": r"(?<![a-z])(aio|io|hi)?redis(?!trib|cover|play|patch)|valkey|Error \d+ connecting to",
    "mysql": r"mysql|mariadb",
}
_PORT = re.compile(
    r"(?:localhost|\d+\.\d+\.\d+\.\d+|::1\]?|connecting to [\w.-]+|@[\w.-]+)(?::|', )(\d{2,5})\b"
    r"|\bport[ =:]+'?(\d{2,5})\b|\.s\.PGSQL\.(\d+)",
    re.IGNORECASE,
)
_ADDRESS = re.compile(
    r"\b(?:postgres(?:ql)?|mysql|mariadb)(?:\+\w+)?://(?:(\w+)(?::[^@\s]*)?@)?[\w.:-]+/(\w+)"
)
_USER = re.compile(r"""(?:\brole|(?:failed|denied) for user) \\?["'](\w[\w-]*)\\?["']""")
_DATABASE = re.compile(
    r"""database \\?"([\w-]+)\\?" does not exist|(?:Unknown|to) database '([\w-]+)'"""
)
# These come from a server that answers, and lacks the account or the database.
_TURNED_AWAY = {
    "postgres": r'(role|database) \\?"[\w-]+\\?" does not exist|authentication failed for user',
    "mysql": r"Access denied for user '|Unknown database '",
}
_IS_ABSENT = re.compile(
    r"(?i)\b(un|not |n't )(available|reachable|running|found|started)|\b(need|require)[sd]?\b"
    r"|\bno (\w+ )?(server|database|redis|postgres|mysql)|connect"
)
_ABOUT_A_LIBRARY = re.compile(r"(?i)import|no module|not installed|package|library|[<>]|\d\.\d\b")


@dataclass(frozen=True)
class WantedService:
    name: str
    port: int | None = None
    user: str | None = None
    database: str | None = None


def wanted_service(text: str, *, skipped: bool = False) -> WantedService | None:
    """The service that the text misses, if it is one that Proofpatch can start by name."""
    name = next((name for name, said in _TURNED_AWAY.items() if re.search(said, text)), None)
    skips_for_it = skipped and _IS_ABSENT.search(text) and not _ABOUT_A_LIBRARY.search(text)
    if not (name or skips_for_it or needs_service(text)):
        return None
    # The error itself comes last, after whatever code a traceback quotes.
    ports = [int("".join(groups)) for groups in _PORT.findall(text)]
    port = ports[-1] if ports and 0 < ports[-1] < 65_536 else None
    name = name or next((name for name, usual in NAMED_SERVICES.items() if usual == port), None)
    name = name or _last_named(text)
    if name is None:
        return None
    if name == "redis":
        return WantedService(name, port)
    address, user, database = (each.search(text) for each in (_ADDRESS, _USER, _DATABASE))
    return WantedService(
        name,
        port,
        user[1] if user else address and address[1],
        database[1] or database[2] if database else address and address[2],
    )


def _last_named(text: str) -> str | None:
    found = [
        (match.start(), name)
        for name, words in _WORDS.items()
        for match in re.finditer(words, text, re.IGNORECASE)
    ]
    return max(found)[1] if found else None
