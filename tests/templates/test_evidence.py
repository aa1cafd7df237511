"""The evidence as a reviewer reads it."""

import pytest
from markdown_it import MarkdownIt

import templates
from tests.support.evidence import evidence

UNTESTED = {"tests": None, "hunks": []}
HIGH = {
    "score": 75,
    "level": "high",
    "reasons": [
        {"rule": "security", "points": 60, "text": "Touches security", "paths": list("abcde")},
        {"rule": "source", "points": 15, "text": "Changes source code", "paths": ["a"]},
    ],
}


def show(part, **changes):
    return templates.fit(f"evidence/{part}.md.j2", evidence=evidence(**changes))


def check(name, status, **more):
    return {"name": name, "command": name, "required": True, "status": status, **more}


def test_a_proven_fix():
    assert (
        show("report", unexecuted=[{"path": "shop.py", "start": 20, "end": 21}])
        == """\
**Proven: 1 test fails before this change and passes after it.**
- Proof: `tests/test_shop.py::test_rounds_half_up`, failing on the base by assertion.
- Checks: 41 tests passed, none newly failing.
- Look at: `shop.py` lines 20–21, which no proving test depends on.
- Risk: medium (15). Changes source code.

Proven means red to green with nothing else broken. It does not mean correct.

### Red to green (1)

- `tests/test_shop.py::test_rounds_half_up` fails on the base by assertion:

```
    def test_rounds_half_up():
>       assert total(2.5) == 3
E       assert 2 == 3
```


### Where to look

- `shop.py` lines 20–21: the proving tests still pass with this undone, and no test runs it.

### Checks

| Planned | Command | Result | Time |
|---|---|---|---:|
| test | `pytest` | passed, per test | 12 s |

<details><summary>End of the test log</summary>

```
41 passed in 11.9s
```

</details>

### Changed files (2)

- `shop.py` +3 −1
- `tests/test_shop.py` added, +4 −0

### Not checked

- Lint was not run at medium risk.

Base `1a1a1a1a1a1a`, tree `2b2b2b2b2b2b`, image `proofpatch-runner`. Verified in 1 min 15 s."""
    )


@pytest.mark.parametrize(
    ("changes", "lines"),
    [
        (
            {
                "tests": {
                    "passed": 9,
                    "failed": 3,
                    "files_not_run": ["e", "f"],
                    "deselected": 4,
                    "proving": [{"id": name, "failed_by": "error", "failure": ""} for name in "ab"],
                    "already_failing": [{"id": "c"}],
                    "flaky": [{"id": "d"}],
                },
                "hunks": [{"path": "a", "start": n, "end": n, "state": "pinned"} for n in (1, 5)],
            },
            """**Proven: 2 tests fail before this change and pass after it.**
- Proof: `a`, failing on the base by error, which is weaker evidence than an assertion, and 1 more.
- Checks: 9 tests passed, none newly failing, 1 already failing, 1 flaky, 1 failing otherwise. \
**That is a part of the suite:** the command leaves out 2 test files, such as `e`, and \
4 deselected tests.""",
        ),
        (
            {"tests": {"failed": 700, "already_failing": [{"id": "a"}] * 500}, "verdict": "passed"}
            | {"hunks": []},
            """**Passed: the checks hold, but no test tells before from after.**
- Checks: 0 tests passed, none newly failing, 700 already failing.""",
        ),
        (
            {"verdict": "passed", **UNTESTED, "checks": [check("test", "passed")]},
            """**Passed: the checks hold, but no test tells before from after.**
- Checks: test passed, by exit status alone.""",
        ),
        (
            {
                "verdict": "review",
                "tests": {"passed": 3, "weakened": [{"id": "a", "detail": "is missing"}]},
                "hunks": [],
                "files": [{"path": "b.py", "status": "added", "outside_plan": True}],
            },
            """**Needs review: 1 test that passed before no longer passes as it was written.**
- Decide whether this should change: `a`.
- Checks: 3 tests passed, none newly failing.
- Look at: `b.py`, outside the plan.""",
        ),
        (
            {
                "verdict": "rejected",
                "tests": {"regressions": [{"id": n} for n in "abc"]},
                "hunks": [],
            },
            """**Rejected: 3 tests fail with this change.**
- Failing: `a`, `b` and 1 more.
- Checks: 0 tests passed, 3 newly failing.""",
        ),
        (
            {
                "verdict": "rejected",
                "reasons": ["The lint check fails"],
                "tests": {"passed": 2},
                "hunks": [],
                "checks": [
                    check("test", "passed"),
                    check("lint", "failed"),
                    check("build", "not_run"),
                ],
            },
            """**Rejected: lint fails with this change.**
- Why: The lint check fails.
- Checks: 2 tests passed, none newly failing; lint failed.""",
        ),
        (
            {
                "verdict": "rejected",
                **UNTESTED,
                "checks": [],
                "guards": [{"guard": "secret", "message": "A secret.", "path": "a.py", "line": 3}],
            },
            """**Rejected: reading the patch found 1 problem, so nothing was run.**
- Why: `a.py` line 3: A secret.""",
        ),
        (
            {
                "verdict": "unverified",
                "reasons": ["It needs a database."],
                **UNTESTED,
                "checks": [],
            },
            """**Unverified: a required check could not run.**
- Why: It needs a database.""",
        ),
    ],
)
def test_the_first_five_lines_make_the_point(changes, lines):
    summary = show("summary", **changes).partition("\n\n")[0]
    assert summary == f"{lines}\n- Risk: medium (15). Changes source code."
    assert len(summary.splitlines()) <= 5
    assert show("report", **changes).startswith(summary)


