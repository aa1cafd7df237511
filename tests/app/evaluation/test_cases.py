import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.evaluation import hidden_tests as hidden
from app.evaluation.cases import BadCases, parse_cases
from verifier.verdict.suite_run import ReportedTest, SuiteRun, by_id

CORPUS = Path(__file__).parents[3] / "benchmarks" / "corpus"
INSTANCE = {
    "instance_id": "a__b-1",
    "repo": "a/b",
    "base_commit": "0" * 40,
    "problem_statement": "It fails.",
}


def line(**changes):
    return json.dumps(INSTANCE | changes, ensure_ascii=False) + "\n"


@pytest.mark.parametrize("name", ["cases.json", "cases-js.json"])
def test_the_corpus_is_read(name):
    data = (CORPUS / name).read_bytes()
    assert [case.id for case in parse_cases(data, name)] == [c["id"] for c in json.loads(data)]


@pytest.mark.parametrize("tests", [["t.py::a"], '["t.py::a"]'])
def test_lists_of_tests_may_be_strings_of_json(tests):
    assert parse_cases(line(FAIL_TO_PASS=tests).encode(), "x")[0].fail_to_pass == ["t.py::a"]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.text() | st.just("a\u2028b\x85"), min_size=1, max_size=3))
def test_any_statement_survives_in_lines_and_in_a_list(texts):
    lines = [line(instance_id=str(n), problem_statement=text) for n, text in enumerate(texts)]
    for data in ("\ufeff" + "\r\n".join(lines), f"[{','.join(lines)}]"):
        assert [case.problem_statement for case in parse_cases(data.encode(), "x")] == texts


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "holds no cases"),
        (line() + "{", "line 2: not JSON"),
        ("[\n\n{]", "line 3: not JSON"),
        ("[" * 100_000, "not JSON"),
        (line() * 2, "more than one case named a__b-1"),
        (line(repo="../b"), "line 1, repo"),
        (line(base_commit="--upload-pack=x"), "line 1, base_commit"),
        (line(FAIL_TO_PASS="[oops"), "line 1, FAIL_TO_PASS"),
        ('[{"id": "x"}]', "case 1, package: Field required"),
        ("3", "line 1: Input should be"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_is_named(text, message):
    with pytest.raises(BadCases, match=message):
        parse_cases(text.encode(), "x")


IDS = ["t/a.py::test_x[a b]", "t/a.py::test_x[c]", "t/a.py::Case::test_y", "t/b.js::parse > dots"]


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("t/a.py::test_x[c]", IDS[1:2]),
        ("t/a.py::test_x[a", IDS[:1]),
        ("t/a.py::test_x", IDS[:2]),
        ("test_x", IDS[:2]),
        ("test_y (a.Case)", IDS[2:3]),
        ("test_y (t.a.Case.test_y)", IDS[2:3]),
        ("dots", IDS[3:]),
        ("test_y (b.Case)", []),
        ("t/a.py::test_x[d]", []),
        ("x", []),
    ],
)
def test_names_as_runners_print_them(name, found):
    tests = by_id(
        ReportedTest(id, id.partition("[")[0], id.partition(":")[0], "passed") for id in IDS
    )
    assert [test.id for test in hidden.tests_named(SuiteRun(tests=tests), name)] == found
