"""Evidence as a signed bundle: an in-toto Statement in a DSSE envelope, with Ed25519."""

import base64
import hashlib
import json
from typing import Literal, NamedTuple

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import BaseModel, Field, ValidationError

from verifier.evidence.document import Evidence

PAYLOAD_TYPE = "application/vnd.in-toto+json"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "urn:proofpatch:evidence:v1"


class SigningError(Exception):
    """A bundle or a key cannot be used. The message is fit to show to a user."""


class Attestation(NamedTuple):
    evidence: Evidence
    patch: bytes


class _Signature(BaseModel):
    sig: str


class _Envelope(BaseModel):
    payload_type: Literal["application/vnd.in-toto+json"] = Field(alias="payloadType")
    payload: str
    signatures: list[_Signature] = Field(max_length=20)


class _Predicate(BaseModel):
    evidence: Evidence
    patch: str


class _Statement(BaseModel):
    statement_type: Literal["https://in-toto.io/Statement/v1"] = Field(alias="_type")
    subject: list[object]
    predicate_type: Literal["urn:proofpatch:evidence:v1"] = Field(alias="predicateType")
    predicate: _Predicate


def sign(evidence: Evidence, patch: bytes, key: Ed25519PrivateKey) -> bytes:
    """The bundle, as JSON. `patch` turns the evidence's base commit into its tree."""
    statement = {
        "_type": STATEMENT_TYPE,
        "subject": _subject(evidence, patch),
        "predicateType": PREDICATE_TYPE,
        "predicate": {"evidence": evidence.model_dump(mode="json"), "patch": _encode(patch)},
    }
    payload = json.dumps(statement, separators=(",", ":")).encode()
    signature = {"keyid": key_id(key.public_key()), "sig": _encode(key.sign(_signed(payload)))}
    envelope = {"payloadType": PAYLOAD_TYPE, "payload": _encode(payload), "signatures": [signature]}
    return json.dumps(envelope, indent=2).encode() + b"\n"


def check(bundle: bytes, public_key: Ed25519PublicKey) -> Attestation:
    """What the bundle says, if this key signed it. Nothing in it is parsed before that."""
    envelope = _envelope(bundle)
    payload = _decode(envelope.payload)
    for signature in envelope.signatures:
        try:
            public_key.verify(_decode(signature.sig), _signed(payload))
        except InvalidSignature:
            continue
        return _attestation(payload)
    raise SigningError(
        "The signature does not match: the bundle was altered, or another key signed it."
    )


def read_unchecked(bundle: bytes) -> Attestation:
    """What the bundle claims, whoever wrote it."""
    return _attestation(_decode(_envelope(bundle).payload))


def private_pem(key: Ed25519PrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def load_private_key(pem: bytes) -> Ed25519PrivateKey:
    try:
        key = serialization.load_pem_private_key(pem, password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm) as error:
        raise SigningError("The signing key is not an unencrypted PEM private key.") from error
    if not isinstance(key, Ed25519PrivateKey):
        raise SigningError("The signing key is not an Ed25519 key.")
    return key


def load_public_key(pem: bytes) -> Ed25519PublicKey:
    try:
        key = serialization.load_pem_public_key(pem.decode(json.detect_encoding(pem)).encode())
    except (ValueError, UnsupportedAlgorithm) as error:
        raise SigningError("The key is not a PEM public key (BEGIN PUBLIC KEY).") from error
    if not isinstance(key, Ed25519PublicKey):
        raise SigningError("The key is not an Ed25519 key.")
    return key


def public_pem(key: Ed25519PrivateKey) -> bytes:
    return key.public_key().public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    )


def key_id(key: Ed25519PublicKey) -> str:
    return hashlib.sha256(key.public_bytes_raw()).hexdigest()


def _signed(payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding, which binds the payload to its type."""
    return b"DSSEv1 %d %b %d %b" % (len(PAYLOAD_TYPE), PAYLOAD_TYPE.encode(), len(payload), payload)


def _subject(evidence: Evidence, patch: bytes) -> list[object]:
    return [
        {"name": "tree", "digest": {"gitTree": evidence.tree}},
        {"name": "patch", "digest": {"sha256": hashlib.sha256(patch).hexdigest()}},
    ]


def _envelope(bundle: bytes) -> _Envelope:
    try:
        return _Envelope.model_validate_json(bundle.decode(json.detect_encoding(bundle)))
    except ValueError as error:
        raise SigningError("This is not an evidence bundle (a DSSE envelope in JSON).") from error


def _attestation(payload: bytes) -> Attestation:
    try:
        statement = _Statement.model_validate_json(payload)
    except ValidationError as error:
        raise SigningError("The bundle holds no evidence that this version can read.") from error
    evidence, patch = statement.predicate.evidence, _decode(statement.predicate.patch)
    if statement.subject != _subject(evidence, patch):
        raise SigningError("The bundle's subject is not the tree and patch of its evidence.")
    return Attestation(evidence, patch)


def _encode(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _decode(text: str) -> bytes:
    try:
        # DSSE allows either alphabet.
        return base64.b64decode(text.replace("-", "+").replace("_", "/"), validate=True)
    except ValueError as error:
        raise SigningError("The bundle is damaged: a field is not base64.") from error
