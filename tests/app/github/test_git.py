"""Trees, commits and branches, and fetching them with real git."""

import base64
import os
import subprocess
from unittest.mock import ANY

import pytest

from app.github.errors import GitHubRefused
from app.github.git_data import BranchRule, TreeEntry


def git(directory, *arguments, token=None):
    environment = {"PATH": os.environ["PATH"], "GIT_TERMINAL_PROMPT": "0"}
    options = ["-c", "user.name=maintainer", "-c", "user.email=maintainer@example.com"]
    if token:
        login = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        options += ["-c", f"http.extraHeader=Authorization: Basic {login}"]
    command = ["git", "-C", directory, *options, *arguments]
    return subprocess.check_output(command, env=environment, text=True).strip()


def test_the_published_tree_is_the_one_that_git_computes(hub, hosted, repo, tmp_path):
    git(tmp_path, "clone", "-q", repo.info().clone_url, ".", token=repo.read_token())
    base = git(tmp_path, "rev-parse", "HEAD^{tree}")
    git(tmp_path, "rm", "-qr", "docs", "README.md")
    files = {
        "logo.png": b"\x89PNG\0\xff",
        "latin.txt": b"caf\xe9\n",
        "é #1/crlf.txt": b"\xef\xbb\xbfone\r\n",
        "empty": b"",
        "docs": b"A directory once\n",
        "README.md/index.md": b"A file once\n",
        **{f"many/{count}.txt": b"%d" % count for count in range(120)},
    }
    for path, content in (files | {"run": b"#!/bin/sh\n"}).items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_bytes(content)
    (tmp_path / "run").chmod(0o755)
    (tmp_path / "link").symlink_to("src/widget.py")
    git(tmp_path, "add", "-A")
    git(tmp_path, "update-index", "--add", "--cacheinfo", f"160000,{'a' * 40},vendor")
    entries = [
        *(TreeEntry(path, content=content) for path, content in files.items()),
        TreeEntry("run", "100755", b"#!/bin/sh\n"),
        TreeEntry("link", "120000", b"src/widget.py"),
        TreeEntry("vendor", "160000", sha="a" * 40),
        TreeEntry("docs/old.md"),
        TreeEntry("README.md"),
    ]
    before = len(hub.requests)
    assert repo.create_tree(base, entries) == git(tmp_path, "write-tree")
    assert sum(exchange.path.endswith("/blobs") for exchange in hub.requests[before:]) == 3
    assert repo.create_tree(base, []) == base


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (TreeEntry(".github/workflows/ci.yml", content=b"on: push"), "workflows=write"),
        (TreeEntry("absent.txt"), "BadObjectState"),
        (TreeEntry("caf\udce9", content=b"x"), "UTF-8 file names"),
        (TreeEntry("big", content=bytes(40 * 2**20 + 1)), "40 MiB"),
    ],
)
def test_a_change_that_cannot_be_published_names_its_cause(hosted, repo, entry, cause):
    with pytest.raises(GitHubRefused, match=cause):
        repo.create_tree(hosted.commit("main").tree, [entry])


def test_our_commit_is_signed_and_a_persons_is_not_ours(hosted, repo, publish):
    commit = publish()
    assert (commit.ours, commit.verified, commit.message) == (True, True, "Fix it")
    assert repo.commit(commit.sha) == commit
    theirs = repo.commit(hosted.push("proofpatch/1", {"new": "x"}))
    assert (theirs.ours, theirs.author, theirs.parents) == (False, "maintainer", (commit.sha,))


@pytest.mark.parametrize("branch", ["fix/#1+a@b", "x/installation", "50%25&é"])
def test_a_branch_from_creation_to_deletion(hosted, repo, publish, branch):
    base, commit = hosted.branches()["main"], publish(branch)
    repo.create_branch(branch, commit.sha)
    assert repo.branch_head(branch) == hosted.branches()[branch] == commit.sha
    assert repo.open_pull(branch, "main", "Fix", "").number == repo.find_pull(branch).number
    with pytest.raises(GitHubRefused, match="already exists"):
        repo.create_branch(branch, base)
    with pytest.raises(GitHubRefused, match="not a fast forward"):
        repo.move_branch(branch, base)
    repo.move_branch(branch, base, force=True)
    assert repo.branch_head(branch) == base
    repo.delete_branch(branch)
    repo.delete_branch(branch)
    assert repo.branch_head(branch) is None


def test_an_empty_repository_has_no_head(hub, github, owner):
    empty = hub.create_repository(f"{owner}/empty")
    assert github.repository(empty.installation_id, empty.id).branch_head("main") is None


def test_rules_are_listed_and_a_refused_deletion_is_not_taken_for_done(hosted, repo, publish):
    hosted.add_rule("creation", "locked/*")
    hosted.add_rule("deletion", "kept/*")
    assert repo.branch_rules("locked/#1") == [BranchRule("creation", {}, ANY)]
    assert repo.branch_rules("free") == []
    with pytest.raises(GitHubRefused, match="rule violations"):
        publish("locked/#1")
    publish("kept/1")
    with pytest.raises(GitHubRefused, match="rule violations"):
        repo.delete_branch("kept/1")


def test_a_local_repository_is_hosted_and_a_forks_pull_is_fetched(hub, github, owner, tmp_path):
    git(tmp_path, "init", "-q")
    git(tmp_path, "commit", "-q", "--allow-empty", "-m", "Start")
    hosted = hub.create_repository(f"{owner}/local", tmp_path, default_branch="trunk")
    repo = github.repository(hosted.installation_id, hosted.id)
    assert repo.branch_head(repo.info().default_branch) == git(tmp_path, "rev-parse", "HEAD")
    number = hosted.open_fork_pull({"new": "theirs"})
    hosted.push_to_pull(number, {"new": "newer"}, by="stranger")
    git(tmp_path, "fetch", "-q", "--depth=1", hosted.clone_url, f"refs/pull/{number}/head")
    assert git(tmp_path, "show", "FETCH_HEAD:new") == "newer"


def test_a_private_repository_is_fetched_only_with_its_own_live_token(
    hub, hosted, repo, owner, tmp_path
):
    other = hub.create_repository(f"{owner}/other", {"a": "b"}, private=True)
    token = repo.read_token()
    assert "refs/heads/main" in git(tmp_path, "ls-remote", hosted.clone_url, token=token)
    for url, given in ((hosted.clone_url, None), (other.clone_url, token)):
        with pytest.raises(subprocess.CalledProcessError):
            git(tmp_path, "ls-remote", url, token=given)
    hub.faults.expire_tokens()
    with pytest.raises(subprocess.CalledProcessError):
        git(tmp_path, "ls-remote", hosted.clone_url, token=token)
