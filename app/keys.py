"""The App's credentials and the signing key, from the settings or the data directory."""

import json
import os
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from pydantic import SecretStr

from app.settings import PREFIX, BadSettings, Settings
from verifier.evidence.signing import SigningError, load_private_key, private_pem


@dataclass(frozen=True)
class Credentials:
    app_id: str | None = None
    private_key: str | None = field(default=None, repr=False)
    webhook_secret: str | None = field(default=None, repr=False)
    # The server's address, as set-up gave it to GitHub.
    public_url: str | None = None

    @property
    def complete(self) -> bool:
        return bool(self.app_id and self.private_key and self.webhook_secret)


def read_credentials(settings: Settings) -> Credentials:
    """Read the credentials that set-up stored. A setting overrides the stored value."""
    path = _credentials_file(settings)
    try:
        stored = Credentials(**json.loads(path.read_text())) if path.exists() else Credentials()
    except (OSError, ValueError, TypeError) as error:
        raise BadSettings(f"{path} cannot be read. Restore it, or set the App up again.") from error
    secret = settings.webhook_secret
    return Credentials(
        settings.app_id or stored.app_id,
        _pem("PRIVATE_KEY", settings.private_key) or stored.private_key,
        secret.get_secret_value() if secret else stored.webhook_secret,
        stored.public_url,
    )


def store_credentials(settings: Settings, credentials: Credentials) -> None:
    write_private(_credentials_file(settings), json.dumps(asdict(credentials)).encode())


def signing_key(settings: Settings, app_key: str) -> Ed25519PrivateKey:
    """The key that signs evidence: the configured one, or else one derived from the App's key.

    Workers with no shared disk derive the same key. It is stored, to outlive the App's key.
    """
    path = settings.data_dir / "signing-key.pem"
    given = _pem("SIGNING_KEY", settings.signing_key)
    if not given and not path.exists():
        seed = derive("".join(app_key.split()).encode(), "evidence")
        write_private(path, private_pem(Ed25519PrivateKey.from_private_bytes(seed)))
    try:
        return load_private_key(given.encode() if given else path.read_bytes())
    except (SigningError, UnicodeError):
        source = f"{PREFIX}SIGNING_KEY" if given else str(path)
        raise BadSettings(f"{source} is not an unencrypted Ed25519 key in PEM form.") from None


def derive(secret: bytes, purpose: str) -> bytes:
    info = f"proofpatch {purpose}".encode()
    return HKDF(hashes.SHA256(), 32, salt=None, info=info).derive(secret)


def write_private(path: Path, data: bytes) -> None:
    """Write the file atomically. At no point can anyone but its owner read it."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    Path(file.name).replace(path)


def _credentials_file(settings: Settings) -> Path:
    return settings.data_dir / "github-app.json"


def _pem(name: str, setting: SecretStr | None) -> str | None:
    if setting is None:
        return None
    value = setting.get_secret_value()
    if "-----BEGIN" in value:
        return value.replace("\\n", "\n")  # as one-line environment files hold it
    try:
        return Path(value).expanduser().read_text()
    except (OSError, ValueError, RuntimeError):
        raise BadSettings(f"{PREFIX}{name} is neither PEM text nor a readable file.") from None
