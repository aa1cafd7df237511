"""The waiting benchmark's arithmetic: no row may be met by what was not measured."""

import pytest

from benchmarks.waiting import rows
from benchmarks.waiting.__main__ import parse
from benchmarks.waiting.merged_fixes import Hunks, MergedFix, Timings, uses_xdist
from tests.support.repos import git, make_repo


def timed(warm=None, bare=None, is_parallel=False, **more):
    return Timings("project", "proven", is_parallel, cold=50, warm=warm, bare=bare, **more)


def results(made):
    return [(row.result, row.met) for row in made]


def test_a_row_with_no_suitable_project_is_not_met():
    short = [timed(warm=3, bare=3)]
    makers = (rows.serial, rows.parallel, rows.against_witness, rows.hunks)
    made = [row for make in makers for row in make(short)]
    assert [(row.ours, row.met) for row in made] == [("not measured", False)] * 6


def test_each_verdict_is_compared_with_its_own_suite():
    projects = [timed(50, 20), timed(110, 100), timed(36, 30), timed(90, 9), timed(8, 5, True)]
    assert results(rows.serial(projects)) == [("1.20x", True), ("2.50x", False)]
    assert results(rows.parallel(projects)) == [("1.60x", False)]


def test_the_peer_is_compared_only_where_it_did_the_same_work():
    projects = [timed(15, 12, witness=60), timed(500, 12)]
    assert results(rows.against_witness(projects)) == [("0.25x", True), ("0.83x", False)]


@pytest.mark.parametrize(
    ("hunks", "met"), [(Hunks(59, 3, 9), True), (Hunks(61, 9, 9), False), (Hunks(1, 0, 9), False)]
)
def test_every_project_must_try_hunks_within_the_budget(hunks, met):
    (row,) = rows.hunks([timed(hunks=Hunks(5, 6, 6)), timed(hunks=hunks)])
    assert row.met == met


@pytest.mark.parametrize(
    ("command", "settings", "expected"),
    [
        ("python -m pytest -n auto", "", True),
        ("pytest --numprocesses=4", "", True),
        ("pytest", 'addopts = [\n  "-ra",\n  "-n",\n  "auto",\n]', True),
        ("pytest", "[pytest]\naddopts =\n    -ra\n    -n2\n", True),
        ("pytest -n 0", "", False),
        ("pytest", "[pytest]\naddopts = -ra\n[testenv]\ncommands = pytest -n auto", False),
        ("python -m unittest", 'addopts = "-n auto"', False),
    ],
)
def test_xdist_is_told_from_the_command_and_the_settings(command, settings, expected):
    assert uses_xdist(command, [settings]) == expected


def test_a_fix_is_a_commit_with_a_parent(tmp_path, capsys):
    clone = make_repo(tmp_path, {"a.py": "a = 1\nb = 2\nc = 3\n", "test_a.py": ""})
    (clone / "a.py").write_text("a = 0\nb = 2\nc = 0\n")
    (clone / "test_a.py").write_text("import a\n")
    git(clone, "commit", "--all", "--message", "Fix")
    fix = MergedFix(clone.resolve(), git(clone, "rev-parse", "HEAD"))
    assert parse(["--only", "hunks", f"{clone}@main"]) == (["hunks"], 1, [fix])
    assert fix.source_hunks() == 2
    with pytest.raises(SystemExit):
        parse([f"{clone}@main^"])
    assert "is not a clone with a commit main^ and its parent" in capsys.readouterr().err
