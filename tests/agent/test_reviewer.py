import pytest

from agent.budget import spending
from agent.chat import Models
from agent.model import LiteLLMModel
from agent.reviewer import review
from tests.support import model
from tests.support.journal import MemoryJournal


def reviewed(server, journal, diff="+x = 1"):
    return review(journal, Models(LiteLLMModel("openai/scripted", server.url, ())), "Task", diff)


def test_the_reviewer_has_a_fresh_context_and_is_paid_once_for_a_diff():
    journal = MemoryJournal()
    journal.append("told", {"key": "task", "text": "The agent's own conversation"})
    with model.ModelServer([model.review("a.py drops a check."), model.review()]) as server:
        assert reviewed(server, journal) == reviewed(server, journal) == ["a.py drops a check."]
        assert reviewed(server, journal, "+x = 2") == []
    first, _ = server.requests
    assert first.tools == ["submit_review"]
    assert "+x = 1" in first.last and "own conversation" not in first.text
    assert spending(journal.entries()).steps == 2


@pytest.mark.parametrize(
    "reply",
    [
        model.say("Looks fine!"),
        model.finish(),
        model.raw_call("submit_review", "{"),
        model.Failure(500),
    ],
)
def test_a_reviewer_that_fails_or_rambles_has_no_remarks(reply):
    with model.ModelServer(lambda _: reply) as server:
        assert reviewed(server, MemoryJournal()) == []


def test_the_reviewer_does_not_see_secret_files():
    section = "diff --git a/{0} b/{0}\n--- a/{0}\n+++ b/{0}\n@@ -1 +1 @@\n-{1}\n+new\n"
    diff = section.format(".env", "planted") + section.format("a.py", "plain")
    with model.ModelServer() as server:
        reviewed(server, MemoryJournal(), diff)
    assert "-plain" in server.requests[0].text and "planted" not in server.requests[0].text
