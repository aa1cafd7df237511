import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from agent.chat import ModelUnavailable
from app.runs.pipeline import Pipeline
from sandbox.sandboxes import RUN_LABEL
from tests.support.model import ModelServer, finish, plan, shell
from tests.support.repos import git, make_repo
from tests.support.shell_project import DOCUMENTED, FILES, FIXED, TESTED, check, writes

KEYS = {"outcome", "plan", "patch", "cost", "evidence", "applied"}
ASKS = "permissions: {rules: [{action: ask, command: touch}]}\n"


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "repo", FILES)


@pytest.fixture
def fix(proofpatch, scripted, repo, tmp_path, monkeypatch):
    def fix(script, *options, policy=None, piped=None):
        scripted(script)
        if policy:
            (tmp_path / "policy.yml").write_text(FILES[".github/proofpatch.yml"] + policy)
            options += ("--config", tmp_path / "policy.yml")
        (tmp_path / "answers").write_text(piped or "")
        with (tmp_path / "answers").open() as answers:
            monkeypatch.setattr(sys, "stdin", answers)
            ran = proofpatch("fix", "--repo", repo, "--task", "add subtracts", "--json", *options)
        assert ran.json.keys() >= KEYS
        return ran

    return fix


def ending(ran):
    return ran.status, ran.json["outcome"], ran.json["applied"]


def trace(result):
    return (Path(result["records"]) / "trace.jsonl").read_text()


def containers(sandboxes, result):
    return sandboxes.docker.engine.containers({RUN_LABEL: result["records"].rpartition("-")[2]})


def test_a_repository_that_no_workspace_holds_costs_nothing(fix, repo, monkeypatch):
    monkeypatch.setenv("PROOFPATCH_WORKSPACE_MB", "16")
    make_repo(repo, {"zeros": bytes(17 * 2**20)})
    ran = fix(writes(FIXED), "--yes")
    assert ending(ran) == (1, "error", False)
    assert "18 MB in a workspace, and the limit is 16 MB" in json.dumps(ran.json)
    assert '"reply"' not in trace(ran.json)


def test_yes_applies_a_proven_change_beside_uncommitted_work(fix, repo, sandboxes):
    (repo / "README.md").write_text("Mine\n")
    ran = fix(writes(FIXED | TESTED, questions=["Integers only?"]), "--yes")
    assert ending(ran) == (0, "fixed", True)
    assert (ran.json["evidence"]["verdict"], ran.json["cost"]["steps"]) == ("proven", 4)
    assert ran.json["tester_cost"]["steps"] == 1
    assert ran.json["plan"]["files"] == ["calc.sh", "tests/test_sum.sh"]
    assert git(repo, "status", "--porcelain") == "M README.md\n M calc.sh\n?? tests/test_sum.sh"
    assert "Uncommitted work is left out: README.md" in ran.err
    assert "> shell" in ran.err
    kept = {path.name.partition(".")[2]: path for path in Path(ran.json["records"]).iterdir()}
    assert kept["patch"].read_text() == ran.json["patch"]
    assert json.loads(kept["evidence.json"].read_text()) == ran.json["evidence"]
    assert not containers(sandboxes, ran.json)


def test_yes_leaves_a_change_that_needs_review(fix, repo):
    weakened = {"tests/test_zero.sh": check("is two", "add 1 0", 2)}
    ran = fix(writes({"calc.sh": "add() { echo 2; }\n"} | weakened), "--yes")
    assert (ending(ran), ran.json["evidence"]["verdict"]) == ((2, "fixed", False), "review")
    assert git(repo, "status", "--porcelain") == ""


def test_a_dry_run_writes_nothing(fix, repo):
    os.utime(repo / "README.md")  # would make a plain `git status` rewrite the index
    before = {path: path.stat().st_mtime_ns for path in [repo, *repo.rglob("*")]}
    ran = fix(writes(DOCUMENTED), "--yes", "--dry-run")
    assert ending(ran) == (0, "fixed", False)
    assert {path: path.stat().st_mtime_ns for path in [repo, *repo.rglob("*")]} == before


def test_with_nobody_there_the_change_is_saved_and_the_printed_command_applies_it(fix, repo):
    ran = fix(writes(DOCUMENTED))
    assert ending(ran) == (0, "fixed", False)
    assert git(repo, "status", "--porcelain") == ""
    subprocess.run(ran.err.partition("patch yourself: ")[2], shell=True, check=True)
    assert (repo / "README.md").read_text() == DOCUMENTED["README.md"]


def test_with_nobody_there_a_question_ends_the_run_and_keeps_the_work(fix):
    ran = fix([plan(), shell("echo More >>README.md"), shell("touch x")], policy=ASKS)
    assert ending(ran) == (2, "needs_human", False)
    assert "--yes would approve it" in " ".join(ran.err.split())
    assert "+More" in ran.json["patch"]


def test_a_question_about_dependencies_shows_the_change(fix):
    ran = fix(writes({"requirements.txt": "requests\n"}), piped="y\n")
    assert ending(ran) == (2, "needs_human", False)
    assert "+requests" in ran.err and "This changes dependencies" in ran.err


def test_piped_answers_send_a_plan_back_deny_a_call_and_apply(fix, repo):
    first, *rest = writes(DOCUMENTED, summary="Second plan.")
    answers = "only the README\ny: be brief\nno: not that\ny\n"
    ran = fix([plan(), first, shell("touch x"), *rest], policy=ASKS, piped=answers)
    assert (ending(ran), ran.json["plan"]["summary"]) == ((0, "fixed", True), "Second plan.")
    for told in ("different plan: only the README", "adds: be brief", "maintainer. not that"):
        assert told in trace(ran.json)


