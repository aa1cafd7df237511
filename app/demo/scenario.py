"""The bundled sample: a small project, its bug report, and a script for each role."""

from pathlib import Path

from agent.chat import Models
from agent.scripted import ScriptedModel, call, say

TITLE = 'parse_duration("1h30m") loses the hour'
BODY = """\
Our job timed out after 30 minutes although its limit is `1h30m`.

```python
>>> parse_duration("1h30m")
1800
```

I expected 5400.
"""

_NEW_TEST = """\
def test_several_units_add_up():
    assert parse_duration("1h30m") == 5_400


def test_a_number_needs_a_unit"""

_BLIND_TESTS = """\
import pytest
from durations import parse_duration


@pytest.mark.parametrize(("text", "seconds"), [("2m5s", 125), ("1d1s", 86_401), ("1h1m1s", 3_661)])
def test_every_part_counts(text, seconds):
    assert parse_duration(text) == seconds


def test_a_space_between_parts_is_refused():
    with pytest.raises(ValueError):
        parse_duration("1h 30m")
"""
_COMPARISON = """\
from durations import parse_duration

print("1h30m", parse_duration("1h30m"), "reported", sep="\\t")
for text in ["0s", "90s", "5m", "36h", "2d"]:
    print(text, parse_duration(text), "working", sep="\\t")
for text in ["2m5s", "1d12h", "0h5m", "1m1m"]:
    print(text, parse_duration(text), sep="\\t")
"""


def sample_files() -> dict[str, bytes]:
    root = Path(__file__).parent / "sample"
    paths = (path for path in root.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}


def scripted_models() -> Models:
    reproduce = "python -c \"from durations import *; print(parse_duration('1h30m'))\""
    turns = [
        say("I will reproduce the report first.") + call("shell", command=reproduce),
        call("read_file", path="durations.py"),
        call(
            "submit_plan",
            summary="Add up every part of a duration, instead of keeping only the last.",
            cause="The loop in `parse_duration` assigns to `total` where it should add to it.",
            files=["durations.py", "tests/test_durations.py"],
            steps=["Add a test for `1h30m`, and see it fail.", "Change `=` to `+=` in the loop."],
            testing="The new test, and the existing suite.",
            assumptions=["A repeated unit, as in `1m1m`, should add up too."],
        ),
        say("The regression test goes first.")
        + call(
            "replace",
            path="tests/test_durations.py",
            old="def test_a_number_needs_a_unit",
            new=_NEW_TEST,
        )
        + call("run_tests"),
        say("It fails as reported. Now the fix.")
        + call("replace", path="durations.py", old="total = int(", new="total += int(")
        + call("run_tests"),
        call(
            "finish",
            outcome="fixed",
            title="Add up the parts of a duration",
            summary="`parse_duration` now adds up the parts. A new test covers `1h30m`.",
            changed_behaviour="A repeated unit adds up too: `1m1m` was 60 seconds, and is 120.",
        ),
    ]
    tester = [
        call("create_file", path="tests/test_parts.py", content=_BLIND_TESTS)
        + call("create_file", path="compare.py", content=_COMPARISON),
        call(
            "submit_tests",
            files=["tests/test_parts.py"],
            script="compare.py",
            script_command="python compare.py",
            summary="Other pairs of units, three parts at once, and a form that stays refused.",
        ),
    ]
    return Models(ScriptedModel(turns, tester))
