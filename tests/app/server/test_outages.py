import os
import resource
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.support.deployment import TURNS, declines, fixes, made_for
from tests.support.proxy import DockerProxy
from tests.support.stalls import fetchers


def test_serve_starts_and_stores_events_while_github_is_down(deployment, repository):
    deployment.hub.faults.down = True
    deployment.model.script = declines
    server = deployment.server().start()
    issue = deployment.ask(repository)
    deployment.wait_for(lambda: server.logged("outage"))
    assert deployment.answers(repository, issue)[0] == 202
    deployment.hub.faults.down = False
    assert deployment.outcome(repository, issue) == "no_change"


def test_a_command_outlasts_a_fast_clock_and_a_token_that_is_slow_to_work(deployment, repository):
    faults, server = deployment.hub.faults, deployment.server().start()
    deployment.model.script = declines
    faults.set_clock_back(120)
    issue = deployment.ask(repository)
    deployment.wait_for(lambda: server.logged("outage"))
    assert "too far in the future" in server.logged("outage")[0]["cause"]
    faults.lag_tokens(4)  # longer than the client's own retries
    faults.set_clock_back(0)
    assert deployment.outcome(repository, issue) == "no_change"


def test_a_command_that_was_missed_is_asked_for_until_it_arrives(deployment, repository):
    hub = deployment.hub
    issue = deployment.ask(repository, "/agent help")
    hub.webhooks.flush()
    server = deployment.server()
    address, hub.app.webhook_url = hub.app.webhook_url, None  # the first redelivery fails too
    server.start()
    deployment.wait_for(lambda: deployment.answers(repository, issue)[:2] == [0, 0])
    hub.app.webhook_url = address
    deployment.wait_for(lambda: repository.bot_comments(issue))
    hub.webhooks.redeliver(deployment.deliveries(repository, issue)[0].webhook)
    assert deployment.answers(repository, issue)[-2:] == [202, 200]
    assert made_for(repository, issue) == {"reply": 1}


def test_githubs_faults_never_reach_the_model_or_repeat_a_write(deployment, repository):
    faults, server = deployment.hub.faults, deployment.server().start()
    planned = [
        faults.fail("POST", f"/{thing}$", after=True)
        for thing in ("comments", "refs", "pulls", "check-runs")
    ]
    planned += [faults.fail("POST", "/git/trees", times=4)]

    def script(request):
        if not request.calls:
            faults.rate_limit(7)
        elif len(request.calls) == 2:
            faults.expire_tokens()
            faults.rate_limit(1, secondary=True)
        return fixes(request)

    deployment.model.script = script
    deployment.assert_fixed_once(repository, deployment.ask(repository))
    assert [fault.times for fault in planned] == [0] * 5
    assert server.logged("outage")
    assert len(deployment.model.requests) == len(TURNS)
    assert "GitHub answered" not in deployment.model.requests[-1].text


def test_verified_work_survives_a_push_that_is_given_up(deployment, repository):
    deployment.server(outage_seconds=0).start()
    deployment.hub.faults.fail("POST", "/git/refs", times=99)
    issue = deployment.ask(repository)
    assert deployment.outcome(repository, issue) == "error"
    assert "GitHub answered 502" in repository.bot_comments(issue)[-1].text

    deployment.hub.faults.clear()
    repository.comment(issue, "/agent retry")
    deployment.wait_for(lambda: deployment.run(repository, issue).outcome == "fixed")
    assert made_for(repository, issue)["pull request"] == 1
    assert len(deployment.model.requests) == len(TURNS)


def test_a_run_waits_for_docker_and_its_workspace_is_rebuilt(deployment, repository):
    with DockerProxy() as docker:
        server, held = deployment.server(docker.env).start(), deployment.hold(2)
        issue = deployment.ask(repository)
        held.reached()
        docker.cut()
        held.release()
        deployment.wait_for(lambda: server.logged("outage"))
        docker.mend()
        deployment.assert_fixed_once(repository, issue)
    assert len(deployment.model.requests) == len(TURNS)
    assert "Docker" not in "".join(deployment.model.requests[-1].results)


