import os
import subprocess
import sys

from hypothesis import given, settings
from hypothesis import strategies as st

from sandbox.checkpoint import EXECUTABLE, SUBMODULE, SYMLINK, Entry, File
from tests.support.repos import edit
from verifier.patch.diff import read_diff

LONG = "".join(f"line {number}\n" for number in range(20))
NAMES = [
    "with space.py",
    "naïve/日本.py",
    'quo"te.py',
    "back\\slash.py",
    "tab\t.py",
    "new\nline.py",
    "a b/c b/d.py",
    "trailing ",
    os.fsdecode(b"latin-\xe9.py"),
]


def test_hunks_have_no_context_and_lines_are_numbered(diff_of):
    (file,) = diff_of({"a.py": "1\n2\n3\n4\n5\n"}, {"a.py": "1\ntwo\n3\n5\n6\n"}).files
    assert [(hunk.old_start, hunk.new_start) for hunk in file.hunks] == [(2, 2), (4, 4), (6, 5)]
    assert file.added == ((2, "two"), (5, "6"))
    assert file.removed == ((2, "2"), (4, "4"))
    assert file.without(file.hunks[1]) == b"1\ntwo\n3\n4\n5\n6\n"


def test_any_name_that_git_allows(diff_of):
    diff = diff_of(dict.fromkeys(NAMES, "old\n"), dict.fromkeys(NAMES, "new\n"))
    assert {file.path: file.added for file in diff.files} == dict.fromkeys(NAMES, ((1, "new"),))
    assert "latin-\\xe9.py" in [file.path for file in diff.changed_files()]


def test_renames_of_any_name(diff_of):
    base = {name: f"{index}\n" * 50 for index, name in enumerate(NAMES)}
    moved = {f"to/{name}": text + "more\n" for name, text in base.items()}
    diff = diff_of(base, dict.fromkeys(base) | moved)
    assert {(file.status, file.old_path, file.path, file.added) for file in diff.files} == {
        ("renamed", name, f"to/{name}", ((51, "more"),)) for name in NAMES
    }


def test_only_a_line_feed_ends_a_line(diff_of):
    content = b"a\r\nform\x0cfeed\nlone\rreturn\n\xe2\x80\xa8\ncaf\xe9\n-- a\ndiff --git x y\nend"
    (file,) = diff_of({}, {"a.txt": content}).files
    assert [line.text for line in file.added] == [
        *("a", "form\ffeed", "lone\rreturn", "\u2028", "caf\ufffd"),
        *("-- a", "diff --git x y", "end"),
    ]


def test_changes_without_ordinary_lines(store):
    old = edit(store, None, {"run": "x\n", "logo": b"\0a", "gone": "", "link": LONG})
    new = store.overlay(
        old,
        {
            "run": File(b"x\n", EXECUTABLE),
            "logo": File(b"\0b"),
            "gone": None,
            "link": File(b"run", SYMLINK),
            "vendor": Entry("vendor", SUBMODULE, "1" * 40, 0),
        },
    )
    files = {file.path: file for file in read_diff(store, old, new).files}
    assert (files["run"].new_mode, files["run"].hunks) == (EXECUTABLE, ())
    assert (files["logo"].binary, files["logo"].new_content) == (True, b"\0b")
    assert (files["gone"].status, files["gone"].new_content) == ("deleted", None)
    link = files["link"]
    assert (link.status, len(link.removed), link.added) == ("modified", 20, ((1, "run"),))
    assert (files["vendor"].new_mode, files["vendor"].new_content) == (SUBMODULE, None)


def test_a_file_that_becomes_a_directory(diff_of):
    diff = diff_of({"a": LONG}, {"a": None, "a/b": "other\n"})
    assert [(file.path, file.status) for file in diff.files] == [("a", "deleted"), ("a/b", "added")]


def test_a_file_that_moves_and_leaves_a_link_behind(diff_of):
    diff = diff_of({"a": LONG}, {"a": File(b"b", SYMLINK), "b": LONG})
    assert [(file.path, file.status) for file in diff.files] == [("a", "modified"), ("b", "added")]


def test_the_plan_may_name_directories(diff_of):
    diff = diff_of({}, {"src/a.py": "1", "src2/b.py": "2", "c.py": "3"})
    outside = [file.path for file in diff.changed_files(["src/", "./c.py"]) if file.outside_plan]
    assert outside == ["src2/b.py"]


PIECES = [
    b"a\n",
    b"b\n",
    b"\n",
    b"\r\n",
    b"\r",
    b"\x0c",
    b"\xff",
    b"@@ -1 +1 @@\n",
    b"\\ x\n",
    b"-- ",
]
contents = st.lists(st.sampled_from(PIECES), max_size=12).map(b"".join)


@settings(derandomize=True, max_examples=12, deadline=None, database=None)
@given(st.lists(st.tuples(contents, contents), min_size=8, max_size=8))
def test_undoing_every_hunk_gives_the_old_file(diff_of, pairs):
    old, new = ({str(i): pair[side] for i, pair in enumerate(pairs)} for side in (0, 1))
    undone = {file.path: file.without(*file.hunks) for file in diff_of(old, new).files}
    assert new | undone == old


def test_a_name_is_read_the_same_under_an_ascii_locale():
    script = (
        "import os; from verifier.patch.diff import unquote; name = 'süß'.encode(); "
        "print(unquote(name) == os.fsdecode(name))"
    )
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-c", script.encode("unicode_escape").decode()]
    assert subprocess.check_output(command, env=os.environ | locale, text=True) == "True\n"
