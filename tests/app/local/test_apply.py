import os
import signal
from pathlib import Path

import pytest

from app.local.apply import CannotApply, apply_change, check_applies
from app.local.interrupts import interruptible, uninterrupted
from app.local.repository import open_repository
from sandbox.checkpoint import EXECUTABLE, SYMLINK, File
from tests.support.repos import edit, git, make_repo

FILES = {
    ".gitignore": "*.log\n",
    "a.txt": "one\ntwo\n",
    "other.txt": "other\n",
    "run.sh": "true\n",
    "old/deep/gone.txt": "gone\n",
    "becomes-directory": "file\n",
    "becomes-file/inner.txt": "inner\n",
}
EVERY_KIND = {
    "a.txt": "one\nthree\n",
    "run.sh": File(b"true\n", EXECUTABLE),
    "old/deep/gone.txt": None,
    "becomes-directory": None,
    "becomes-directory/inner.txt": "inner\n",
    "becomes-file/inner.txt": None,
    "becomes-file": "file\n",
    "new/dir/é *\n.bin": b"\0\xff\r\n",
    "link": File(b"a.txt", SYMLINK),
}


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.setenv("PROOFPATCH_DATA_DIR", str(tmp_path / "data"))
    return make_repo(tmp_path / "repo", FILES)


def proposed(repo, files):
    repository = open_repository(repo)
    return repository, edit(repository.checkpoint, repository.head, files)


def contents(directory):
    return {
        path: (path.lstat().st_mode, path.is_file() and path.read_bytes())
        for path in directory.rglob("*")
    }


def tree_on_disk(repo):
    git(repo, "add", "--all")
    return git(repo, "write-tree")


def test_the_result_is_the_verified_tree_and_git_is_untouched(repo):
    git(repo, "config", "core.splitIndex", "true")
    repository, tree = proposed(repo, EVERY_KIND)
    before = contents(repo / ".git")
    apply_change(repository, tree)
    assert contents(repo / ".git") == before
    assert not (repo / "old").exists()
    assert not list(repo.glob(".proofpatch*"))
    assert tree_on_disk(repo) == tree


def test_other_uncommitted_work_and_private_permissions_stay(repo):
    (repo / "other.txt").write_text("mine\n")
    (repo / "old/notes.log").write_text("mine\n")
    (repo / "a.txt").chmod(0o600)
    (repo / "run.sh").chmod(0o640)
    apply_change(*proposed(repo, EVERY_KIND))
    assert (repo / "other.txt").read_text() == (repo / "old/notes.log").read_text() == "mine\n"
    assert [(repo / name).stat().st_mode & 0o777 for name in ("a.txt", "run.sh")] == [0o600, 0o750]


@pytest.mark.parametrize("by_attribute", [False, True])
def test_line_endings_follow_the_repository(repo, by_attribute):
    if by_attribute:
        (repo / ".git/info/attributes").write_text("* text=auto eol=crlf\n")
    else:
        git(repo, "config", "core.autocrlf", "true")
    (repo / "a.txt").write_bytes(b"one\r\ntwo\r\n")
    apply_change(*proposed(repo, {"a.txt": "one\nthree\n", "b.txt": "b\n", "c.bin": b"\0\n"}))
    written = [(repo / name).read_bytes() for name in ("a.txt", "b.txt", "c.bin")]
    assert written == [b"one\r\nthree\r\n", b"b\r\n", b"\0\n"]


def test_a_file_committed_with_crlf_is_not_taken_for_edited(tmp_path, repo):
    windows = make_repo(tmp_path / "windows", {"a.txt": b"one\r\n"})
    git(windows, "config", "core.autocrlf", "true")
    apply_change(*proposed(windows, {"a.txt": b"two\r\n"}))
    assert (windows / "a.txt").read_bytes() == b"two\r\n"


def test_a_linked_work_tree(repo, tmp_path):
    git(repo, "worktree", "add", "--detach", tmp_path / "linked")
    repository, tree = proposed(tmp_path / "linked", EVERY_KIND)
    apply_change(repository, tree)
    assert (tree_on_disk(tmp_path / "linked"), git(repo, "status", "--porcelain")) == (tree, "")


@pytest.mark.parametrize(
    ("commands", "message"),
    [
        ("echo mine >>a.txt", "uncommitted changes in a.txt"),
        ("rm a.txt", "uncommitted changes in a.txt"),
        ("chmod +x a.txt", "uncommitted changes in a.txt"),
        ("echo mine >old/deep/gone.txt", "uncommitted changes in old/deep/gone.txt"),
        ("echo x >a.txt; git add a.txt; git show HEAD:a.txt >a.txt", "changes in a.txt"),
        ("git update-index --assume-unchanged a.txt; echo mine >a.txt", "changes in a.txt"),
        ("git update-index --skip-worktree a.txt; echo mine >a.txt", "changes in a.txt"),
        ("mv old ../moved; ln -s ../moved old", "changes in old/deep/gone.txt"),
        ("echo mine >link", "in the way: link"),
        ("ln -s nowhere link", "in the way: link"),
        ("echo mine >new", "in the way: new"),
        ("mkdir ../outside; ln -s ../outside new", "in the way: new"),
        ("echo mine >becomes-file/ignored.log", "in the way: becomes-file/ignored.log"),
        ("echo x >other.txt; git commit -qam Moved", "HEAD has moved"),
    ],
)
def test_a_refusal_changes_nothing(repo, tmp_path, commands, message):
    repository, tree = proposed(repo, EVERY_KIND)
    git(repo, "-c", f"alias.prepare=!{commands}", "prepare")
    before = contents(repo)
    for attempt in (check_applies, apply_change):
        with pytest.raises(CannotApply, match=message):
            attempt(repository, tree)
    assert contents(repo) == before


def test_head_may_move_to_the_same_files(repo):
    repository, tree = proposed(repo, EVERY_KIND)
    git(repo, "commit", "--allow-empty", "--message", "Nothing")
    apply_change(repository, tree)
    assert tree_on_disk(repo) == tree


def test_a_bare_repository_is_refused(repo, tmp_path):
    git(tmp_path, "clone", "--bare", repo, "bare.git")
    with pytest.raises(CannotApply, match="no work tree"):
        check_applies(*proposed(tmp_path / "bare.git", EVERY_KIND))


def at_rename(monkeypatch, number, act):
    rename, calls = Path.rename, iter(range(1000))

    def counted(path, target):
        if next(calls) == number:
            act()
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", counted)


@pytest.mark.parametrize("number", range(11))
def test_a_failure_at_any_point_undoes_it_all(repo, monkeypatch, number):
    def fail():
        raise OSError(28, "No space left on device")

    repository, tree = proposed(repo, EVERY_KIND)
    before = contents(repo)
    at_rename(monkeypatch, number, fail)
    with pytest.raises(CannotApply, match="No space left"):
        apply_change(repository, tree)
    assert contents(repo) == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_waits_until_it_is_all_applied(repo, monkeypatch, number):
    repository, tree = proposed(repo, EVERY_KIND)
    at_rename(monkeypatch, 3, lambda: os.kill(os.getpid(), number))
    with pytest.raises(KeyboardInterrupt), interruptible(), uninterrupted():
        apply_change(repository, tree)
    assert tree_on_disk(repo) == tree
