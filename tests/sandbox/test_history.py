"""A clone has the base's past, and nothing from after it."""

import os

import pytest

from agent.checkout import Checkout
from agent.repository import Repository
from sandbox.history import History, affordable
from tests.support.repos import git, make_repo


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "repo", {"a": "1\n"})


def commit(repo, files, author="Maintainer"):
    for name, text in files.items():
        (repo / name).unlink() if text is None else (repo / name).write_text(text)
    git(repo, "add", "--all")
    git(repo, "commit", "-m", f"By {author}", f"--author={author} <a@example.invalid>")
    return git(repo, "rev-parse", "HEAD")


@pytest.fixture
def clone(checkpoint, tmp_path_factory):
    """Unpacks a history as a container would."""

    def clone(head):
        git(path := tmp_path_factory.mktemp("clone"), "init")
        with History(checkpoint, head).archive() as archive:
            archive.extractall(path / ".git", filter="data")
        git(path, "reset", "--hard", head)
        git(path, "fsck", "--strict")
        return path

    return clone


def fetch(checkpoint, repo, ref="HEAD"):
    head = checkpoint.fetch(repo, ref)
    checkpoint.deepen(repo, head)
    checkpoint.fetch_tags(repo)
    return head


def everything(path):
    names = git(path, "cat-file", "--batch-all-objects", "--batch-check=%(objectname)").split()
    return "\n".join(git(path, "cat-file", "-p", name) for name in names)


def test_a_clone_has_ancestors_and_their_tags_and_follows_the_tags(checkpoint, repo, clone):
    git(repo, "tag", "-a", "v1", "-m", "One")
    base = commit(repo, {"a": "1\n2\n"}, "Second")
    commit(repo, {"a": "the future\n"})
    git(repo, "tag", "-a", "v2", "-m", "the future")
    path = clone(fetch(checkpoint, repo, base))
    assert git(path, "describe") == git(repo, "describe", base)
    assert git(path, "blame", "a") == git(repo, "blame", base, "a")
    assert git(path, "rev-parse", "--is-shallow-repository") == "false"
    assert "future" not in everything(path)

    git(repo, "tag", "-d", "v1")
    git(repo, "tag", "-f", "v2", base)
    assert git(clone(fetch(checkpoint, repo, base)), "tag") == "v2"
    checkpoint.fetch_tags(repo / "absent")


@pytest.mark.parametrize(("tag", "count"), [(0, 3), (2, 3), (5, 5), (6, 3)])
def test_the_nearest_tag_is_reached_if_it_costs_at_most_double(tag, count):
    assert affordable([0, 5, 5, 5, 5, 5, 5], tag, budget=10) == count


def test_a_long_history_is_cut_and_still_describes_itself(checkpoint, repo, clone, monkeypatch):
    monkeypatch.setattr("sandbox.history.HISTORY_BYTES", 40_000)
    for number in range(10):
        commit(repo, {"big": os.urandom(10_000).hex()})
        if number == 4:
            git(repo, "branch", "side")
        if number == 5:
            git(repo, "tag", "-a", "v1", "-m", "One")
    git(repo, "checkout", "side")
    commit(repo, {"side": ""})
    git(repo, "checkout", "main")
    git(repo, "merge", "side")
    path = clone(fetch(checkpoint, repo))
    assert git(path, "rev-parse", "--is-shallow-repository") == "true"
    assert git(path, "describe", "--abbrev=0") == "v1"
    assert git(path, "rev-list", "--count", "v1..") == "6"


def test_a_shallow_source_gives_what_it_has(checkpoint, repo, clone, tmp_path):
    for number in range(3):
        commit(repo, {"a": f"{number}"})
    git(tmp_path, "clone", "--depth=2", repo.as_uri(), "shallow")
    shallow = tmp_path / "shallow"
    assert git(clone(fetch(checkpoint, shallow)), "rev-list", "--count", "HEAD") == "2"
    git(shallow, "fetch", "--unshallow")
    assert git(clone(fetch(checkpoint, shallow)), "rev-list", "--count", "HEAD") == "4"


def test_only_the_latest_packs_are_kept(checkpoint):
    for number in range(8):
        head = checkpoint.commit(checkpoint.overlay(None, {}), [], str(number))
        with History(checkpoint, head).archive():
            pass
    assert len(list(checkpoint.path.glob("history/*.tar"))) == 6


def test_the_agent_gets_no_past_version_of_a_secret_file(checkpoint, repo, clone):
    def visible(base):
        return Repository(Checkout(checkpoint, base, None)).visible_commit

    assert visible(first := fetch(checkpoint, repo)) == first
    lines = "".join(f"setting {number}\n" for number in range(20))
    commit(repo, {".env": "hush 1", "conf": f"{lines}hush 2", "id_rsa": "hush 3", 'é "\n': "x"})
    git(repo, "tag", "-a", "v1", "-m", "One")
    git(repo, "checkout", "-b", "side")
    commit(repo, {".env": None, "conf": None, ".envrc": f"{lines}hush 4"}, "Side")
    git(repo, "checkout", "main")
    commit(repo, {"a": "1\n2\n", "id_rsa": None, "old": "hush 3"}, "Second")
    git(repo, "merge", "side")
    git(repo, "tag", "light")
    commit(repo, {"old": None})

    path = clone(visible(fetch(checkpoint, repo)))
    assert "hush" not in everything(path)
    for question in (("log", "--graph", "--format=%an %ad %s"), ("describe", "--abbrev=0")):
        assert git(path, *question) == git(repo, *question)
    assert git(path, "describe", "--tags").startswith("light-1-")
    assert "Second" in git(path, "blame", "a")
