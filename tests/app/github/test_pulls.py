"""Pull requests, reviews, check runs and the repository's own CI."""

import pytest

from app.demo.github.state import Refusal
from app.github.checks import Annotation, Button
from app.github.errors import GitHubRefused

CHECK = "Proofpatch / verification"


def put_check(repo, sha, external_id="run-1", **options):
    repo.put_check(sha, CHECK, external_id, **{"title": "T", "summary": "S"} | options)


def test_a_pull_is_opened_once_as_a_draft(hosted, repo, pull):
    again = repo.open_pull("proofpatch/1", "main", "Other", "")
    assert again == pull
    assert (pull.draft, pull.ours, pull.from_fork) == (True, True, False)
    repo.set_pull_body(pull.number, "é" * 70_000)
    assert len(repo.pull(pull.number).body.encode()) == 59_999
    repo.set_pull_body(pull.number, "")
    assert repo.pull(pull.number).body == ""
    assert len(hosted.pulls()) == 1


def test_a_closed_pull_is_found_but_not_reused(hosted, repo, pull):
    hosted.close(pull.number)
    assert repo.find_pull("proofpatch/1").state == "closed"
    assert repo.find_pull("absent") is None
    again = repo.open_pull("proofpatch/1", "main", "é" * 300, "")
    assert (again.number, len(again.title)) == (pull.number + 1, 256)


def test_without_drafts_an_ordinary_pull_is_opened(hub, github, owner):
    hosted = hub.create_repository(f"{owner}/plain", {"a": "b"}, drafts=False)
    hosted.push("fix", {"a": "c"})
    opened = github.repository(hosted.installation_id, hosted.id).open_pull(
        "fix", "main", "Fix", ""
    )
    assert not opened.draft


def test_someone_elses_pull_is_never_taken_for_ours(hosted, repo, publish):
    hosted.open_fork_pull(publish().sha, branch="proofpatch/1")
    assert repo.find_pull("proofpatch/1") is None
    assert repo.pull(1).from_fork
    hosted.open_pull("proofpatch/1")
    with pytest.raises(GitHubRefused, match="already exists"):
        repo.open_pull("proofpatch/1", "main", "Fix", "")


def test_pulls_are_found_by_their_head(hosted, repo, pull):
    hosted.set_branch("copy", pull.head_sha)
    copy = hosted.open_pull("copy")
    assert [(p.number, p.ours) for p in repo.pulls_with_head(pull.head_sha)] == [
        (pull.number, True),
        (copy, False),
    ]
    hosted.push("copy", {"more": "x"})
    assert [p.number for p in repo.pulls_with_head(pull.head_sha)] == [pull.number]


def test_update_branch_adds_a_commit_that_is_not_ours_and_a_conflict_shows(hosted, repo, pull):
    hosted.push("main", {"other": "x"})
    assert hosted.update_branch(pull.number) == repo.pull(pull.number).head_sha
    assert [commit.ours for commit in repo.pull_commits(pull.number)] == [True, False]
    assert repo.pull(pull.number).mergeable is True
    hosted.push("main", {"src/widget.py": "one\nII\nthree\n"})
    assert repo.pull(pull.number).mergeable is False


def test_merging_takes_a_ready_pull_and_its_required_check(hosted, repo, issue, pull):
    hosted.require_check(CHECK)
    with pytest.raises(Refusal, match="draft"):
        hosted.merge(pull.number)
    hosted.ready_for_review(pull.number)
    with pytest.raises(Refusal, match="required check"):
        hosted.merge(pull.number)
    put_check(repo, pull.head_sha, conclusion="success")
    hosted.merge(pull.number, squash=True)
    assert repo.pull(pull.number).merged
    assert repo.issue(issue).state == "closed"
    assert hosted.read("main", "src/widget.py") == b"one\n2\nthree\n"
    assert [rule.type for rule in repo.branch_rules("main")] == ["required_status_checks"]


