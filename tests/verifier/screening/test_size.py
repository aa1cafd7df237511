from threading import Event

import pytest

from sandbox.checkpoint import Checkpoint
from sandbox.errors import Cancelled
from tests.support.repos import edit
from verifier.languages.changes import changed_code
from verifier.patch import large_files
from verifier.patch.large_files import write_patch
from verifier.policy import VerifierPolicy
from verifier.screening import size
from verifier.screening.dependencies import stale_locks
from verifier.screening.screening import Screening

TOKEN = "ghp" + "_" + "q7Zr2Lk9Xw4Tb8Nc1Vh6Jm3Pd5Gs0YfAeUiO"


@pytest.fixture
def screen(store):
    def screen(base, changes, **options):
        old = edit(store, None, base)
        return Screening(store, old, edit(store, old, changes), VerifierPolicy(), **options)

    return screen


@pytest.fixture
def commands(monkeypatch):
    """The arguments of each git command from here on."""
    ran, run = [], Checkpoint._git
    monkeypatch.setattr(Checkpoint, "_git", lambda c, *a, **o: ran.append(a) or run(c, *a, **o))
    return ran


@pytest.mark.parametrize(
    ("limit", "message", "path", "counts_lines"),
    [
        ("MAX_FILES", "The patch changes 2 files; the limit is 1.", None, False),
        ("MAX_CHANGED_BYTES", "The patch changes 7 bytes of files; the limit is 1.", "a", False),
        ("MAX_CHANGED_FILE_BYTES", "The file has 6 bytes; the limit is 1.", "a", False),
        ("MAX_LINES", "The patch changes 2 lines; the limit is 1.", "a", True),
    ],
)
def test_a_patch_over_a_limit_is_refused_unread(
    screen, commands, monkeypatch, limit, message, path, counts_lines
):
    monkeypatch.setattr(size, limit, 1)
    found = screen({"a": "1\n"}, {"a": "1\n2\n3\n", "package-lock.json": "{"})
    assert [(each.message, each.path) for each in found.guards] == [(message, path)]
    assert [(file.path, file.unread) for file in found.diff.changed_files()] == [
        ("a", True),
        ("package-lock.json", True),
    ]
    assert found.risk.level == "high"
    assert not (found.needs_install or found.suspects or found.special_cases)
    assert not stale_locks(found.diff, ["yarn.lock"])
    assert not any("cat-file" in each or "--patch" in each for each in commands)
    assert any("--numstat" in each for each in commands) == counts_lines


def test_a_rename_counts_once_and_lock_files_have_their_own_limit(screen, monkeypatch):
    monkeypatch.setattr(size, "MAX_FILES", 1)
    monkeypatch.setattr(size, "MAX_LINES", 1)
    monkeypatch.setattr(size, "MAX_LINES_WITH_LOCKS", 2)
    assert screen({"a": "1\n2\n"}, {"a": None, "b": "1\n2\n"}).guards == []
    assert screen({}, {"yarn.lock": "1\n2\n"}).guards == []
    assert [each.path for each in screen({}, {"yarn.lock": "1\n2\n3\n"}).guards] == ["yarn.lock"]


def test_a_large_file_is_deleted_or_replaced_unread(screen, store, monkeypatch):
    monkeypatch.setattr(large_files, "MAX_CHANGED_FILE_BYTES", 100)
    base = {'gone "é".csv': "large,row\n" * 50, "data.csv": "large,row\n" * 60, "a": "1\n"}
    changes = {'gone "é".csv': None, "data.csv": f"{TOKEN}\n", "a": "2\n"}
    found = screen(base, changes)
    assert [(each.guard, each.path) for each in found.guards] == [("secret", "data.csv")]
    assert [(file.status, file.unread, file.old_content) for file in found.diff.files] == [
        ("modified", False, b"1\n"),
        ("modified", True, b""),
        ("deleted", True, b""),
    ]
    old = edit(store, None, base)
    new = edit(store, old, changes)
    patch = write_patch(store, old, new)
    assert b"large,row" not in patch
    assert store.apply(old, patch) == new


def test_all_files_are_read_by_one_process(screen, commands):
    found = screen({}, {f"m{number}.py": f"x = {number}\n" for number in range(20)})
    assert (found.guards, len(changed_code(found.diff.files))) == ([], 20)
    assert sum("cat-file" in each for each in commands) == 1


def test_reading_stops_once_the_run_is_cancelled(screen):
    cancelled = Event()
    found = screen({"a.py": "x = 1\n"}, {"a.py": "x = 2\n"}, cancelled=cancelled)
    assert changed_code(found.diff.files)
    cancelled.set()
    for read in (lambda: found.guards, lambda: found.risk, lambda: changed_code(found.diff.files)):
        with pytest.raises(Cancelled):
            read()
