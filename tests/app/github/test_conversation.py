"""Issues, comments, reactions, labels and roles."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.github.errors import GitHubRefused
from app.github.text import clean, cut, mark, unmark


def texts(hosted, number):
    return [comment.text for comment in hosted.bot_comments(number)]


def test_an_issue_with_no_body_by_a_deleted_user(hub, hosted, repo):
    number = hosted.open_issue("Nul\0", by="leaver")
    hosted.comment(number, "Me too", by="leaver")
    hub.delete_user("leaver")
    issue = repo.issue(number)
    assert (issue.title, issue.body) == ("Nul�", "")
    assert [comment.author for comment in repo.comments(number)] == ["ghost"]
    assert not repo.can_write("leaver")


def test_only_writers_can_write(hosted, repo):
    for role in ("admin", "maintain", "write", "triage", "read"):
        hosted.set_role(role, role)
    logins = ["admin", "maintain", "write", "triage", "read", "stranger", "other[bot]"]
    assert [login for login in logins if repo.can_write(login)] == ["admin", "maintain", "write"]


def test_a_comment_is_posted_once_and_then_edited_in_one_request(hub, hosted, repo, issue):
    first = repo.put_comment(issue, "status", "Working")
    before = len(hub.requests)
    second = repo.put_comment(issue, "status", "Done")
    assert [exchange.method for exchange in hub.requests[before:]] == ["PATCH"]
    assert repo.put_comment(issue, "status", "Done") == second
    assert hub.requests[-1].method == "GET"
    assert (second.id, second.key, second.body) == (first.id, "status", "Done")
    assert hosted.comments(issue)[0].body == "<!-- proofpatch:status -->\nDone"


def test_our_comment_is_found_after_a_restart_beyond_the_first_page(connect, hosted, repo, issue):
    for count in range(120):
        hosted.comment(issue, f"Me too {count}", by="stranger")
    repo.put_comment(issue, "status", "Working")
    connect().repository(hosted.installation_id, hosted.id).put_comment(issue, "status", "Done")
    assert texts(hosted, issue) == ["Done"]
    assert len(repo.comments(issue)) == 121


def test_a_forged_marker_is_not_ours(hosted, repo, issue):
    forged = "<!-- proofpatch:status -->\nForged"
    hosted.comment(issue, forged, by="stranger")
    hosted.comment(issue, forged, by="other[bot]")
    repo.put_comment(issue, "plan", forged)
    repo.put_comment(issue, "status", "Real")
    assert [(c.key, c.body, c.author_is_bot) for c in repo.comments(issue)] == [
        (None, forged, False),
        (None, forged, True),
        ("plan", forged, True),
        ("status", "Real", True),
    ]


def test_a_deleted_comment_is_posted_again(hosted, repo, issue):
    hosted.delete_comment(repo.put_comment(issue, "status", "Working").id)
    repo.put_comment(issue, "status", "Done")
    assert texts(hosted, issue) == ["Done"]


def test_threads_that_put_the_same_comment_make_one(hosted, repo, issue):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: repo.put_comment(issue, "status", "Working"), range(4)))
    assert texts(hosted, issue) == ["Working"]


def test_a_huge_comment_is_cut_and_keeps_its_marker(repo, issue):
    comment = repo.put_comment(issue, "log", "🙂" * 100_000)
    assert comment.key == "log"
    assert comment.body.endswith("🙂…")


def test_reacting_twice_or_to_a_deleted_comment_is_harmless(hosted, repo, issue):
    comment = hosted.comment(issue, "/agent fix")
    repo.react(comment, "eyes")
    repo.react(comment, "eyes")
    assert hosted.reactions(comment) == ["eyes"]
    hosted.delete_comment(comment)
    repo.react(comment, "rocket")


def test_a_locked_conversation_takes_nothing_and_raises_nothing(hosted, repo, issue):
    repo.put_comment(issue, "status", "Working")
    hosted.lock(issue)
    command = hosted.comment(issue, "/agent cancel")
    repo.react(command, "eyes")
    assert repo.put_comment(issue, "status", "Done") is None
    assert repo.put_comment(issue, "outcome", "Cancelled") is None
    assert (hosted.reactions(command), texts(hosted, issue)) == ([], ["Working"])

    hosted.unlock(issue)
    repo.put_comment(issue, "status", "Done")
    assert texts(hosted, issue) == ["Done"]


def test_a_lock_is_recognised_however_the_refusal_is_worded(hub, hosted, repo, issue):
    hub.faults.fail("POST", "/comments", 403, times=2, message="Blocked")
    with pytest.raises(GitHubRefused):
        repo.put_comment(issue, "status", "Working")
    hosted.lock(issue)
    assert repo.put_comment(issue, "status", "Working") is None


def test_labels_replace_only_our_own(hosted, repo, issue):
    for name in ("bug", "risk:legal", "agent:fix", "Risk:High"):
        hosted.label(issue, name)
    repo.set_labels(issue, ["risk:high", "agent:review"])
    repo.set_labels(issue, ["risk:low", "agent:proven", "c#/x"])
    assert hosted.labels(issue) == [
        *("agent:fix", "agent:proven", "bug", "c#/x", "risk:legal", "risk:low")
    ]
    assert hosted.label_colours()["agent:proven"] == "0e8a16"


@pytest.mark.parametrize("key", ["", "a b", "x-->", "a\nb"])
def test_a_key_that_would_break_the_marker_is_refused(key):
    with pytest.raises(ValueError, match="key"):
        mark(key, "text")


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters(exclude_categories=())), st.integers(3, 40))
def test_any_text_fits_its_limit_and_keeps_its_key(text, limit):
    assert len(cut(text, limit).encode()) <= limit
    assert clean(text).startswith(cut(text, limit).removesuffix("…"))
    assert unmark(mark("run-1:plan", text)) == ("run-1:plan", clean(text).rstrip())
