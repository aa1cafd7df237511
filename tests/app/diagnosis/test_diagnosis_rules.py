import pytest

from app.diagnosis import results, rules
from app.diagnosis.state import CheckResult, Diagnosis, ProjectResult, Trial
from verifier.verdict.suite_run import CUT_OFF, ReportedTest, SuiteRun

REDIS = "Error 111 connecting to localhost:6379. Connection refused."
POSTGRES = "psycopg: connection to server at localhost, port 5433 failed: Connection refused"
PASS = ""


def read(run):
    return results.of_tests(CheckResult(name="test", command="t"), run, {"ours"}, str)


def project(*errors, path=".", services=(), status="error"):
    tests = {
        str(n): ReportedTest(str(n), "f", "a.py", status if error else "passed", error)
        for n, error in enumerate(errors)
    }
    run = SuiteRun("pytest", tests, finished=True, exit_code=any(errors) and status == "error")
    return ProjectResult(path=path, services=list(services), checks=[read(run)])


def after(*rounds):
    """Each round is the errors that come with the keys that the diagnosis wants next."""
    diagnosis = Diagnosis()
    for errors in rounds:
        keys = diagnosis.due or {}
        services = keys.get("environment", {}).get("services", ())
        trial = Trial(policy_keys=keys, projects=[project(*errors, services=services)])
        diagnosis = rules.tried(diagnosis, trial)
    return diagnosis


def first(*projects):
    return rules.tried(Diagnosis(), Trial(policy_keys={}, projects=list(projects)))


def test_one_need_leads_to_the_next_until_tests_pass():
    diagnosis = after([POSTGRES], ['role "app" does not exist'], [REDIS], [PASS])
    postgres = {"name": "postgres", "port": 5433, "env": {"POSTGRES_USER": "app"}}
    assert diagnosis.best.policy_keys == {
        "environment": {"services": [postgres, {"name": "redis"}]}
    }
    assert (diagnosis.stopped, diagnosis.failed) == ("", False)


def test_keys_that_make_no_more_tests_pass_are_dropped():
    diagnosis = after([REDIS, REDIS, PASS], [REDIS, REDIS, PASS])
    assert (diagnosis.best.policy_keys, diagnosis.due, diagnosis.failed) == ({}, None, True)


def test_guessing_ends():
    ports = [[f"Error 111 connecting to localhost:{7000 + n}."] for n in range(6)]
    assert (bool(after(*ports[:5]).due), after(*ports).due) == (True, None)


def test_a_service_goes_to_the_project_that_skips_for_it_beside_those_detected():
    api = project(PASS, "needs Redis", path="api", services=[{"name": "mysql"}], status="skipped")
    services = [{"name": "mysql"}, {"name": "redis"}]
    assert first(api, project(PASS, path="web")).due == {
        "projects": [{"path": "api", "environment": {"services": services}}, {"path": "web"}]
    }


def test_a_guessed_package_waits_for_approval_and_is_never_one_of_ours():
    missing = [f"No module named '{name}'" for name in ("yaml", "ours", "tkinter", "a.b")]
    diagnosis = first(project(*missing, "Cannot find module '@a/b/c'", "Cannot find module './d'"))
    assert (diagnosis.waiting, diagnosis.due) == (True, None)
    assert diagnosis.proposal.text == "environment:\n  packages:\n    - '@a/b'\n    - PyYAML"


@pytest.mark.parametrize(
    ("text", "mistake"),
    [
        ("budget: {dollars: 99}", "`budget` may not be proposed"),
        ("checks: {tests: x}", "Did you mean `test`?"),
        (f"checks: {{test: {'x' * 7000}}}", "characters at most"),
    ],
    ids=["other section", "unknown key", "too long"],
)
def test_a_models_mistake_is_sent_back_but_not_for_ever(text, mistake):
    diagnosis = after(["boom"])
    for _ in range(rules.MAX_MISTAKES):
        assert diagnosis.stopped is None
        diagnosis = rules.submitted(diagnosis, text, "")
        assert (mistake in diagnosis.feedback, diagnosis.proposal) == (True, None)
    assert mistake in diagnosis.stopped


def test_the_model_has_three_tries_and_no_character_hides_in_one():
    diagnosis = after(["boom"])
    for n in range(3):
        assert diagnosis.stopped is None
        diagnosis = rules.submitted(diagnosis, f'checks: {{test: "a\\n\u202eb{n}"}}', "")
        assert diagnosis.proposal.text == f'checks:\n  test: "a\\n\\u202Eb{n}"'
        diagnosis = rules.approved(diagnosis)
        trial = Trial(policy_keys=diagnosis.due, projects=[project("boom")])
        diagnosis = rules.tried(diagnosis, trial)
    assert diagnosis.stopped == "The model has had its 3 tries."


@pytest.mark.parametrize(
    ("run", "state"),
    [
        (SuiteRun(), "runs"),
        (SuiteRun(exit_code=127, log="sh: 1: tox: not found"), "broken"),
        (SuiteRun("pytest", finished=True, exit_code=5, log="no tests ran"), "no_tests"),
        (SuiteRun("pytest", finished=True, exit_code=4, log="no tests ran"), "broken"),
        (SuiteRun("pytest", cut_short="did not finish within 9 s"), "broken"),
    ],
)
def test_a_run_with_no_single_tests(run, state):
    assert read(run).state == state


def test_a_slow_suite_is_told_from_a_failing_one_and_keeps_its_detected_service():
    ends = {"a": ("passed", ""), "b": ("error", "KeyError: 'HOST'"), "c": ("error", CUT_OFF)}
    tests = {name: ReportedTest(name, name, "a.py", *end) for name, end in ends.items()}
    check = read(SuiteRun("pytest", tests, cut_short="did not finish within 9 s"))
    assert check.result == "did not finish within 9 s, after 1 passed"
    assert (check.cause, "`checks.timeout`" in check.cure) == ("It ended during c", True)
    slow = first(ProjectResult(path=".", services=[{"name": "redis"}], checks=[check]))
    assert slow.failed
    assert rules.with_detected_services(slow.best) == {
        "environment": {"services": [{"name": "redis"}]}
    }
