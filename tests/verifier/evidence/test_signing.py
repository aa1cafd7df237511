import base64
import json

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tests.support.evidence import evidence
from verifier.evidence import signing
from verifier.evidence.signing import SigningError

PATCH = b"diff --git \xff\0"


@pytest.fixture
def key():
    return signing.load_private_key(signing.private_pem(Ed25519PrivateKey.generate()))


def test_a_bundle_gives_back_its_evidence_and_patch(key):
    bundle = signing.sign(evidence(), PATCH, key)
    public = signing.load_public_key(signing.public_pem(key).decode().encode("utf-16"))
    assert signing.check(bundle, public) == (evidence(), PATCH)
    assert signing.check(bundle.decode().encode("utf-8-sig"), public).patch == PATCH


def test_it_is_standard_dsse_and_in_toto(key):
    envelope = json.loads(signing.sign(evidence(), PATCH, key))
    payload = base64.b64decode(envelope["payload"])
    signed = f"DSSEv1 28 application/vnd.in-toto+json {len(payload)} ".encode() + payload
    key.public_key().verify(base64.b64decode(envelope["signatures"][0]["sig"]), signed)
    statement = json.loads(payload)
    assert statement["_type"] == "https://in-toto.io/Statement/v1"
    assert statement["subject"][0]["digest"] == {"gitTree": evidence().tree}


def test_an_altered_verdict_or_another_signer_is_refused(key):
    envelope = json.loads(signing.sign(evidence(verdict="rejected"), PATCH, key))
    payload = base64.b64decode(envelope["payload"]).replace(b"rejected", b"proven")
    altered = json.dumps(envelope | {"payload": base64.b64encode(payload).decode()}).encode()
    foreign = signing.sign(
        evidence(),
        PATCH,
        signing.load_private_key(signing.private_pem(Ed25519PrivateKey.generate())),
    )
    unsigned = json.dumps(envelope | {"signatures": []}).encode()
    for bundle in (altered, foreign, unsigned):
        with pytest.raises(SigningError, match="does not match"):
            signing.check(bundle, key.public_key())


@pytest.mark.parametrize("bundle", [b"", b"[]", b"\xff", b"[" * 100_000, b'{"payload": "x"}'])
def test_other_files_are_not_bundles(key, bundle):
    with pytest.raises(SigningError, match="not an evidence bundle"):
        signing.check(bundle, key.public_key())


def test_keys_of_the_wrong_kind(key):
    with pytest.raises(SigningError, match="not a PEM public key"):
        signing.load_public_key(signing.private_pem(Ed25519PrivateKey.generate()))
    with pytest.raises(SigningError, match="not an unencrypted PEM private key"):
        signing.load_private_key(signing.public_pem(key))
