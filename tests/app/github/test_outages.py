"""Outages, limits, expiring tokens, renames and lost installations."""

import socket
import time
import traceback
from contextlib import closing

import pytest

from app.github import connection
from app.github.app import GitHubApp
from app.github.errors import GitHubError, GitHubRefused, GitHubUnavailable, InstallationGone
from tests.support.stalls import endless_server


@pytest.mark.parametrize("after", [False, True])
def test_a_5xx_on_every_create_makes_each_thing_once(hub, hosted, repo, issue, publish, after):
    paths = ("/comments", "/trees", "/commits", "/refs", "/pulls", "widgets/labels", r"\d/labels")
    faults = [hub.faults.fail("POST", f"{path}$", after=after) for path in paths]
    repo.put_comment(issue, "plan", "The plan")
    commit = publish()
    pull = repo.open_pull("proofpatch/1", "main", "Fix", "")
    repo.set_labels(pull.number, ["risk:low"])
    assert not any(fault.times for fault in faults)
    assert [comment.text for comment in hosted.comments(issue)] == ["The plan"]
    assert [(p.head_sha, p.labels) for p in hosted.pulls()] == [(commit.sha, ["risk:low"])]


def test_a_timeout_after_the_write_makes_one_comment(hub, connect, hosted, issue):
    repo = connect(timeout=0.5).repository(hosted.installation_id, hosted.id)
    fault = hub.faults.time_out("POST", "/comments", after=True)
    repo.put_comment(issue, "plan", "The plan")
    assert (fault.times, len(hosted.comments(issue))) == (0, 1)


def test_an_outage_is_tried_four_times_however_the_verb_nests(hub, repo, issue):
    before = len(hub.requests)
    hub.faults.down = True
    with pytest.raises(GitHubUnavailable, match="503"):
        repo.put_comment(issue, "plan", "The plan")
    assert len(hub.requests) - before == 4
    hub.faults.down = False
    assert repo.put_comment(issue, "plan", "The plan").key == "plan"


def test_a_refused_connection_is_an_outage(hub):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unanswered.getsockname()[1]}"
        app = GitHubApp(hub.app_id, hub.private_key, url, retry_delays=())
        with closing(app), pytest.raises(GitHubUnavailable, match="ConnectError"):
            app.identity()


@pytest.mark.parametrize("secondary", [False, True])
def test_a_long_rate_limit_is_raised_and_respected(hub, repo, issue, secondary):
    hub.faults.rate_limit(600, secondary=secondary)
    for _ in range(2):
        before = len(hub.requests)
        with pytest.raises(GitHubUnavailable) as raised:
            repo.issue(issue)
        assert 590 < raised.value.retry_after < 602
    assert len(hub.requests) == before


def test_a_short_rate_limit_is_waited_out(hub, repo, issue):
    repo.info()
    hub.faults.rate_limit(0.9, secondary=True)
    assert repo.issue(issue).number == issue
    assert [exchange.status for exchange in hub.requests[-2:]] == [403, 200]


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (403, "You have exceeded a secondary rate limit"),
        (429, "Slow"),
        (422, "was submitted too quickly"),
    ],
)
def test_a_limit_with_no_headers_means_a_minute(hub, repo, issue, status, message):
    hub.faults.fail("GET", "/issues/", status, message=message)
    with pytest.raises(GitHubUnavailable) as raised:
        repo.issue(issue)
    assert raised.value.retry_after == 60


def test_one_narrow_token_serves_until_it_expires(hub, hosted, repo, issue):
    before = len(hub.requests)
    repo.issue(issue)
    repo.issue(issue)
    hub.faults.expire_tokens()
    repo.put_comment(issue, "plan", "The plan")
    minted = [e.json for e in hub.requests[before:] if e.path.endswith("/access_tokens")]
    assert minted == [{"repository_ids": [hosted.id]}] * 2


@pytest.mark.parametrize("verb", ["info", "read_token"])
def test_a_token_that_is_too_new_is_kept_until_it_works(hub, hosted, repo, verb):
    hub.faults.lag_tokens(600)
    before = len(hub.tokens)
    with pytest.raises(GitHubUnavailable, match="401"):
        getattr(repo, verb)()
    assert len(hub.tokens) - before == 1


