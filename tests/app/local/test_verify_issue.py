"""`verify --issue`, and the replay of its evidence."""

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tests.support.model import call, submit_tests
from tests.support.repos import make_repo
from tests.support.shell_project import FILES, FIXED, TESTED, check, patch_of
from verifier.evidence import signing
from verifier.evidence.document import Evidence

PATCH = patch_of(FIXED | TESTED).encode()
VERIFY = ("verify", "--patch", "../patch", "--issue", "../issue")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(make_repo(tmp_path / "repo", FILES))
    (tmp_path / "issue").write_text("add subtracts\n")
    (tmp_path / "patch").write_bytes(PATCH)


def test_a_dispute_leaves_the_exit_status_alone_and_replays_with_no_model(
    proofpatch, scripted, monkeypatch, tmp_path
):
    write = call("create_file", path="tests/test_b.sh", content=check("odd", "add 2 1", 1))
    scripted([], [submit_tests("tests/test_b.sh"), write, submit_tests("tests/test_b.sh")])
    ran = proofpatch(*VERIFY, "--json")

    found = ran.json
    assert (ran.status, found["verdict"], found["tester_cost"]["steps"]) == (0, "proven", 3)
    assert found["independent"]["status"] == "disputed"
    assert [(t["id"], t["before"], t["after"]) for t in found["independent"]["tests"]] == [
        ("odd", "passed", "failed")
    ]

    monkeypatch.delenv("PROOFPATCH_MODEL")
    found["independent"]["status"] = "confirmed"
    bundle = signing.sign(Evidence(**found), PATCH, Ed25519PrivateKey.generate())
    (tmp_path / "bundle").write_bytes(bundle)
    ran = proofpatch("evidence", "replay", "../bundle", "--json")
    assert (ran.status, ran.json["same_opinion"]) == (0, False)
    assert ran.json["evidence"]["independent"]["status"] == "disputed"


def test_an_issue_needs_a_model_and_some_text(proofpatch, scripted, tmp_path):
    ran = proofpatch(*VERIFY)
    assert (ran.status, "--issue needs a model." in ran.err) == (1, True)

    scripted([])
    (tmp_path / "issue").write_text("\n")
    ran = proofpatch(*VERIFY)
    assert (ran.status, "no visible text" in ran.err) == (1, True)
