import re

from app.policy import Policy, parse_policy
from tests.support.repos import make_repo

PROJECT = {
    "web/package.json": '{"scripts": {"test": "node --test", "lint": "echo untidy; exit 1"}}',
    "web/a.test.js": "require('node:test')('adds', () => {})\n",
}


def test_it_tries_the_checks_and_writes_what_it_found(proofpatch, tmp_path):
    repo = make_repo(tmp_path / "repo", PROJECT)
    ran = proofpatch("init", "--repo", repo / "web", "--json")
    checks = {check["name"]: check for check in ran.json["checks"]}
    assert (ran.status, checks["test"]["result"]) == (0, "runs: 1 passed")
    assert (checks["lint"]["result"], "untidy" in checks["lint"]["log"]) == (
        "fails with status 1",
        True,
    )

    text = (repo / ".github/proofpatch.yml").read_text()
    assert parse_policy(text.encode()) == Policy(environment={"workdir": "web"})
    uncommented = parse_policy(re.sub(r"# (?=[a-z]+: )", "", text).encode())
    assert uncommented.checks.test == checks["test"]["command"]
    assert uncommented.budget == Policy().budget


def test_it_writes_the_file_even_if_nothing_can_be_tried(proofpatch, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    repo = make_repo(tmp_path / "repo", PROJECT)
    status, out, _ = proofpatch("init", "--repo", repo / "web")
    assert (status, "The checks could not be tried" in out) == (0, True)
    assert (repo / ".github/proofpatch.yml").exists()


def test_it_overwrites_only_by_force(proofpatch, tmp_path):
    repo = make_repo(tmp_path / "repo", {".github/proofpatch.yaml": "label: mine\n"})
    path = repo / ".github/proofpatch.yaml"
    status, _, err = proofpatch("init", "--repo", repo)
    assert (status, "--force" in err, path.read_text()) == (1, True, "label: mine\n")
    assert proofpatch("init", "--repo", repo, "--force").status == 0
    assert parse_policy(path.read_bytes()) == Policy()
    assert list(path.parent.iterdir()) == [path]
