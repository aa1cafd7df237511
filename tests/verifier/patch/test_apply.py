import codecs
import shutil
import subprocess

import pytest

from sandbox.errors import PatchDoesNotApply
from tests.support.repos import edit, git, make_repo
from verifier.patch.apply import apply_patch

BASE = {
    "pkg/core.py": "one\n\ntwo\nthree\n",
    "pkg/naïve name.py": "old\n",
    "windows.bat": "first\r\nsecond\r\n",
    "gone.txt": "bye\n",
    "__init__.py": "",
}
CHANGES = {
    "pkg/core.py": "one\n\n2\nthree\n",
    "pkg/naïve name.py": "new, with no line ending",
    "windows.bat": "first\r\n2nd\r\n",
    "gone.txt": None,
    "pkg/__init__.py": "added\n",
}
HUNK = "@@ -1,4 +1,4 @@\n one\n \n-two\n+2\n three\n"


@pytest.fixture(scope="module")
def base(store):
    return edit(store, None, BASE)


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """old/ and new/ side by side; new/ is a repository with a commit for each changed file."""
    root = tmp_path_factory.mktemp("work")
    new = make_repo(root / "new", BASE)
    shutil.copytree(new, root / "old", ignore=shutil.ignore_patterns(".git"))
    git(new, "tag", "base")
    for name, text in [("pkg/core.py", "a first try\n"), *CHANGES.items()]:
        (new / name).unlink() if text is None else (new / name).write_bytes(text.encode())
        git(new, "add", "--all")
        git(
            new,
            "commit",
            "-m",
            "Change\n\nIt quotes a diff:\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b",
        )
    return root


def output(command, cwd):
    return subprocess.run(command, shell=True, cwd=cwd, capture_output=True, check=False).stdout


@pytest.mark.parametrize(
    "command",
    [
        "git -C new diff base",
        "git -C new diff base --no-prefix",
        "git -C new diff base --src-prefix=x/before/ --dst-prefix=x/after/",
        "git -C new -c diff.mnemonicPrefix=true -c core.quotePath=false diff base",
        "git -C new diff base --color=always",
        "git -C new diff base -U0",
        "git -C new format-patch base --stdout",
        "git -C new format-patch base --stdout --cover-letter",
        "git -C new format-patch base --stdout --no-stat",
        "diff -ruN -x .git old new",
        "TZ=America/Los_Angeles diff -ruN -x .git $PWD/old $PWD/new",
        "cd new && diff -ruN -x .git ../old .",
    ],
)
def test_however_it_was_made(store, base, work, command):
    patch = output(f"export GIT_COMMITTER_NAME=m GIT_COMMITTER_EMAIL=m@x.invalid; {command}", work)
    assert apply_patch(store, base, patch) == edit(store, base, CHANGES)


SAVED = {
    "bom": lambda patch: codecs.BOM_UTF8 + patch,
    "utf-16": lambda patch: patch.decode().encode("utf-16"),
    "crlf": lambda patch: patch.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"),
    "crlf-doubled": lambda patch: patch.replace(b"\n", b"\r\n"),
    "lf": lambda patch: patch.replace(b"\r\n", b"\n"),
    "no-final-newline": lambda patch: patch.removesuffix(b"\n"),
    "trimmed-blank-lines": lambda patch: patch.replace(b"\n \n", b"\n\n"),
    "pasted-in-markdown": lambda patch: b"Try this:\n```diff\n" + patch + b"```\n",
}


@pytest.mark.parametrize("command", ["git -C new diff base", "diff -ruN -x .git old new"])
@pytest.mark.parametrize("saved", SAVED)
def test_however_it_was_saved(store, base, work, command, saved):
    patch = SAVED[saved](output(command, work))
    assert apply_patch(store, base, patch) == edit(store, base, CHANGES)