def test_a_full_disk_refuses_webhooks_honestly_and_loses_no_run(deployment, repository):
    """With no file allowed to grow, every write fails as it does on a full disk."""
    server, held = deployment.server().start(), deployment.hold(2)
    issue = deployment.ask(repository)
    held.reached()
    usual = resource.prlimit(server.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (0, usual[1]))
    held.release()
    refused = deployment.ask(repository, "/agent help")
    assert deployment.answers(repository, refused)[0] == 503
    deployment.wait_for(lambda: not deployment.containers())
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, usual)
    deployment.assert_fixed_once(repository, issue)
    assert len(deployment.model.requests) == len(TURNS) + 1  # its answer could not be recorded

    server.kill()  # or the next look at GitHub's deliveries is minutes away
    server.start()
    deployment.wait_for(lambda: repository.bot_comments(refused))


def test_stopping_ends_a_stalled_fetch_and_the_run_carries_on(deployment):
    deployment.model.script, repository = declines, deployment.repository()
    deployment.hub.faults.time_out("POST", "git-upload-pack", 300)
    server = deployment.server(drain_seconds=0).start()
    issue = deployment.ask(repository)
    deployment.wait_for(lambda: fetchers(repository.clone_url))
    assert server.stop() == 0
    assert not fetchers(repository.clone_url)
    assert deployment.run(repository, issue).state == "queued"
    deployment.hub.faults.clear()
    server.start()
    assert deployment.outcome(repository, issue) == "no_change"


def test_a_signal_stops_the_server_whichever_thread_is_given_it(deployment):
    server = deployment.server().start()
    threads = sorted(int(each.name) for each in Path(f"/proc/{server.pid}/task").iterdir())
    # Linux takes a thread's id for its process, and offers the signal to that thread first.
    os.kill(next(each for each in threads if each != server.pid), signal.SIGTERM)
    assert server.wait() == 0


def test_a_damaged_mirror_is_fetched_again(deployment, repository):
    deployment.model.script = declines
    deployment.server().start()
    deployment.outcome(repository, deployment.ask(repository))
    # As after a power cut.
    for path in deployment.directory.glob("data/cache/mirrors/*/objects/??/*"):
        path.unlink()
        path.touch()
    assert deployment.outcome(repository, deployment.ask(repository)) == "no_change"


def test_work_whose_job_is_lost_or_stuck_gets_a_new_one(deployment, repository):
    server, held = deployment.server(takeover_seconds=2).start(), deployment.hold(0, declines)
    issue = deployment.ask(repository)
    held.reached()
    server.kill()
    deployment.change("UPDATE workflow_status SET status = 'ERROR'")
    held.release()
    server.start()
    assert deployment.outcome(repository, issue) == "no_change"
    assert server.logged("run lost its job")

    # A job that its living worker never marked as done holds the repository's one inbox slot.
    deployment.change(
        "UPDATE workflow_status SET status = 'PENDING', executor_id = :worker "
        "WHERE queue_name = 'events'",
        worker=server.name,
    )
    later = deployment.ask(repository, "/agent help")
    deployment.wait_for(lambda: repository.bot_comments(later))


def test_what_cannot_be_read_blocks_nothing(deployment, repository):
    server, held = deployment.server(takeover_seconds=2).start(), deployment.hold(0, declines)
    issue = deployment.ask(repository)
    held.reached()
    server.kill()
    deployment.change("UPDATE runs SET body = '{}', crashes = 7 WHERE state = 'running'")
    deployment.change("UPDATE events SET body = '{}', handled_at = NULL")
    server.start()
    later = deployment.ask(repository, "/agent help")
    deployment.wait_for(lambda: repository.bot_comments(later))
    assert deployment.outcome(repository, issue) == "error"


def test_another_program_that_locks_the_database_only_delays_us(deployment, repository):
    deployment.server().start()
    with closing(sqlite3.connect(deployment.database.file, timeout=30)) as other:
        other.execute("BEGIN IMMEDIATE")
        issues = [deployment.ask(repository, "/agent help") for _ in range(10)]
        other.rollback()
    deployment.wait_for(lambda: all(repository.bot_comments(issue) for issue in issues))
    assert [made_for(repository, issue) for issue in issues] == [{"reply": 1}] * 10
