import pytest

from tests.support.repos import edit
from verifier.screening.added_tests import added_tests

BASE = {"tests/test_old.py": "a\nb\n", "checks.py": "a\n", "lib.py": "a\n"}


@pytest.mark.parametrize(
    ("path", "content", "why"),
    [
        ("tests/test_new.py", "new\n", None),
        ("tests/data/input.txt", "new\n", None),
        ("tests/test_old.py", "import c\na\nb\nc\n", None),
        ("checks.py", "a\nb\n", None),
        ("tests/test_old.py", "a\nc\n", "changes or removes lines"),
        ("tests/test_old.py", None, "is not a file"),
        ("lib.py", "a\nb\n", "is not named or placed like a test"),
        ("tests/conftest.py", "new\n", "changes how tests are run"),
        ("tests/data/input.bin", b"\xff", "is not UTF-8"),
        pytest.param("tests/test_new.py", "x" * 600_000, "is too large", id="large"),
    ],
)
def test_a_tester_may_only_add_tests(store, path, content, why):
    base = edit(store, None, BASE)
    tree = edit(store, base, {path: content})
    files, problems = added_tests(store, base, tree, [path], known=["checks.py"])

    assert [file.content for file in files] == ([] if why else [content])
    assert [why in problem for problem in problems] == [True] * bool(why)
