"""Evidence documents to show, sign and annotate."""

from verifier.evidence.document import Evidence

FAILURE = """    def test_rounds_half_up():
>       assert total(2.5) == 3
E       assert 2 == 3"""


def evidence(**changes):
    """A proven fix, with these fields replaced."""
    fields = {
        "verdict": "proven",
        "reasons": ["1 test goes from red to green."],
        "base_commit": "1a" * 20,
        "tree": "2b" * 20,
        "base_image": "proofpatch-runner",
        "risk": {
            "score": 15,
            "level": "medium",
            "reasons": [
                {
                    "rule": "source",
                    "points": 15,
                    "text": "Changes source code",
                    "paths": ["shop.py"],
                }
            ],
        },
        "files": [
            {"path": "shop.py", "status": "modified", "added": 3, "removed": 1},
            {"path": "tests/test_shop.py", "status": "added", "added": 4},
        ],
        "checks": [
            {
                "name": "test",
                "command": "pytest",
                "required": True,
                "status": "passed",
                "granularity": "per_test",
                "seconds": 12.3,
                "log": "41 passed in 11.9s",
            }
        ],
        "tests": {
            "passed": 41,
            "proving": [
                {
                    "id": "tests/test_shop.py::test_rounds_half_up",
                    "failed_by": "assertion",
                    "failure": FAILURE,
                }
            ],
        },
        "hunks": [
            {"path": "shop.py", "start": 4, "end": 4, "state": "pinned"},
            {"path": "shop.py", "start": 20, "end": 21, "state": "unpinned"},
        ],
        "not_checked": ["Lint was not run at medium risk."],
        "seconds": 75,
    }
    return Evidence.model_validate(fields | changes)
