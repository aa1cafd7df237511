import io
import os
import pty
import sys

import pytest

from tests.support.repos import git, make_repo

FILES = {"README.md": "Hello\n", "pkg/run.sh": "echo 1\n", "pkg/NOTES.md": "Notes\n"}
# A project with nothing to install, so that its one container starts at once.
SHELL_POLICY = "checks: {test: sh pkg/run.sh}\n"


def change(path, old, new):
    return f"--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-{old}\n+{new}\n"


DOCS = change("README.md", "Hello", "Hello there")


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "repo", FILES)


@pytest.fixture
def verify(proofpatch, tmp_path):
    def verify(repo, patch, *more):
        (tmp_path / "x.patch").write_text(patch)
        return proofpatch("verify", "--repo", repo, "--patch", tmp_path / "x.patch", *more)

    return verify


def commit(repo, path, text):
    (repo / path).parent.mkdir(exist_ok=True)
    (repo / path).write_text(text)
    git(repo, "add", "--all")
    git(repo, "commit", "--message", "Change")


def everything_in(directory):
    return {path: path.stat().st_mtime_ns for path in directory.rglob("*")}


def test_a_low_risk_patch_needs_no_docker_and_leaves_no_trace(verify, repo, monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    os.utime(repo / "README.md")  # would make a plain `git status` rewrite the index
    before = everything_in(repo)
    status, out, err = verify(repo, DOCS)
    assert (status, err) == (0, "")
    assert out.startswith("Passed: low risk, so the patch was read and nothing was run.\n")
    assert everything_in(repo) == before


def test_the_checks_run_in_a_container_under_the_given_policy(verify, repo, tmp_path):
    (tmp_path / "policy.yml").write_text(SHELL_POLICY)
    patch = change("pkg/run.sh", "echo 1", "exit 3")
    ran = verify(repo, patch + DOCS, "--config", tmp_path / "policy.yml", "--json")
    assert (ran.status, ran.json["verdict"]) == (2, "rejected")
    assert [check["command"] for check in ran.json["checks"]] == ["sh pkg/run.sh"]


def test_standard_input(proofpatch, repo, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(DOCS.encode())))
    ran = proofpatch("verify", "--repo", repo, "--patch", "-", "--json")
    assert [file["path"] for file in ran.json["files"]] == ["README.md"]


def test_an_empty_patch_says_so(verify, repo):
    status, out, _ = verify(repo, "")
    assert (status, out.splitlines()[0]) == (0, "Passed: the patch changes nothing.")


def test_uncommitted_work_is_mentioned(verify, repo):
    (repo / "pkg/run.sh").write_text("echo 2\n")
    assert verify(repo, DOCS).err == "Uncommitted work is left out: pkg/run.sh.\n"


def test_a_branch_is_judged_from_where_it_began_under_the_policy_there(proofpatch, repo):
    commit(repo, ".github/proofpatch.yml", "protected: pkg/\n")
    began = git(repo, "rev-parse", "HEAD")
    commit(repo, "README.md", "Main moved on\n")
    git(repo, "switch", "--detach", began)
    commit(repo, ".github/proofpatch.yml", "")
    commit(repo, "pkg/run.sh", "echo 2\n")
    ran = proofpatch("verify", "--repo", repo, "--base", "main", "--json")
    assert (ran.status, ran.json["verdict"], ran.json["base_commit"]) == (2, "rejected", began)
    assert [guard["path"] for guard in ran.json["guards"]] == ["pkg/run.sh"]


def test_subdirectories_worktrees_and_shallow_or_bare_clones(verify, proofpatch, repo, tmp_path):
    commit(repo, "CHANGES.md", "One\n")
    git(repo, "worktree", "add", "--detach", tmp_path / "work tree")
    git(repo, "clone", "--depth=1", repo.as_uri(), tmp_path / "shallow")
    git(repo, "clone", "--bare", repo, tmp_path / "bare")
    for place in ("repo/pkg", "work tree", "shallow", "bare"):
        assert verify(tmp_path / place, DOCS, "--json").json["verdict"] == "passed"
    relative = verify(repo / "pkg", change("NOTES.md", "Notes", "More"), "--json")
    assert relative.json["files"][0]["path"] == "pkg/NOTES.md"
    _, _, err = proofpatch("verify", "--repo", tmp_path / "shallow", "--base", "HEAD~1")
    assert "git fetch --unshallow" in err


def test_a_partial_clone_is_told_how_to_complete_itself(verify, repo, tmp_path):
    commit(repo, "CHANGES.md", "One\n")
    commit(repo, "CHANGES.md", "Two\n")
    git(repo, "config", "uploadpack.allowFilter", "true")
    git(repo, "clone", "--filter=blob:none", repo.as_uri(), partial := tmp_path / "partial")
    # An older git would fetch what it lacks while we wait.
    git(partial, "remote", "set-url", "origin", tmp_path / "gone")

    assert "`git fetch --refetch --no-filter`" in verify(partial, DOCS).err

    git(partial, "remote", "set-url", "origin", repo.as_uri())
    git(partial, "fetch", "--refetch", "--no-filter")
    assert verify(partial, DOCS, "--json").json["verdict"] == "passed"


def test_what_cannot_be_judged_is_an_error(verify, proofpatch, repo, tmp_path):
    git(tmp_path, "init", "unborn")
    (tmp_path / "typo.yml").write_text("\nchekcs:\n")
    for ran, message in [
        (verify(tmp_path / "absent", DOCS), "is not a directory"),
        (verify(tmp_path / "unborn", DOCS), "has no commit yet"),
        (verify(repo, change("README.md", "Other", "x")), "does not apply to README.md"),
        (verify(repo, DOCS, "--config", tmp_path / "typo.yml"), "typo.yml, line 2: unknown key"),
        (proofpatch("verify", "--repo", repo, "--patch", "absent"), "Cannot read the patch absent"),
        (proofpatch("verify", "--repo", repo, "--base", "--all"), "has no commit '--all'"),
    ]:
        assert (ran.status, ran.out) == (1, "")
        assert message in ran.err


@pytest.mark.parametrize(
    ("options", "typed", "installed"),
    [([], None, False), (["--allow-setup"], None, True), ([], "y", True), ([], "", False)],
)
def test_new_dependencies_need_a_yes(verify, tmp_path, monkeypatch, options, typed, installed):
    policy = "environment: {setup: []}\nchecks: {test: 'true'}\n"
    repo = make_repo(tmp_path / "repo", {"Gemfile": "one\n", ".github/proofpatch.yml": policy})
    keyboard, line = pty.openpty()
    with os.fdopen(keyboard, "wb", buffering=0) as keys, os.fdopen(line) as terminal:
        if typed is not None:
            keys.write(f"{typed}\n".encode())
            monkeypatch.setattr(sys, "stdin", terminal)
            monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
        ran = verify(repo, change("Gemfile", "one", "two"), "--json", *options)
    assert ran.json["new_setup"] == installed
    assert ("--allow-setup would install them" in ran.err) != installed