@pytest.mark.parametrize(("answers", "has_patch"), [("n\n", False), ("y\nn\n", True)])
def test_saying_no(fix, repo, answers, has_patch):
    ran = fix(writes(DOCUMENTED), piped=answers)
    assert (ending(ran), bool(ran.json["patch"])) == ((1, "cancelled", False), has_patch)
    assert git(repo, "status", "--porcelain") == ""


def test_uncommitted_work_in_the_way_is_kept_and_so_is_the_patch(fix, repo):
    (repo / "README.md").write_text("Mine\n")
    ran = fix(writes(DOCUMENTED), "--yes")
    assert ending(ran) == (1, "error", False)
    assert "uncommitted changes in README.md" in ran.json["error"]
    assert ran.json["patch"] and ran.json["evidence"] and ran.json["records"] in ran.err
    assert (repo / "README.md").read_text() == "Mine\n"


def test_a_model_outage_names_the_cause_and_keeps_the_work(fix):
    turns = iter([plan(), shell("echo More >>README.md")])

    def fails_after_an_edit(_request):
        if turn := next(turns, None):
            return turn
        raise ModelUnavailable("The model is not answering.")

    ran = fix(fails_after_an_edit, "--yes")
    assert (ending(ran), ran.json["error"]) == ((1, "error", False), "The model is not answering.")
    assert "+More" in ran.json["patch"]


def test_a_docker_outage(fix, monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    ran = fix([finish()], "--yes")
    assert ending(ran) == (1, "error", False)
    assert "Docker" in ran.json["error"] and "Traceback" not in ran.err


def test_the_repository_cannot_raise_its_own_budget(fix, repo, monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    (repo / ".github/proofpatch.yml").write_text("budget: {steps: 500}\n")
    git(repo, "commit", "--all", "--message", "Spend more")
    run = json.loads((Path(fix([]).json["records"]) / "run.json").read_text())
    assert run["policy"]["budget"]["steps"] == 100


@pytest.mark.parametrize(
    ("options", "has_model", "message"),
    [
        ((), True, "either --issue FILE or --task TEXT"),
        (("--task", " <!-- hidden --> "), True, "no visible text"),
        (("--task", "Fix it"), False, "No model is configured"),
        (("--issue", "absent.md"), True, "Cannot read the issue"),
    ],
)
def test_refusals(proofpatch, scripted, repo, monkeypatch, options, has_model, message):
    monkeypatch.delenv("PROOFPATCH_MODEL", raising=False)
    if has_model:
        scripted([])
    ran = proofpatch("fix", "--repo", repo, "--json", *options)
    assert ending(ran) == (1, "error", False)
    assert message in ran.json["error"]
    assert [ran.json[key] for key in ("plan", "patch", "cost", "evidence")] == [None] * 4


def test_a_person_at_a_terminal_approves_the_plan_and_presses_ctrl_c(repo, tmp_path, sandboxes):
    program = Path(sys.executable).with_name("proofpatch")
    keyboard, terminal = pty.openpty()

    def wait_for(text):
        seen = b""
        while text not in seen:
            seen += os.read(keyboard, 4096)

    with (
        ModelServer([plan(), shell("echo More >>README.md"), shell("sleep 200")]) as model,
        subprocess.Popen(
            [program, "fix", "--repo", repo, "--task", "Say more", "--json"],
            env=os.environ | model.env | {"PROOFPATCH_DATA_DIR": str(tmp_path / "data")},
            stdin=terminal,
            stdout=subprocess.PIPE,
            stderr=terminal,
        ) as process,
    ):
        os.close(terminal)
        try:
            wait_for(b"Go ahead?")
            os.write(keyboard, b"\ny\n")
            wait_for(b"sleep 200")
            process.send_signal(signal.SIGINT)
            result = json.loads(process.communicate(timeout=60)[0])
        finally:
            process.kill()
            os.close(keyboard)
    assert (process.returncode, result["outcome"], result["applied"]) == (130, "cancelled", False)
    assert "+More" in result["patch"] and "sleep 200" in trace(result)
    assert git(repo, "status", "--porcelain") == ""
    assert not containers(sandboxes, result)


def test_a_change_that_is_too_large_is_not_stored(fix, monkeypatch):
    gate = Pipeline._gate

    def on_a_machine_without_the_tree(pipeline, run):
        checkpoint = pipeline._host.checkpoint(run)
        (checkpoint.path / "objects" / run.tree[:2] / run.tree[2:]).unlink()
        checkpoint._listing.cache_clear()
        assert not checkpoint.has(run.tree)
        return gate(pipeline, run)

    monkeypatch.setattr(Pipeline, "_gate", on_a_machine_without_the_tree)
    script = [
        plan(files=["calc.sh"]),
        shell("head -c 10000001 /dev/zero >big.bin"),
        finish(),
        shell("rm big.bin; seq 100001 >rows.csv"),
        finish(),
        finish("needs_human"),
    ]
    ran = fix(script, "--yes")
    assert "big.bin has 10,000,001 bytes; the limit is 10,000,000." in trace(ran.json)
    assert "too large to store" in trace(ran.json)
    assert (ran.json["outcome"], ran.json["patch"]) == ("rejected", None)
    [finding] = ran.json["evidence"]["guards"]
    assert (finding["guard"], finding["path"]) == ("size", "rows.csv")
    assert not list(Path(ran.json["records"]).glob("*.patch"))
