"""Which local repositories share an environment, and the base's results in it."""

import json
import shutil

import pytest

from agent.chat import Models
from app.evaluation.cases import SweBenchCase
from app.local.repository import open_repository
from tests.support.model import ScriptedModel
from tests.support.repos import git, make_repo
from tests.support.shell_project import FILES, FIXED, TESTED, patch_of, scripted, writes

__all__ = ["scripted"]

SETTING_UP = "Setting up the project's environment."


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "repo", FILES)


@pytest.fixture
def fork(repo, tmp_path):
    git(tmp_path, "clone", repo, "fork")
    return tmp_path / "fork"


@pytest.fixture
def verify(proofpatch, tmp_path):
    (patch := tmp_path / "fix.patch").write_text(patch_of(FIXED | TESTED))
    return lambda repo, *more: proofpatch(
        "verify", "--repo", repo, "--patch", patch, "--json", *more
    )


def test_a_repository_keeps_its_cache_and_a_fork_gets_its_own(
    verify, proofpatch, scripted, repo, fork, tmp_path
):
    baselines = tmp_path / "data/cache/baselines"
    first = verify(repo)
    assert (first.json["verdict"], SETTING_UP in first.err) == ("proven", True)
    [measured] = baselines.iterdir()

    scripted(writes(FIXED | TESTED))
    fixed = proofpatch("fix", "--repo", repo, "--task", "add subtracts", "--dry-run", "--json")
    assert fixed.json["evidence"]["image"] == first.json["image"]
    assert SETTING_UP not in proofpatch("init", "--repo", repo, "--force").err
    assert list(baselines.iterdir()) == [measured]

    assert verify(fork).json["image"] not in (first.json["image"], None)
    assert len(list(baselines.iterdir())) == 2


def test_the_demo_uses_its_repositorys_own_environment(
    verify, proofpatch, repo, tmp_path, monkeypatch
):
    models = Models(ScriptedModel(writes(FIXED | TESTED)))
    monkeypatch.setenv("PROOFPATCH_MODEL", "scripted")
    monkeypatch.setattr("app.server.services.connect_models", lambda _: models)
    (issue := tmp_path / "issue.md").write_text("add subtracts\n")
    shown = proofpatch("demo", "--repo", repo, "--issue", issue, "--json")
    assert shown.json["evidence"]["image"] == verify(repo).json["image"]


def test_a_scope_follows_the_clone_and_not_its_commits_or_its_place(repo, fork, tmp_path):
    scope = open_repository(fork).scope
    make_repo(fork, FIXED)
    git(fork, "gc", "--quiet")
    git(fork, "worktree", "add", tmp_path / "worktree")
    (tmp_path / "link").symlink_to(fork)
    same = (fork, fork / "tests", tmp_path / "worktree", tmp_path / "link")
    assert {open_repository(each).scope for each in same} == {scope}

    shutil.rmtree(fork)
    git(tmp_path, "clone", repo, "fork")
    replaced = open_repository(fork).scope
    git(fork, "remote", "set-url", "origin", tmp_path / "a-stranger")
    assert len({scope, replaced, open_repository(fork).scope, open_repository(repo).scope}) == 4


def test_evaluation_cases_share_only_with_their_own_source(repo, fork, tmp_path):
    def scope(name):
        case = {"instance_id": "a", "repo": f"owner/{name}", "problem_statement": "A bug"}
        case["base_commit"] = git(repo, "rev-parse", "HEAD")
        return SweBenchCase.model_validate(case).prepare(tmp_path / "cache", str(tmp_path)).scope

    assert scope("repo") == open_repository(repo).scope != scope("fork")


def test_verify_obeys_the_allow_list_and_minds_no_unrelated_setting(
    verify, repo, tmp_path, monkeypatch
):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    monkeypatch.setenv("PROOFPATCH_ALLOWED_IMAGES", "python:3.*, node")
    monkeypatch.setenv("PROOFPATCH_RUNS_OVERALL", "many")
    policy = {"environment": {"image": "python:2"}, "checks": {"test": "sh tests/run.sh"}}
    (config := tmp_path / "policy.yml").write_text(json.dumps(policy))
    ran = verify(repo, "--config", config)
    assert ran.json["verdict"] == "unverified"
    assert "python:2 is not allowed here" in ran.out
