"""Which committed files are kept from the model."""

import re
from collections.abc import Iterable, Sequence

from pathspec import GitIgnoreSpec

_SETTINGS = re.compile(
    r"\.env([._-].*)?|.*\.env|\.envrc|[._]netrc|\.pypirc|\.git-credentials|\.pgpass|\.dev\.vars"
    r"|.*\.tfstate(\.backup)?"
)
_KEYS = re.compile(
    r"id_(rsa|dsa|ecdsa|ed25519)|.*\.(key|p12|pfx|jks|keystore)|.*(key|private).*\.pem"
    r"|credentials(\.json)?|secrets?\.(json|ya?ml|toml)|service[-_]?account.*\.json|\.htpasswd"
)
_HARMLESS = re.compile(r"example|sample|template|\.dist$|\.defaults?$|\.schema$|pub(lic|key)")
_CODE = re.compile(r"\.(py|[cm]?[jt]sx?|md|rst)$")
# A suite needs its throw-away keys in order to run.
_TEST_DATA = re.compile(r"(^|/)(tests?|testing|spec|__tests__|(__)?fixtures(__)?|testdata)/")
_SETTING = re.compile(r"""\W*(?:export )?([\w.-]+)["']?\s*[=:]\s*["']?([^\s"']{6,})""")
_SECRET_NAME = re.compile(r"key|token|secret|pass|pwd|auth|credential|dsn|salt", re.IGNORECASE)


def secret_files(paths: Iterable[str], patterns: Sequence[str] = ()) -> list[str]:
    """Return the secret paths. Policy's patterns take precedence, and ! marks one as safe."""
    spec = GitIgnoreSpec.from_lines(patterns)
    found = []
    for path in paths:
        listed = spec.check_file(path).include if patterns else None
        if _looks_secret(path.lower()) if listed is None else listed:
            found.append(path)
    return found


def secret_values(content: str) -> set[str]:
    """What in a secret file is itself secret, as against settings such as HOST=localhost."""
    values = set()
    for line in map(str.strip, content.splitlines()):
        if setting := _SETTING.match(line):
            name, value = setting.groups()
            if _SECRET_NAME.search(name) or "@" in value:
                values.add(value)
        elif len(line) >= 16 and " " not in line:
            values.add(line)
    return values


def _looks_secret(path: str) -> bool:
    name = path.rpartition("/")[2]
    if _SETTINGS.fullmatch(name) or (_KEYS.fullmatch(name) and not _TEST_DATA.search(path)):
        return not _HARMLESS.search(name) and not _CODE.search(name)
    return False
