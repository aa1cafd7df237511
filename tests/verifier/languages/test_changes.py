import pytest

from tests.support.repos import edit
from verifier.languages.changes import changed_code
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
