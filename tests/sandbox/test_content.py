"""Submodules and Git LFS files, from a clone on disk."""

import hashlib

import pytest

from agent.checkout import Checkout
from agent.repository import Repository
from app.local.repository import open_repository
from sandbox.checkpoint import SUBMODULE, Entry
from sandbox.clone import measure_clone
from sandbox.content import content_of
from sandbox.footprint import in_pages
from sandbox.limits import Limits
from sandbox.recipe import Recipe
from tests.support.repos import edit, git, make_repo
from verifier.policy import VerifierPolicy
from verifier.screening.screening import Screening

BIG = "big [1].bin"


def pointer(data):
    oid = hashlib.sha256(data).hexdigest()
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(data)}\n"


def add_submodule(repo, source, path):
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", str(source), path)
    git(repo, "commit", "-m", f"Add {path}")


@pytest.fixture
def local(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    lib = make_repo(tmp_path / "lib", {"case": "old\n", ".env": "KEY=hush-hush\n"})
    add_submodule(lib, make_repo(tmp_path / "inner", {"deep": "deep\n"}), "inner")
    (lib / "case").write_text("new\n")
    git(lib, "commit", "-am", "New")
    stored = {BIG: (b"a large\n",) * 2, "damaged.bin": (b"right", b"wrong")}
    files = {name: pointer(data) for name, (data, _) in stored.items()}
    repo = make_repo(tmp_path / "repo", files | {".gitattributes": "*.bin filter=lfs -text\n"})
    for data, kept in stored.values():
        oid = hashlib.sha256(data).hexdigest()
        (folder := repo / ".git/lfs/objects" / oid[:2] / oid[2:4]).mkdir(parents=True)
        (folder / oid).write_bytes(kept)
    add_submodule(repo, lib, "vendor/lib")
    git(repo, "-c", "protocol.file.allow=always", "submodule", "update", "--init", "--recursive")
    return open_repository(repo)


def moved(local, commit):
    entry = Entry("vendor/lib", SUBMODULE, commit, 0)
    return edit(local.checkpoint, local.head, {entry.path: entry})


def test_submodules_and_large_files_count_towards_the_size(local):
    measured = measure_clone(local.checkpoint, local.head, Limits())
    listed = git(local.root, "ls-files", "--recurse-submodules").splitlines()
    assert measured.files == in_pages(1) * len(listed)
    local.checkpoint.sources = None
    assert measure_clone(local.checkpoint, local.head, Limits()).git < measured.git / 2


def test_each_tree_gets_its_own_content_which_is_never_a_change(fresh, local):
    checkpoint, head = local.checkpoint, local.head
    recipe = Recipe(setup=("git submodule update --init && echo built > vendor/lib/made",))
    environment = fresh.environment(checkpoint, head, recipe)
    older = moved(local, git(local.root / "vendor/lib", "rev-parse", "HEAD~"))
    with fresh.workspace(environment, checkpoint, head, older) as workspace:
        seen = workspace.run("cd vendor/lib; cat case made inner/deep ../../big*", timeout=30)
        assert seen.output == "old\nbuilt\ndeep\na large\n"
        workspace.run("touch big*; cd vendor/lib; echo x > case; git commit -am x", timeout=30)
        assert workspace.run("git status -s big*", timeout=30).output == ""
        assert workspace.snapshot() == older

        workspace.run("mv big* moved.bin", timeout=30)
        renamed = {BIG: None, "moved.bin": pointer(b"a large\n")}
        assert workspace.snapshot() == edit(checkpoint, older, renamed)


def test_the_agent_gets_a_submodule_without_its_secret_files(sandboxes, local):
    checkpoint = local.checkpoint
    repository = Repository(Checkout(checkpoint, local.head, None))
    environment = sandboxes.environment(checkpoint, local.head, Recipe())
    at = (repository.visible_commit, repository.visible_base)
    with sandboxes.workspace(environment, checkpoint, *at) as workspace:
        seen = workspace.run(
            """git status -s; git log --format=%s; cd vendor/lib; cat case inner/deep
            ls -A | grep env; git cat-file --batch-all-objects --batch | grep -a hush""",
            timeout=30,
        )
        assert seen.output == "Add vendor/lib\nStart\nnew\ndeep\n"
        assert repository.with_secrets(workspace.snapshot()) == repository.base_tree
    assert repository.redacted("It is hush-hush") == "It is [withheld]"


def test_only_a_submodule_that_was_fetched_moves_without_leave(local):
    def screened(commit):
        found = Screening(local.checkpoint, local.head, moved(local, commit), VerifierPolicy())
        return found.needs_install, found.not_fetched

    assert screened(git(local.root / "vendor/lib", "rev-parse", "HEAD~")) == ([], ["damaged.bin"])
    # The repository's own commits are not the submodule's.
    assert screened(local.head) == (["vendor/lib"], ["vendor/lib", "damaged.bin"])


def test_what_is_too_big_is_left_out(local, monkeypatch):
    monkeypatch.setattr("sandbox.content.MAX_SUBMODULE_BYTES", 10)
    monkeypatch.setattr("sandbox.content.MAX_LFS_BYTES", 6)
    assert content_of(local.checkpoint, local.head).missing == ["vendor/lib", BIG, "damaged.bin"]