def test_a_thread_is_answered_once(hub, hosted, repo, pull):
    review = hosted.review(pull.number, "changes_requested", "No", [("src/widget.py", 2, "Why?")])
    (asked,) = repo.review_comments(pull.number)
    assert (asked.review_id, asked.path, asked.line) == (review, "src/widget.py", 2)
    assert asked.hunk.endswith("+2")
    hub.faults.fail("POST", "/replies", after=True)
    reply = repo.reply(pull.number, asked.thread_id, "run-2", "Done")
    assert repo.reply(pull.number, asked.thread_id, "run-2", "Done") == reply
    assert [(c.body, c.thread_id) for c in repo.review_comments(pull.number)] == [
        ("Why?", asked.id),
        ("Done", asked.id),
    ]
    hosted.dismiss(review)
    assert [(r.author, r.state, r.commit_sha) for r in repo.reviews(pull.number)] == [
        ("reviewer", "dismissed", pull.head_sha),
        ("proofpatch[bot]", "commented", pull.head_sha),
    ]


def test_a_check_is_updated_in_place_within_githubs_limits(hosted, repo):
    sha = hosted.branches()["main"]
    put_check(repo, sha, conclusion="neutral", details_url="https://example.com/runs/1")
    first = hosted.checks(sha)[CHECK]
    buttons = [Button("L" * 30, "D" * 50, "release-ci")]
    put_check(repo, sha, conclusion="success", summary="é" * 65_000, buttons=buttons)
    done = hosted.checks(sha)[CHECK]
    assert (done.status, done.id) == ("completed", first.id)
    assert hosted.checks(sha)[CHECK].buttons[0]["identifier"] == "release-ci"
    put_check(repo, sha, conclusion="failure")
    assert [(run.conclusion, run.buttons) for run in hosted.check_runs()] == [("failure", [])]


@pytest.mark.parametrize(
    "change",
    [{"annotations": []}, {"external_id": "run-2"}],
    ids=["annotation gone", "another run"],
)
def test_what_a_check_cannot_take_back_makes_a_new_run(hosted, repo, change):
    sha = hosted.branches()["main"]
    first = {"conclusion": "success", "annotations": [Annotation("a", 0, 0, "notice", "Look")]}
    ids = []
    for options in (first, first | change, first | change):
        put_check(repo, sha, **options)
        ids.append(hosted.checks(sha)[CHECK].id)
    assert ids[0] != ids[1] == ids[2]


def test_a_check_that_two_writers_created_at_once_is_not_left_pending(hub, hosted, repo):
    sha = hosted.branches()["main"]

    def get_in_first(exchange):
        if exchange.method == "POST" and exchange.path.endswith("/check-runs"):
            hub.on_request()
            put_check(repo, sha, conclusion=None)

    hub.on_request(before=get_in_first)
    put_check(repo, sha, conclusion=None)
    put_check(repo, sha, conclusion="success")
    assert [run.conclusion for run in hosted.check_runs()] == ["cancelled", "success"]
    assert hosted.checks(sha)[CHECK].conclusion == "success"


@pytest.mark.parametrize("method", ["POST", "PATCH"])
def test_a_retry_duplicates_no_annotation(hub, hosted, repo, method):
    notes = [Annotation("a.py", line, line, "warning", "Unpinned", "T") for line in range(1, 131)]
    fault = hub.faults.fail(method, "/check-runs", after=True)
    for _ in range(2):
        put_check(repo, hosted.branches()["main"], conclusion="neutral", annotations=notes)
    (run,) = hosted.check_runs()
    assert [note["start_line"] for note in run.annotations] == list(range(1, 131))
    assert fault.times == 0


def test_ci_waits_for_a_commit_without_the_skip_marker_and_its_log_is_read(
    hub, hosted, repo, publish
):
    held = publish(message="Fix it\n\n[skip ci]")
    assert hosted.workflow_runs() == []
    released = repo.create_commit("Fix it", held.tree, held.parents)
    repo.move_branch("proofpatch/1", released.sha, force=True)
    assert repo.failed_jobs(hosted.workflow_runs()[0].id) == []
    run = hosted.finish_ci("proofpatch/1", "failure", "noise\n" * 50_000 + "FAILED\0")
    (job,) = repo.failed_jobs(run)
    assert (job.name, job.failed_steps) == ("test", ("Run tests",))
    log = repo.job_log(job.id)
    assert (len(log), log[-13:]) == (200_000, "noise\nFAILED�")
    assert "authorization" not in hub.requests[-1].headers
    assert repo.job_log(job.id + 1) == ""
