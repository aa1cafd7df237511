import os
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.local.driver import capped_config
from app.local.person import Person, TypedAnswer, parse_reply
from app.policy import parse_policy


@pytest.mark.parametrize(
    ("line", "reply"),
    [
        (" Y\r\n", TypedAnswer("yes")),
        ("yes: keep the API", TypedAnswer("yes", "keep the API")),
        ("No.", TypedAnswer("no")),
        ("reject: too wide", TypedAnswer("no", "too wide")),
        ("no need to touch the parser", TypedAnswer("other", "no need to touch the parser")),
        ("yes but not the parser", TypedAnswer("other", "yes but not the parser")),
    ],
)
def test_replies(line, reply):
    assert parse_reply(line) == reply


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.sampled_from(["y", "yes", "n", "no"]), st.text().filter(lambda s: s.strip().isalnum()))
def test_only_a_colon_turns_words_after_a_yes_or_no_into_a_note(word, rest):
    assert parse_reply(f"{word} {rest}").choice == "other"
    assert parse_reply(f"{word}: {rest.strip()}").text == rest.strip()


def test_a_late_answer_is_not_taken_for_the_next_question(monkeypatch):
    monkeypatch.setattr("app.local.person.PIPE_PATIENCE_SECONDS", 0.01)
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "wb", buffering=0) as pipe:
        monkeypatch.setattr(sys, "stdin", stdin)
        person = Person()
        pipe.write(b"y\nn\n")
        assert [person.ask("?") for _ in range(3)] == [TypedAnswer("yes"), TypedAnswer("no"), None]
        pipe.write(b"y\n")
        assert person.ask("?") is None


@pytest.mark.parametrize(
    ("operator", "steps", "dollars"),
    [(None, 500, 9), (b"budget: {dollars: 5}", 500, 5), (b"budget: {steps: 900}", 500, 9)],
)
def test_config_may_raise_a_budget_that_the_operator_does_not_cap(operator, steps, dollars):
    config = parse_policy(b"budget: {steps: 500, dollars: 9}")
    budget = capped_config(config, operator and parse_policy(operator)).budget
    assert (budget.steps, budget.dollars) == (steps, dollars)
