"""The operator's proxy, package index and CA settings, which set-up gets but its image does not."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sandbox.redaction import hide

_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
_INDEXES = (
    "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST", "UV_DEFAULT_INDEX", "UV_INDEX",
    "UV_INDEX_URL", "NPM_CONFIG_REGISTRY", "YARN_NPM_REGISTRY_SERVER", "COREPACK_NPM_REGISTRY",
    "CONDA_CHANNEL_ALIAS", "GOPROXY", "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOSUMDB",
    "GOINSECURE", "CARGO_MIRROR_URL", "MAVEN_MIRROR_URL",
)  # fmt: skip
# Each of Cargo's registries has variables of its own. The token of crates.io is for publishing.
_CARGO_REGISTRY = re.compile(r"CARGO_REGISTRIES_(?!CRATES_IO_)\w+_(INDEX|TOKEN)")
_CA_SETTINGS = (
    "SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO",
)  # fmt: skip
_USER_INFO = re.compile(r"://([^/\s]+)@")


@dataclass(frozen=True)
class Registries:
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    ca_bundle: bytes = field(default=b"", repr=False)

    @classmethod
    def from_environment(cls, environ: Mapping[str, str]) -> "Registries":
        variables = {
            name: value
            for name, value in environ.items()
            if name.upper() in (*_PROXIES, *_INDEXES) or _CARGO_REGISTRY.fullmatch(name)
        }
        bundles = (Path(environ[name]) for name in _CA_SETTINGS[:3] if environ.get(name))
        return cls(variables, next((path.read_bytes() for path in bundles if path.is_file()), b""))

    @property
    def proxies(self) -> dict[str, str]:
        return {name: value for name, value in self.variables.items() if name.upper() in _PROXIES}

    @property
    def logins(self) -> list[str]:
        """The part before the @ in each address: `user:password`, or a token. Bare tokens too."""
        tokens = [v for name, v in self.variables.items() if name.endswith("_TOKEN") and v]
        return tokens + [login for v in self.variables.values() for login in _USER_INFO.findall(v)]

    def settings(self, ca_path: str) -> dict[str, str]:
        certificates = dict.fromkeys(_CA_SETTINGS, ca_path) if self.ca_bundle else {}
        return {**self.variables, **certificates}

    def redact(self, log: str) -> str:
        for login in self.logins:
            user, _, password = login.partition(":")
            log = hide(log, [password or user], "[redacted]")
            log = log.replace(f"://{login}@", "://[redacted]@")
        return log
