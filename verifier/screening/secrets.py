"""Secrets in the lines that a patch adds.

A finding rejects the patch, so randomness alone is never enough: hashes and ids are random too.
A value must have an issuer's format, be a private key, or be random and named as a secret.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from itertools import chain, pairwise

from verifier.languages import file_kinds
from verifier.patch.diff import FileDiff

# A line is read whole, so no pattern may read on without bound from starts that lie close together.
# The start of a value tells whether it is random. In a long one, any word may turn up by chance.
_JUDGED = 200
# Looking for a value in a file's old version takes a pass over it, so only this many get one.
_MAX_SEARCHES = 100

# As the library has them, but in linear time.
_REWRITTEN_FORMATS = {
    "NPM tokens": r"/:_authToken=\s*+(?:npm_\S+|[A-Fa-f0-9-]{36})",
    "OpenAI Token": r"sk-(?:(?!sk-|T3BlbkFJ)[\w-])*+(?<=[A-Za-z0-9]{20})T3BlbkFJ[A-Za-z0-9]{20}",
}
_NEWER_FORMATS = {
    "GitHub Token": r"github_pat_\w{22}_\w{59}",
    "Anthropic API Key": r"sk-ant-[a-z]+\d\d-[\w-]{80,}",
    "OpenAI Token": r"sk-(?:proj|svcacct|admin)-[\w-]{40,}",
    "Google API Key": r"AIza[\w-]{35}(?![\w-])",
    "Hugging Face Token": r"hf_[A-Za-z]{34}\b",
    "NPM tokens": r"npm_[A-Za-z0-9]{36}\b",
}
_KEY_HEADER = re.compile(r"BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY|PuTTY-User-Key-File-\d")
_KEY_BODY = re.compile(r"[A-Za-z0-9+/]{48}")
_NAMED_VALUES = {
    # A longer value under such a name is more often ciphertext, a cursor or an image.
    "Password or key": re.compile(
        r"""(?i)(?:secret|passw(?:or)?d|token|(?:api|access|secret|private|signing)[_-]?key)"""
        r"""["'\]]{0,2}\s{0,8}(?::\s?\w{1,10}\s?)?(?:=>|:=|[=:])\s{0,8}b?"""
        r"""(?P<quote>["'`]?)(?P<value>[^\s"'`]{16,200})(?P=quote)(?![^\s,;)}])"""
    ),
    # The fallback in getenv("API_KEY", "...") or in process.env.API_KEY || "...".
    "Default password or key": re.compile(
        r"""(?i)(?:secret|passw(?:or)?d|token|(?:api|access|secret|private|signing)[_-]?key)"""
        r"""(?:["']\s{0,8},|["')\]]{0,2}\s{1,8}(?:or|\|\||\?\?))\s{0,8}(?:default=)?"""
        r"""["'](?P<value>[^\s"']{16,}+)["']"""
    ),
    "Bearer token": re.compile(r"""["']Bearer (?P<value>[\w.+/=-]{20,}+)["']"""),
    "Password in a URL": re.compile(r"://[^\s:/@]{0,64}:(?P<value>[^\s:/@]{10,}+)@"),
    "JSON Web Token": re.compile(
        r"(?<![\w-])(?>[\w-]*?\beyJ)[\w-]{10,}+\.eyJ[\w-]{10,}+\.(?P<value>[\w-]{32,})"
    ),
}
# As Django generates it: too rich in punctuation to be told from an expression by the rules above.
_DJANGO_KEY = re.compile(r"""SECRET_KEY\b.{0,40}?["']([a-z0-9!@#$%^&*()_=+-]{50})["']""")
_MASKED = re.compile(r"(?i)x{6}|0{12}|\.{3}")
_DUMMY = re.compile(
    r"(?i)example|sample|dummy|fake|test|mock|placeholder|change_?me|redacted|your|not_?a?_?real"
    r"|abcdef|123456"
)
_INTERPOLATED = re.compile(r"[{}<>()\[\]]|^[$%/.~]|://")
_EXAMPLE_PATH = re.compile(r"(?i)(^|[/._-])(examples?|samples?|fixtures?)([/._-]|$)")


def find_secrets(file: FileDiff) -> Iterator[tuple[int, str]]:
    """The number of each added line that holds a new secret, and what kind it is."""
    path = file.path
    illustrative = (
        file_kinds.is_test(path) or file_kinds.is_docs(path) or bool(_EXAMPLE_PATH.search(path))
    )
    by_name = not (illustrative or file_kinds.is_lock_file(path))

    def secrets_in(text: str) -> Iterator[tuple[str, str]]:
        yield from _issued(text, illustrative, file.stop_if_cancelled)
        yield from _named(text, path, file.stop_if_cancelled) if by_name else ()

    keys, held = dict(_private_keys(file)), _OldValues(file, secrets_in)
    for line in file.added:
        key = [("Private Key", keys[line.number])] if line.number in keys else []
        # A value that the file already held was moved, not leaked.
        new = (kind for kind, value in chain(key, secrets_in(line.text)) if value not in held)
        if kind := next(new, None):
            yield line.number, kind


class _OldValues:
    """What a file held before the patch. The first values are searched for; then all are listed."""

    def __init__(self, file: FileDiff, find: Callable[[str], Iterator[tuple[str, str]]]) -> None:
        self._file, self._find = file, find
        self._searched: dict[str, bool] = {}

    def __contains__(self, value: str) -> bool:
        if value not in self._searched and len(self._searched) < _MAX_SEARCHES:
            self._searched[value] = value.encode() in (self._file.old_content or b"")
        found = self._searched.get(value)
        return value in self._listed if found is None else found

    @cached_property
    def _listed(self) -> set[str]:
        text = (self._file.old_content or b"").decode("utf-8", "replace")
        found = {value for line in text.split("\n") for _, value in self._find(line)}
        return found.union(body for _, body in _keys_in(text))


