import pytest

from tests.support.repos import edit
from verifier.languages.changes import changed_code, is_code_hunk
from verifier.languages.python import hunks
from verifier.patch.diff import read_diff

PYTHON = """\
LIMIT = 1


def clamp(a, low=0):
    '''Doc.'''
    a = abs(a)
    if a > LIMIT:
        a = LIMIT
    return a
"""
SCRIPT = """\
const LIMIT = 1;
function clamp(a) {
  a = Math.abs(a);
  return Math.min(a, LIMIT, '//');
}
"""


@pytest.fixture
def changes(checkpoint):
    def find(path, before, after):
        old, new = (edit(checkpoint, None, {path: text}) for text in (before, after))
        return changed_code(read_diff(checkpoint, old, new).files)

    return find


@pytest.mark.parametrize(
    ("path", "before", "old", "new"),
    [
        ("a.py", PYTHON, "Doc.", "More\n    words."),
        ("a.py", PYTHON, "abs(a)", "abs(\n        a,\n    )  # why"),
        ("a.js", SCRIPT, "abs(a);", "abs( a ) /* why\n */"),
        ("a.js", SCRIPT, "'//'", '"//",'),
        ("a.sh", "echo $#\n", "\n", " # why\n"),
        ("README.md", "a\n", "a", "b"),
    ],
)
def test_comments_and_layout_are_not_code(changes, path, before, old, new):
    assert changes(path, before, before.replace(old, new)) == []


@pytest.mark.parametrize(
    ("old", "new", "in_functions", "on_load"),
    [
        ("abs(a)", "-a", {6}, set()),
        ("    a = abs(a)\n", "", {6, 7, 8}, set()),
        ("    return a", "        return a", {9}, set()),
        ("low=0", "low=1", {6, 7, 8, 9}, {4}),
        ("LIMIT = 1", "LIMIT = 2", {1}, {1}),
        ("LIMIT = 1", "LIMIT = 1\nUNUSED = 2", {2}, set()),
        ("LIMIT = 1", "LIMIT = 1\nfrom math import fabs as abs", {2}, {2}),
        (
            "LIMIT = 1",
            "LIMIT = 1\nclass New:\n    a = 1\n    def f(self):\n        pass",
            {5},
            set(),
        ),
    ],
)
def test_what_a_python_test_must_run(changes, old, new, in_functions, on_load):
    [change] = changes("a.py", PYTHON, PYTHON.replace(old, new))
    assert (change.in_functions, change.on_load) == (in_functions, on_load)


@pytest.mark.parametrize(
    ("old", "new", "lines", "on_load"),
    [
        ("'//'", "'//x'", {4}, {4}),
        ("  a = Math.abs(a);\n", "", {3, 4}, {3, 4}),
        ("= 1;", "= 1;\nexports.unused = 2;", {2}, set()),
    ],
)
def test_what_a_javascript_test_must_run(changes, old, new, lines, on_load):
    [change] = changes("a.js", SCRIPT, SCRIPT.replace(old, new))
    assert (change.in_functions, change.on_load) == (lines, on_load)


def test_edits_among_repeated_statements(changes):
    before = ["def f():", *["    x += 1", "    y += 1"] * 2000]
    after = [*before[:11], *before[12:3001], "    z = 1", *before[3001:]]
    [found] = changes("a.py", "\n".join(before), "\n".join(after))
    assert found.statements == (range(3001, 3002),)


def test_a_long_chain_of_elif(changes):
    before = "if x == 0:\n    y = 0\n" + "".join(
        f"elif x == {n}:\n    y = {n}\n" for n in range(1, 600)
    )
    [found] = changes("a.py", before, before.replace("y = 599", "y = -1"))
    assert found.statements == (range(1200, 1201),)


@pytest.mark.parametrize(
    ("path", "before", "edits", "are_code"),
    [
        ("a.py", PYTHON, {"= 1": "= (1)", "Doc.": "More.", "a = LIMIT": "a = 2"}, [0, 0, 1]),
        ("a.py", PYTHON, {"    return a": "        return a"}, [1]),
        (
            "a.py",
            PYTHON,
            {"    return a": "    else:\n        return a", "LIMIT = 1": "# x"},
            [1, 1],
        ),
        (
            "a.py",
            PYTHON,
            {"if a": "'''\n    if a", "return": "'''\n    return"},
            [1, 1],
        ),
        ("a.py", "x = [\n 1,\n 2,\n 3,\n]\n", {"1,": "1,  # one", "3": "4"}, [0, 1]),
        ("a.py", "f(\n 'a',\n 'b',\n c\n)\n", {"'a',": "'a'", " c": " c,"}, [1, 0]),
        ("a.py", "if a:\n  b\nelif c:\n  d\nelif e: f\n", {"c:": "(c):", ": f": ": g"}, [0, 1]),
        ("a.py", "class A:\n  'Doc.'\n  x = 1\n", {"  'Doc.'\n": ""}, [0]),
        ("a.js", SCRIPT, {"= 1;": "= 1 // one", "min": "max"}, [0, 1]),
        ("a.js", SCRIPT, {"  a = M": "/*\n  a = M", "  return": "*/\n  return"}, [1, 1]),
        ("a.go", "package a\nvar x = 1\n\nvar y = 2\n", {"1": "1 // one", "2": "3"}, [0, 1]),
        ("a.sh", "a\nb\nc\n", {"a": "a # why", "c": "d"}, [0, 1]),
        ("a.yml", "a: 1\n", {"1": "1 # why"}, [1]),
    ],
)
def test_which_hunks_are_code(diff_of, path, before, edits, are_code):
    after = before
    for old, new in edits.items():
        after = after.replace(old, new)
    [file] = diff_of({path: before}, {path: after}).files
    assert [is_code_hunk(file, hunk) for hunk in file.hunks] == are_code


def test_a_hunk_does_not_parse_its_whole_file(diff_of, monkeypatch):
    before = "class A:\n" + "".join(f"    def f{n}(self):\n        return 1\n" for n in range(200))
    [file] = diff_of({"a.py": before}, {"a.py": before.replace("return 1", "return 2")}).files
    parsed, parse = [], hunks.parse_python
    monkeypatch.setattr(hunks, "parse_python", lambda text: parsed.append(len(text)) or parse(text))
    monkeypatch.delattr(hunks, "parse_both")
    assert [is_code_hunk(file, hunk) for hunk in file.hunks] == [True] * 200
    assert sum(parsed) < 5 * len(before)
