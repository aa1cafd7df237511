from tests.support.cart import CART, FIX, FIXED, SUITE
from tests.support.repos import git, make_repo


def commit(repo, subject, files):
    for name, text in files.items():
        (repo / name).write_text(text)
    git(repo, "add", "--all")
    git(repo, "commit", "--quiet", "--allow-empty", "--message", subject)


def test_it_verifies_what_reached_the_main_line_with_source_and_tests(proofpatch, tmp_path):
    repo = make_repo(tmp_path / "repo", CART)
    git(repo, "switch", "--quiet", "--create", "topic")
    commit(repo, "The test", {SUITE: FIX[SUITE]})
    commit(repo, "The fix", {"cart.py": FIXED})
    git(repo, "switch", "--quiet", "main")
    git(repo, "merge", "--quiet", "--no-ff", "--message", "Total | of nothing", "topic")
    commit(repo, "Nothing", {})
    many = {f"tests/{number}.txt": "" for number in range(200)}
    commit(repo, "A release", many | {"cart.py": FIXED + "TAX = 0\n"})
    commit(repo, "Only source", {"cart.py": FIXED + "TAX = 1\n"})
    commit(repo, "Needs Kafka", {"cart.py": FIXED, SUITE: "import kafka\n"})

    ran = proofpatch("backtest", "--repo", repo, "--json")
    rows = [(row["subject"], row["verdict"]) for row in ran.json["commits"]]
    assert (ran.status, rows) == (
        0,
        [("Needs Kafka", "rejected"), ("Total | of nothing", "proven")],
    )
    assert ran.json["summary"]["verdicts"]["proven"] == 1
    assert "[2/2]" in ran.err

    (config := tmp_path / "policy.yml").write_text("environment: {setup: exit 3}\n")
    out = proofpatch("backtest", "--repo", repo, "--last", 1, "--config", config).out
    assert "0 of 1 commit got a verdict" in out
    assert "exit 3" in out.partition("What to configure")[2]


def test_a_history_with_nothing_to_verify_is_an_error_that_says_so(proofpatch, tmp_path):
    ran = proofpatch("backtest", "--repo", make_repo(tmp_path / "repo", CART), "--json")

    assert (ran.status, ran.json["commits"]) == (1, [])
    assert "changes both source and tests" in ran.json["error"]
