"""The stand-in refuses what GitHub refuses, and the check of its traffic can fail."""

import json
import time
from dataclasses import replace

import httpx
import jwt
import pytest

from app.demo.github.state import Refusal
from tests.support.github import StandIn
from tests.support.github.server import SERVED
from tests.support.openapi import OPERATIONS, assert_conforms, problems


@pytest.fixture(scope="module")
def running_hub():
    """Its traffic is wrong on purpose, and so goes unchecked."""
    with StandIn() as hub:
        yield hub


@pytest.fixture
def api(hub, hosted, repo):
    repo.info()
    headers = {"Authorization": f"Bearer {hub.tokens[-1]}"}
    with httpx.Client(base_url=f"{hub.api_url}/repos/{hosted.full_name}", headers=headers) as api:
        yield api


def test_githubs_limits_hold(api, hosted, issue):
    check = {"name": "Check", "head_sha": hosted.branches()["main"]}
    note = {
        "path": "a",
        "start_line": 1,
        "end_line": 1,
        "annotation_level": "notice",
        "message": "m",
    }
    button = {"label": "Go", "description": "Go on", "identifier": "go"}
    output = {"title": "T", "summary": "S"}
    for path, fits, too_much in [
        (f"/issues/{issue}/comments", {"body": "🙂" * 65_536}, {"body": "🙂" * 65_537}),
        ("/labels", {"name": "x" * 50}, {"name": "x" * 51}),
        ("/labels", {"name": "a", "color": "ffffff"}, {"name": "b", "color": "#ffffff"}),
        ("/check-runs", check | {"actions": [button] * 3}, {"actions": [button] * 4}),
        ("/check-runs", check, {"actions": [button | {"label": "x" * 21}]}),
        ("/check-runs", check, {"output": output | {"summary": "é" * 32_768}}),
        ("/check-runs", check, {"output": output | {"annotations": [note] * 51}}),
        ("/check-runs", check, {"status": "completed"}),
    ]:
        assert api.post(path, json=fits).status_code == 201
        assert api.post(path, json=fits | too_much).status_code == 422


def test_a_read_token_cannot_write_or_read_issues(api, repo, issue):
    token = repo.read_token()
    api.headers["Authorization"] = f"token {token}"
    assert len(token) > 500
    assert api.get("/git/ref/heads/main").status_code == 200
    assert api.post("/git/blobs", json={"content": "x"}).status_code == 403
    assert api.get(f"/issues/{issue}").status_code == 403


@pytest.mark.parametrize(("lifetime", "status"), [(500, 200), (-5, 401), (700, 401)])
def test_a_jwt_must_be_live_and_short(hub, lifetime, status):
    claims = {
        "iss": str(hub.app_id),
        "iat": int(time.time()) - 60,
        "exp": int(time.time()) + lifetime,
    }
    headers = {"Authorization": f"Bearer {jwt.encode(claims, hub.private_key, 'RS256')}"}
    assert httpx.get(f"{hub.api_url}/app", headers=headers).status_code == status


def test_a_hook_can_act_between_two_requests(hub, hosted, repo, issue):
    seen = []
    hub.on_request(
        before=lambda exchange: "/issues/" in exchange.path and hosted.close(issue),
        after=lambda exchange: seen.append(exchange.status),
    )
    assert repo.issue(issue).state == "closed"
    assert seen == [201, 200, 200]


def test_a_failure_inside_the_stand_in_is_not_lost():
    with pytest.raises(RuntimeError, match="hook failed"), StandIn() as hub:
        hub.on_request(lambda _: 1 / 0)
        assert httpx.get(f"{hub.api_url}/app").status_code == 500


def test_the_description_covers_as_many_operations_as_the_stand_in_serves():
    assert len(SERVED) == len(OPERATIONS.split())


def test_the_check_finds_each_kind_of_drift(hub, api, hosted):
    request = {"name": "Check", "head_sha": hosted.branches()["main"]}
    answer = api.post("/check-runs", json=request).json()
    good = hub.requests[-1]
    assert list(problems(good)) == []

    def sending(**extra):
        return {"request_body": json.dumps(request | extra).encode()}

    for change, complaint in [
        (sending(externalId="1"), "unknown request key externalId"),
        (sending(output={"title": "T", "summary": "S", "txt": ""}), "unknown request key txt"),
        (sending(conclusion="fine"), "request body at /conclusion"),
        ({"query": "pages=2"}, "unknown query parameter pages"),
        ({"path": good.path + "/all"}, "no such operation"),
        ({"status": 200}, "undocumented status 200"),
        ({"response_body": json.dumps(answer | {"id": "1"})}, "response 201 at /id"),
        ({"response_body": json.dumps(answer | {"started_at": "now"})}, "at /started_at"),
        ({"response_body": "{}"}, "required"),
    ]:
        assert complaint in "\n".join(problems(replace(good, **change)))
    api.post("/check-runs", json=request | {"externalId": "1"})
    with pytest.raises(AssertionError, match="departs from GitHub's description"):
        assert_conforms(hub)


def test_a_person_sees_a_pull_and_deleting_its_branch_closes_it(hosted, issue):
    hosted.edit_issue(issue, body="Edited")
    assert hosted.issue(issue).body == "Edited"
    sha = hosted.push("fix", {"run": ("100755", "true\n"), "docs/old.md": None}, "Add a script")
    number = hosted.open_pull("fix")
    hosted.review(number, "commented", comments=[("run", 1, "Why?")])
    assert [commit.message for commit in hosted.commits("fix")] == ["Add a script"]
    assert hosted.modes("fix") == {
        "README.md": "100644",
        "run": "100755",
        "src/widget.py": "100644",
    }
    assert hosted.diff(number).endswith("+true\n")
    assert [comment.review_id for comment in hosted.review_comments(number)] == [
        review.id for review in hosted.reviews(number)
    ]
    hosted.delete_branch("fix")
    assert hosted.pull(number).state == "closed"
    with pytest.raises(Refusal, match="state cannot be changed"):
        hosted.reopen(number)
    hosted.set_branch("fix", sha)
    hosted.reopen(number)
    assert hosted.wait_for(hosted.pulls)[0].state == "open"
    with pytest.raises(TimeoutError):
        hosted.wait_for(hosted.check_runs, timeout=0.01)
