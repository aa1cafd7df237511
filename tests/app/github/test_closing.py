import pytest

from app.github.closing import closed_issues


@pytest.mark.parametrize(
    ("body", "numbers"),
    [
        ("Fixes #1, and resolves #22.\r\nCLOSED: #1", [1, 22]),
        ("**Fixes:** Acme/Shop#3", [3]),
        ("fix https://github.com/acme/shop/issues/4", [4]),
        ("Fixes other/shop#3. Fixes https://github.com/acme/shopping/issues/4", []),
        ("See #1, which prefixes #2", []),
        ("<!-- Fixes #123 -->\n`fixes #5`\n```\nfixes #6\n```", []),
    ],
)
def test_only_a_closing_word_before_an_issue_of_this_repository_counts(body, numbers):
    assert closed_issues(body, "acme/shop") == numbers