def test_a_new_tokens_first_moments_are_waited_out(hub, connect, hosted, issue, checkpoint):
    repo = connect(retry_delays=(0.3, 0.3, 0.3)).repository(hosted.installation_id, hosted.id)
    hub.faults.lag_tokens(0.5)
    before, head = len(hub.tokens), hosted.branches()["main"]
    repo.put_comment(issue, "plan", "The plan")
    assert checkpoint.fetch(hosted.clone_url, head, repo.read_token()) == head
    assert (len(hub.tokens) - before, len(hosted.comments(issue))) == (2, 1)


def test_a_revoked_token_is_never_handed_to_git(hub, repo):
    first = repo.read_token()
    assert repo.read_token() == first
    hub.faults.expire_tokens()
    assert repo.read_token() != first


def test_a_refused_jwt_is_an_outage_wherever_it_is_met(hub, github, hosted, repo):
    verbs = (
        repo.info,
        github.bot_login,
        lambda: github.repository_id(hosted.installation_id, hosted.full_name),
    )
    hub.faults.set_clock_back(120)
    for verb in verbs:
        with pytest.raises(GitHubUnavailable, match=r"401.*too far in the future"):
            verb()
    hub.faults.clear()
    assert all(verb() for verb in verbs)


def test_no_token_appears_in_an_error(hub, repo, issue):
    repo.info()
    token = hub.tokens[-1]
    hub.faults.fail("GET", "/issues/", 401, times=99, message=f"Bad credentials {token} given")
    with pytest.raises(GitHubUnavailable) as raised:
        repo.issue(issue)
    assert str(raised.value).endswith("Bad credentials [token] given")
    assert token[-40:] not in "".join(traceback.format_exception(raised.value))


def test_writes_are_paced_across_an_installation(hub, connect, hosted, owner, issue):
    other = hub.create_repository(f"{owner}/other", {"a": "b"})
    app, started = connect(write_interval=0.15), time.monotonic()
    for place in (hosted, other, hosted, other):
        comment = place.comment(place.open_issue("Title"), "Hello")
        app.repository(place.installation_id, place.id).react(comment, "eyes")
    assert time.monotonic() - started >= 0.45


@pytest.mark.parametrize("name_taken", [False, True])
def test_a_rename_is_followed(hub, hosted, repo, issue, owner, name_taken):
    comment = hosted.comment(issue, "Hello")
    repo.info()
    hosted.rename(f"{owner}/gadgets")
    if name_taken:
        hub.create_repository(f"{owner}/widgets", {"a": "b"})
    repo.react(comment, "eyes")
    assert hosted.reactions(comment) == ["eyes"]
    assert repo.info().clone_url == f"{hub.url}/{owner}/gadgets.git"


@pytest.mark.parametrize("loss", ["uninstalled", "suspended", "repository removed"])
def test_a_lost_installation_is_never_mistaken_for_an_absent_thing(hub, hosted, repo, loss):
    repo.info()
    if loss == "repository removed":
        hosted.uninstall()
    else:
        (hub.uninstall if loss == "uninstalled" else hub.suspend)(hosted.installation_id)
    for verb in (repo.branch_head, repo.can_write, repo.delete_branch, repo.branch_rules):
        with pytest.raises(InstallationGone):
            verb("maintainer")
    with pytest.raises(InstallationGone):
        repo.read_token()


@pytest.mark.parametrize("drip", [b"", b"x"])
def test_a_download_that_never_ends_is_an_outage(hub, monkeypatch, drip):
    monkeypatch.setattr(connection, "DOWNLOAD_SECONDS", 0.3)
    with (
        endless_server(drip) as url,
        closing(connection.Connection(hub.api_url)) as client,
        pytest.raises(GitHubUnavailable, match="took over" if drip else "Timeout"),
    ):
        client.download_tail(url, 100, 10_000)


def test_an_archived_repository_refuses_writes(hosted, repo, issue):
    hosted.archive()
    with pytest.raises(GitHubRefused, match="archived"):
        repo.put_comment(issue, "plan", "The plan")


def test_bad_credentials_name_their_cause(hub):
    with pytest.raises(GitHubError, match="PEM"):
        GitHubApp(hub.app_id, "not a key", hub.api_url)
    wrong = GitHubApp(hub.app_id + 1, hub.private_key, hub.api_url, retry_delays=())
    with closing(wrong), pytest.raises(GitHubUnavailable, match="401"):
        wrong.identity()