def test_high_risk_that_cannot_be_checked_is_blocked():
    headline = show("headline", verdict="unverified", checks=[], risk=HIGH)
    assert headline == "Blocked: the change is high risk and its checks could not run"


def test_every_point_has_its_reason():
    assert (
        show("risk", risk=HIGH)
        == """\
**High risk, score 75.** Every check must run: tests, typecheck, lint and build.

| Points | Reason | Files |
|---:|---|---|
| 60 | Touches security | `a`, `b`, `c` and 2 more |
| 15 | Changes source code | `a` |"""
    )


def filled_with(text, count):
    named = [{"id": text, "detail": f"{text}\n{text}"}] * count
    lists = (
        "regressions already_failing flaky weakened removed newly_skipped rewritten inconclusive"
    )
    return {
        "verdict": "rejected",
        "reasons": [text] * 2,
        "risk": HIGH | {"reasons": [{"rule": "x", "points": 1, "text": text, "paths": [text]}] * 2},
        "files": [{"path": text, "old_path": text, "status": "renamed", "outside_plan": True}]
        * count,
        "checks": [check("lint", "failed", command=text, detail=f"{text}!", log=text * count)],
        "tests": dict.fromkeys(lists.split(), named)
        | {"proving": [{"id": text, "failed_by": "error", "failure": text}] * count},
        "hunks": [{"path": text, "start": 1, "end": 2, "state": "unpinned"}] * count,
        "not_checked": [text] * count,
        "base_image": text,
    }


def test_hostile_text_in_every_field_leaves_the_page_as_it_is():
    def outline(text):
        page = show("report", **filled_with(text, 2))
        return page, [token.type for token in MarkdownIt().enable("table").parse(page)]

    page, hostile = outline("# ``` | @maintainer ![a](b) <!-- proofpatch:x --> fixes #1")
    assert hostile == outline("plain")[1]
    assert not any(live in page for live in ("@maintainer", "<!-- proofpatch", "fixes #1"))


def test_huge_evidence_fits_and_keeps_every_section():
    page = show("report", **filled_with("é" * 150, 500))
    assert len(page.encode()) <= 60_000
    assert all(part in page for part in ("- and 490 more", "### Not checked", "Verified in"))


@pytest.mark.parametrize(
    ("failure", "weaker"),
    [
        ("ImportError: cannot import name 'parse'", True),
        ("AttributeError: module 'durations' has no attribute 'parse'", True),
        ("OverflowError: date value out of range", False),
        ("AttributeError: 'NoneType' object has no attribute 'strip'", False),
    ],
)
def test_a_missing_name_is_weaker_evidence_but_a_crash_is_not(failure, weaker):
    tests = {"proving": [{"id": "a", "failed_by": "error", "failure": failure}]}
    assert ("weaker" in show("summary", tests=tests)) == weaker
    assert ("weaker" in show("details", tests=tests)) == weaker


def test_a_check_that_ran_is_not_said_to_have_failed_to():
    warning = {"kind": "not_run", "path": "a.sh", "message": "No check reaches a.sh."}
    lines = templates.render(
        "evidence/summary.md.j2", evidence=evidence(verdict="unverified", warnings=[warning])
    ).splitlines()

    assert lines[0] == "**Unverified: the checks cannot have seen all of the change.**"
    assert lines[2] == "- Warning: No check reaches a.sh."