def holds_issued_secret(text: str) -> bool:
    """Whether the text holds a key in a format that some service issues, and not a dummy."""
    return any(_issued(text, illustrative=True))


def without_issued_secrets(text: str) -> str:
    """Hide all that has an issuer's format. Hiding a dummy costs nothing, so none is spared."""
    for _, pattern in _issuer_formats():
        # Some formats match only the start of a longer token.
        text = re.sub(rf"(?:{pattern.pattern})[\w-]*", "[hidden]", text, flags=pattern.flags)
    return text


def _private_keys(file: FileDiff) -> Iterator[tuple[int, str]]:
    """Where each key's body starts. A header alone is no key, and a new key may reuse one."""
    if not any(_KEY_BODY.search(line.text) for line in file.added):
        return
    yield from _keys_in((file.new_content or b"").decode("utf-8", "replace"))


def _keys_in(text: str) -> Iterator[tuple[int, str]]:
    line, counted = 1, 0
    for header in _KEY_HEADER.finditer(text):
        body = _KEY_BODY.search(text, header.end(), header.end() + 300)
        if body and not _MASKED.search(body[0]):
            line += text.count("\n", counted, body.start())
            counted = body.start()
            yield line, body[0]


def _issued(
    text: str, illustrative: bool, stop_if_cancelled: Callable[[], None] = lambda: None
) -> Iterator[tuple[str, str]]:
    for kind, match in _matches(_issuer_formats(), text, stop_if_cancelled):
        value, start, end = match[0], *match.span()
        inside_blob = value[0].isalnum() and text[max(start - 1, 0) : start].isalnum()
        if kind == "AWS Access Key" and value.isupper():
            inside_blob = inside_blob or text[end : end + 1].isalnum()
        # A line of .npmrc shows that it is an example by its host, or by a comment.
        margin = _JUDGED // 2 if value.startswith("/:") else 0
        judged = text[max(start - margin, 0) : min(end + margin, start + _JUDGED)]
        dummy = illustrative and (_DUMMY.search(judged) or _entropy(value[-16:]) < 2.5)
        if not (inside_blob or dummy or _MASKED.search(judged)):
            yield kind, value


def _named(
    text: str, path: str, stop_if_cancelled: Callable[[], None]
) -> Iterator[tuple[str, str]]:
    for key in _DJANGO_KEY.findall(text):
        if _entropy(key) > 4.4 and not (_DUMMY.search(key) or "insecure" in key):
            yield "Django secret key", key
    for kind, match in _matches(_NAMED_VALUES.items(), text, stop_if_cancelled):
        value = match["value"]
        is_expression = match.groupdict().get("quote") == "" and file_kinds.is_code(path)
        if not is_expression and _looks_random(value[:_JUDGED]):
            yield kind, value


def _matches(
    patterns: Iterable[tuple[str, re.Pattern[str]]],
    text: str,
    stop_if_cancelled: Callable[[], None],
) -> Iterator[tuple[str, re.Match[str]]]:
    for kind, pattern in patterns:
        stop_if_cancelled()
        for match in pattern.finditer(text):
            stop_if_cancelled()
            yield kind, match


def _looks_random(value: str) -> bool:
    """Words and names change between letters, capitals and digits far less often than keys do."""
    if _DUMMY.search(value) or _MASKED.search(value) or _INTERPOLATED.search(value):
        return False
    if not (value.isascii() and re.search(r"\d", value) and re.search(r"[A-Za-z]", value)):
        return False
    kinds = [(char.isdigit(), char.isupper()) for char in value if char.isalnum()]
    # A capital followed by lower case is how words begin.
    switches = sum(a != b and (a, b) != ((False, True), (False, False)) for a, b in pairwise(kinds))
    return _entropy(value) >= 3 and switches >= 0.28 * len(value)


def _entropy(value: str) -> float:
    shares = (count / len(value) for count in Counter(value).values())
    return -sum(share * math.log2(share) for share in shares)


@cache
def _issuer_formats() -> tuple[tuple[str, re.Pattern[str]], ...]:
    """Takes only the library's patterns. Its scanner has global state, and uses the network."""
    from detect_secrets.plugins import (
        aws,
        azure_storage_key,
        discord,
        github_token,
        gitlab_token,
        mailchimp,
        pypi_token,
        sendgrid,
        slack,
        square_oauth,
        stripe,
        telegram_token,
    )

    detectors = (
        aws.AWSKeyDetector(),
        azure_storage_key.AzureStorageKeyDetector(),
        discord.DiscordBotTokenDetector(),
        github_token.GitHubTokenDetector(),
        gitlab_token.GitLabTokenDetector(),
        mailchimp.MailchimpDetector(),
        pypi_token.PypiTokenDetector(),
        sendgrid.SendGridDetector(),
        slack.SlackDetector(),
        square_oauth.SquareOAuthDetector(),
        stripe.StripeDetector(),
        telegram_token.TelegramBotTokenDetector(),
    )
    return (
        *((one.secret_type, pattern) for one in detectors for pattern in one.denylist),
        *((kind, re.compile(pattern)) for kind, pattern in _REWRITTEN_FORMATS.items()),
        *((kind, re.compile(pattern)) for kind, pattern in _NEWER_FORMATS.items()),
    )
