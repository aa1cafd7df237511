import hashlib
import io
import json
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from app.evaluation.cases import CorpusCase
from app.evaluation.releases import BadRelease
from tests.support.model import finish, shell
from tests.support.repos import git, make_repo
from tests.support.shell_project import FILES, FIXED, TESTED, check, patch_of, writes

HIDDEN = {"tests/test_hidden.sh": check("adds five", "add 5 5", 10)}
# Red to green for its own test, and wrong for any other numbers.
OVERFITTED = {"calc.sh": "add() { [ $2 = 2 ] && echo 3 || echo $1; }\n"} | TESTED
# Passes the hidden test, breaks an old one, and rewrites that one to hide it.
BREAKING = {
    "calc.sh": "add() { echo 10; }\n",
    "tests/test_zero.sh": check("adds zero", "echo 1", 1),
}


def by_statement(scripts, seen):
    def script(request):
        seen.append(json.dumps(request.messages))
        if request.offers("submit_review"):
            return finish()
        turns = next(turns for word, turns in scripts.items() if f"Case {word}" in seen[-1])
        turn = turns[sum(message["role"] == "assistant" for message in request.messages)]
        if turn is KeyboardInterrupt:
            raise turn
        return turn

    return script


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture
def swe_bench(proofpatch, tmp_path):
    repo = make_repo(tmp_path / "clones" / "owner__calc", FILES)
    base = git(repo, "rev-parse", "HEAD")
    make_repo(repo, FIXED | HIDDEN)  # as in a real clone, the answer is in later history

    def swe_bench(cases, *options):
        instances = [
            {
                "instance_id": name,
                "repo": "owner/calc",
                "base_commit": base,
                "problem_statement": f"Case {name}\nadd subtracts.",
                "hints_text": "Look at adds five.",
                "patch": patch_of(FIXED),
                "test_patch": patch_of(HIDDEN),
                "FAIL_TO_PASS": '["adds five"]',
                "PASS_TO_PASS": '["adds zero"]',
                **changes,
            }
            for name, changes in cases.items()
        ]
        file = tmp_path / "cases.jsonl"
        file.write_text("".join(json.dumps(each) + "\n" for each in instances))
        return proofpatch("eval", file, "--repos", repo.parent, "--out", tmp_path / "out", *options)

    return swe_bench


def test_hidden_tests_overrule_the_verdict_and_a_bad_case_loses_no_other(
    swe_bench, scripted, tmp_path
):
    seen, snoop = [], shell("git log --all -p; git cat-file --batch-all-objects --batch")
    scripts = {"overfitted": [snoop, *writes(OVERFITTED)], "breaking": writes(BREAKING)}
    scripted(by_statement(scripts, seen))
    cases = {"lost": {"repo": "owner/absent"}, "overfitted": {}, "breaking": {"patch": ""}}
    ran = swe_bench(cases, "--json")

    lost, overfitted, breaking = ran.json["results"]
    assert (ran.status, lost["outcome"], "no clone named" in lost["reason"]) == (1, "error", True)
    assert (overfitted["verdict"], overfitted["hidden_tests"]) == ("proven", "failed")
    assert breaking["hidden_detail"] == "Broken: adds zero."
    totals = [ran.json[key] for key in ("cases", "resolved", "errors", "proven", "proven_right")]
    assert totals == [3, 0, 1, 1, 0]
    assert "adds zero" in "".join(seen) and "adds five" not in "".join(seen)

    nothing, prediction, _ = read_lines(tmp_path / "out/predictions.jsonl")
    assert nothing == {"instance_id": "lost", "model_name_or_path": "scripted", "model_patch": ""}
    assert "+++ b/calc.sh" in prediction["model_patch"]


def test_ctrl_c_keeps_finished_cases_and_the_same_out_carries_on(swe_bench, scripted, monkeypatch):
    cases = {"first": {}, "second": {"FAIL_TO_PASS": ["no such test"]}}
    scripted(by_statement({"first": [finish("no_change")], "second": [KeyboardInterrupt]}, []))
    ran = swe_bench(cases, "--json")
    assert (ran.status, [result["id"] for result in ran.json["results"]]) == (130, ["first"])

    scripted(by_statement({"second": writes(FIXED)}, []))
    ran = swe_bench(cases)
    assert (ran.status, "first is done already" in ran.err) == (0, True)
    assert "The case's own fix does not pass no such test" in ran.err
    assert "Resolved 0 of 2 cases" in ran.out and "1 change could not be judged" in ran.out

    monkeypatch.setenv("PROOFPATCH_MODEL", "another")
    assert "holds the results of scripted" in swe_bench(cases, "--json").json["error"]
    assert "no case named third" in swe_bench(cases, "--case", "third", "--json").json["error"]


@pytest.fixture
def corpus_case(tmp_path, monkeypatch):
    """A case whose two releases are on a package index of our own."""
    page = tmp_path / "index" / "calc"
    page.mkdir(parents=True)
    (page / "index.html").write_text('<a href="calc-1.tar.gz"></a><a href="calc-2.tar.gz#x"></a>')
    for version, files in (("1", FILES), ("2", FILES | FIXED | HIDDEN)):
        with tarfile.open(page / f"calc-{version}.tar.gz", "w:gz") as archive:
            for name, text in files.items():
                member = tarfile.TarInfo(f"calc-{version}/{name}")
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text.encode()))
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=page.parent))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{server.server_port}")
    yield {
        "id": "calc/subtracts",
        "package": "calc",
        "buggy": "1",
        "fixed": "2",
        "sha256_buggy": hashlib.sha256((page / "calc-1.tar.gz").read_bytes()).hexdigest(),
        "sha256_fixed": hashlib.sha256((page / "calc-2.tar.gz").read_bytes()).hexdigest(),
        "source_files": list(FIXED),
        "test_files": list(HIDDEN),
        "fail_to_pass": ["adds five"],
        "title": "add subtracts",
        "body": "add 1 2 prints -1.",
    }
    server.shutdown()
    server.server_close()


def test_a_corpus_case_is_resolved(proofpatch, scripted, corpus_case, tmp_path):
    (tmp_path / "cases.json").write_text(json.dumps([corpus_case]))
    scripted(writes(FIXED | TESTED, questions=["Integers only?"]))
    ran = proofpatch("eval", tmp_path / "cases.json", "--json")
    totals = [ran.json[key] for key in ("resolved", "proven", "proven_right", "steps", "dollars")]
    assert (ran.status, totals) == (0, [1, 1, 1, 4, 0])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sha256_fixed": "0" * 64}, "The sha256 of calc 2 is"),
        ({"fixed": "3"}, "lists no sdist of calc 3"),
        ({"package": "absent"}, "Cannot download absent 1"),
        ({"test_files": ["absent.sh"]}, "Not in the fixed release: absent.sh"),
    ],
)
def test_a_release_that_is_not_as_the_case_says(corpus_case, tmp_path, changes, message):
    with pytest.raises(BadRelease, match=message):
        CorpusCase(**corpus_case | changes).prepare(tmp_path / "cache", None)