@pytest.mark.parametrize(
    ("old", "new", "subdirectory"),
    [
        ("pkg/core.py", "pkg/core.py", ""),
        ("pkg/core.py.orig", "pkg/core.py", ""),
        ("pkg/core.py", "pkg/core.py.new", ""),
        ("/tmp/backup/core.py", "pkg/core.py", ""),
        ("./pkg/core.py\t(revision 3)", "./pkg/core.py\t(working copy)", ""),
        ("a\\pkg\\core.py", "b\\pkg\\core.py", ""),
        ("core.py~", "core.py", "pkg"),
    ],
)
def test_plain_names_find_their_file(store, base, old, new, subdirectory):
    tree = apply_patch(store, base, f"--- {old}\n+++ {new}\n{HUNK}".encode(), subdirectory)
    assert tree == edit(store, base, {"pkg/core.py": CHANGES["pkg/core.py"]})


@pytest.mark.parametrize("prefixes", [("a/", "b/"), ("", "")])
def test_a_bare_rename(store, base, prefixes):
    old, new = prefixes
    patch = (
        f"diff --git {old}pkg/core.py {new}lib/core.py\nsimilarity index 100%\n"
        "rename from pkg/core.py\nrename to lib/core.py\n"
    )
    moved = {"pkg/core.py": None, "lib/core.py": BASE["pkg/core.py"]}
    assert apply_patch(store, base, patch.encode()) == edit(store, base, moved)


def test_binary_content(store, base):
    tree = edit(store, base, {"logo.png": b"\x89PNG\0\r\n"})
    assert apply_patch(store, base, store.diff(base, tree)) == tree
    with pytest.raises(PatchDoesNotApply, match=r"binary file logo\.png.*--binary"):
        apply_patch(store, base, store.diff(base, tree, binary=False))


@pytest.mark.parametrize("patch", [b"", b"\n", codecs.BOM_UTF8 + b"\r\n"])
def test_an_empty_patch_changes_nothing(store, base, patch):
    assert apply_patch(store, base, patch) == base


def creating(name, *, as_git):
    header = f"diff --git a/{name} b/{name}\nnew file mode 100644\n" if as_git else ""
    return f"{header}--- /dev/null\n+++ {'b/' if as_git else ''}{name}\n@@ -0,0 +1 @@\n+x\n"


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        (
            f"--- a/pkg/core.py\n+++ b/pkg/core.py\n{HUNK.replace('two', 'six')}",
            "core.py at line 1",
        ),
        (f"--- a/pkg/core.py\n+++ b/pkg/core.py\n{HUNK[:-10]}", "pkg/core.py is cut short"),
        (f"--- a/missing.py\n+++ b/missing.py\n{HUNK}", "missing.py: does not exist in the base"),
        (f"--- ../pkg/core.py\n+++ ../pkg/core.py\n{HUNK}", "../pkg/core.py, which is outside"),
        (creating("gone.txt", as_git=True), "gone.txt: already exists"),
        (creating("../x.py", as_git=True), "../x.py, which is outside"),
        (creating(".git/config", as_git=True), ".git/config, which is outside"),
        (creating("../x.py", as_git=False), "../x.py, which is outside"),
        (creating("b/../../x.py", as_git=False), "x.py, which is outside"),
        (creating("/srv/x.py", as_git=False), "/srv/x.py, which is outside"),
        ("Binary files old/a.png and new/a.png differ\n", "binary file new/a.png"),
        (creating("x.py", as_git=True).replace("644", "64x"), "a/x.py b/x.py` is damaged"),
        ("<html>Sign in</html>", "holds no unified diff"),
    ],
)
def test_a_refusal_names_the_cause(store, base, patch, message):
    with pytest.raises(PatchDoesNotApply) as refusal:
        apply_patch(store, base, patch.encode())
    assert message in str(refusal.value)


def test_a_diff_of_checkouts_is_stored_with_the_line_endings_that_git_would_store(store):
    base = edit(store, None, {".gitattributes": "*.eml eol=crlf\n", "a.eml": "one\ntwo\n"})
    patch = (
        b"--- a/a.eml\n+++ b/a.eml\n@@ -1,2 +1,2 @@\n one\r\n-two\r\n+three\r\n"
        b"--- /dev/null\n+++ b/b.eml\n@@ -0,0 +1 @@\n+new\r\n"
    )
    stored = {"a.eml": "one\nthree\n", "b.eml": "new\n"}
    assert apply_patch(store, base, patch) == edit(store, base, stored)
