import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tests.support.repos import git, make_repo
from verifier.evidence import signing
from verifier.evidence.document import Evidence

PATCH = b"--- a/README.md\n+++ b/README.md\n@@ -1 +1 @@\n-Hello\n+Hello there\n"


@pytest.fixture
def sign(proofpatch, tmp_path, monkeypatch):
    """Verify a patch under a policy, and sign the evidence with these fields changed."""
    monkeypatch.chdir(make_repo(tmp_path / "repo", {"README.md": "Hello\n"}))
    key = signing.load_private_key(signing.private_pem(Ed25519PrivateKey.generate()))
    (tmp_path / "key").write_bytes(signing.public_pem(key))
    (tmp_path / "patch").write_bytes(PATCH)

    def sign(policy="", **changes):
        (tmp_path / "policy").write_text(policy)
        found = proofpatch("verify", "--patch", "../patch", "--config", "../policy", "--json").json
        (tmp_path / "bundle").write_bytes(signing.sign(Evidence(**found | changes), PATCH, key))

    return sign


def test_check_needs_the_signers_key(proofpatch, sign, tmp_path):
    sign()
    status, out, _ = proofpatch("evidence", "check", "../bundle", "--key", "../key")
    assert status == 0
    assert out.startswith("The signature is good.\n\nPassed: low risk")

    other = signing.load_private_key(signing.private_pem(Ed25519PrivateKey.generate()))
    (tmp_path / "key").write_bytes(signing.public_pem(other))
    ran = proofpatch("evidence", "check", "../bundle", "--key", "../key", "--json")
    assert (ran.status, ran.json["outcome"]) == (1, "error")
    assert "another key signed it" in ran.json["error"]


def test_replay_uses_the_bundles_policy_only_if_it_is_signed(proofpatch, sign):
    sign("protected: README.md")
    git(".", "commit", "--allow-empty", "--message", "Later")
    ran = proofpatch("evidence", "replay", "../bundle", "--key", "../key", "--json")
    assert (ran.status, ran.json["outcome"]) == (0, "reproduced")
    ran = proofpatch("evidence", "replay", "../bundle", "--json")
    assert ran.status == 2
    assert ran.json["differences"] == ["The verdict is passed; the bundle says rejected."]


def test_replay_notices_evidence_about_another_tree(proofpatch, sign):
    sign(tree="0" * 40)
    status, _, err = proofpatch("evidence", "replay", "../bundle")
    assert (status, f"the bundle says {'0' * 40}" in err) == (2, True)


def test_replay_needs_the_base_commit(proofpatch, sign):
    sign(base_commit="1" * 40)
    status, _, err = proofpatch("evidence", "replay", "../bundle")
    assert (status, "has no commit '1111" in err) == (1, True)
