from tests.support.evidence import evidence
from verifier.evidence.annotations import annotations


def test_the_gravest_come_first_and_lines_are_valid():
    found = annotations(
        evidence(
            guards=[
                {"guard": "size", "message": "Too large."},
                {"guard": "secret", "message": "A secret.", "path": "a.py", "line": 3},
            ],
            files=[{"path": "extra.py", "status": "added", "outside_plan": True}],
            unexecuted=[{"path": "b.py", "start": 0, "end": 0}],
        )
    )
    assert [annotation[:5] for annotation in found] == [
        ("a.py", 3, 3, "failure", "Stopped by the secret guard"),
        ("shop.py", 20, 21, "warning", "No proving test depends on this"),
        ("extra.py", 1, 1, "warning", "Outside the plan"),
        ("b.py", 1, 1, "notice", "Not run"),
    ]


def test_they_fit_one_request():
    lines = [{"path": "a.py", "start": n, "end": n} for n in range(1, 99)]
    assert len(annotations(evidence(unexecuted=lines))) == 50
