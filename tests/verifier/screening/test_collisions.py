import pytest

from verifier.screening.collisions import new_collisions


@pytest.mark.parametrize(
    ("before", "after", "named"),
    [
        (["a/B.py"], ["a/B.py", "a/b.py"], ["a/b.py"]),
        (["Docs/a"], ["Docs/a", "docs/a", "docs/b"], ["docs"]),
        (["\u00e9"], ["\u00e9", "e\u0301"], ["e\u0301"]),
        (["a/B.py"], ["a/b.py"], []),
        (["A", "a"], ["A", "a", "b"], []),
    ],
    ids=["files", "folders", "accents", "a rename", "already there"],
)
def test_only_new_collisions_are_named(before, after, named):
    assert [warning.path for warning in new_collisions(before, after)] == named
