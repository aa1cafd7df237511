import json

import pytest

from app.policy import Policy
from app.runs.run import Question, Request, Run
from app.store.run_json import dump_run, load_run

RUN = Run(request=Request(requester="maintainer"))


def test_a_change_to_an_unknown_field_raises():
    with pytest.raises(TypeError, match="Run has no field 'stag'"):
        RUN.but(stag="x")
    with pytest.raises(TypeError, match="Request has no field 'stage'"):
        RUN.request.but(stage="done")


@pytest.mark.parametrize(
    "change",
    [{"stage": "x"}, {"tree": None}, {"repairs": "1"}, {"flags": [1]}, {"question": {}}],
    ids=str,
)
def test_a_change_to_a_value_of_the_wrong_type_raises(change):
    with pytest.raises(ValueError, match="validation error"):
        RUN.but(**change)


def test_any_text_is_accepted_and_values_are_kept_as_given():
    odd = "a\0\ud800"
    question = Question(kind="plan", reasons=[])
    changes = {"summary": odd, "flags": [odd], "replies": {odd: odd}, "question": question}
    changes |= {"policy": Policy(), "verify_seconds": 1, "verdict": None}

    run = RUN.but(**changes)

    assert all(getattr(run, name) is value for name, value in changes.items())


def test_a_change_keeps_what_a_newer_release_stored():
    body = json.loads(dump_run(RUN))
    for record in (body, body["place"], body["policy"]):
        record["newer"] = 1
    run = load_run(json.dumps(body))

    body = json.loads(dump_run(run.but(place=run.place.but(thread=2), policy=run.policy)))

    assert (body["newer"], body["place"]["newer"], body["policy"]["newer"]) == (1, 1, 1)
