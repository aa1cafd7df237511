import json
import re
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from html import unescape
from html.parser import HTMLParser
from threading import Event, Semaphore
from typing import get_args
from urllib.parse import quote

import httpx
import pytest

from agent.stops import Plan
from app.runs.run import Answer, Ending, Question, Request, RunOutcome
from app.web import run_page
from tests.support.evidence import evidence
from tests.support.stored import BUNDLE, PATCH, TREE, calling, result

JOURNAL = [
    ("told", {"key": "work", "phase": "work", "text": "private instructions", "patch": None}),
    calling("read_file", "a", text="private words", reasoning="private thought", path="private.md"),
    result("read_file", "a", "private output", read=["private.md"]),
    calling("replace", "b", path="shop.py", old="round(", new="int(private"),
    ("asked", {"call_id": "b", "reason": "private reason"}),
    ("answered", {"call_id": "b", "allowed": True, "note": ""}),
    result("replace", "b", wrote=["shop.py"]),
    ("run.added_later", {"text": "an unknown kind"}),
]
ASKED = Question(kind="tool", reasons=["private reason"], call_id="b", arguments={"x": "private"})


def words(markup):
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", markup)).split())


def events(response):
    fields = {}
    for line in response.iter_lines():
        name, _, value = line.partition(": ")
        if name:
            fields[name] = value
        elif fields:
            yield fields
            fields = {}


def test_an_evidence_link_shows_the_verdict_plan_diff_and_cost(site):
    run = site.store.fixed(evidence(unexecuted=[{"path": "shop.py", "start": 21, "end": 21}]))
    page = words(site.visitor.get(site.link(run, "evidence")).text)
    for expected in [
        "Proven 1 test fails before this change and passes after it.",
        "That does not mean correct.",
        "test_rounds_half_up Before fails by assertion After passes",
        "Pinned a proving test needs this, which does not make it right 4 return round(price) 4",
        "Unpinned the proving tests still pass with this undone 20 if price < 0: 21 raise",
        "raise ValueError(price) no test runs this",
        "test pytest passed 12 s",
        "+15 Changes source code",
        "Lint was not run at medium risk.",
        "Round half up.",
        "Pull request #9",
        "Cost $0.42 · 7 steps · 41,000 tokens",
    ]:
        assert expected in page
    assert site.visitor.get(site.link(run, "evidence", "/patch")).content == PATCH
    assert site.visitor.get(site.link(run, "evidence", "/bundle")).content == BUNDLE


def test_no_trace_data_leaves_under_an_evidence_link(site):
    run = site.store.fixed(answers=[Answer(question=ASKED, by="reviewer", allowed=True)])
    waiting = site.store.add(site.store.make(stage="work", question=ASKED.but(shown=True)))
    site.store.log(run, *JOURNAL)
    for each, below in [(run, ""), (run, "/events"), (run, "/updates"), (waiting, "")]:
        assert "private" in site.visitor.get(site.link(each, "trace", below)).text
        assert "private" not in site.visitor.get(site.link(each, "evidence", below)).text
    key = site.link(run, "trace").partition("?")[2]
    assert site.visitor.get(f"/api/runs/{run.id}/trace?{key}").status_code == 401


def test_a_changed_file_leads_to_its_edits_their_reading_and_who_approved(site):
    plan = Answer(question=Question(kind="plan", reasons=[]), by="maintainer", allowed=True)
    run = site.store.fixed(answers=[plan, Answer(question=ASKED, by="reviewer", allowed=True)])
    site.store.log(run, *JOURNAL)
    page = site.operator.get(f"/runs/{run.id}").text
    history = re.search(r'(?s)<details class="history">.*?</details>', page)[0]
    assert "Allowed by reviewer. Read before: private.md" in words(history)
    assert "Plan approved by maintainer." in words(history)
    step = re.search(r'href="#(step-[\d-]+)"', history)[1]
    assert "int(private" in re.search(rf'(?s)<li id="{step}".*?</li>', page)[0]


@pytest.mark.parametrize("guard", ["secret", "size", None])
def test_a_patch_that_may_hold_a_secret_needs_the_trace_scope(site, guard):
    """With no guard, the run was stopped before the verifier read the patch."""
    secret = f"ghp_{secrets.token_hex(18)}"
    patch = PATCH.replace(b"raise ValueError(price)", f'log_in("{secret}")'.encode())
    found = guard and evidence(verdict="rejected", guards=[{"guard": guard, "message": "Found."}])
    ending = Ending(outcome="rejected" if guard else "needs_human")
    run = site.store.add(site.store.make(stage="done", ending=ending, tree=TREE, summary=secret))
    site.store.keep(run, patch=patch, evidence=found)

    for below in ("", "/events", "/updates"):
        shown = site.visitor.get(site.link(run, "evidence", below)).text
        assert "may hold a secret" in shown
        assert secret not in shown
    for below in ("/patch", "/bundle"):
        assert site.visitor.get(site.link(run, "evidence", below)).status_code == 404
    assert site.visitor.get(site.link(run, "trace", "/patch")).content == patch


def test_a_stopped_runs_harmless_patch_is_shown_as_not_verified(site):
    run = site.store.add(site.store.make(stage="done", ending=Ending(outcome="stopped"), tree=TREE))
    site.store.keep(run, patch=PATCH)
    page = words(site.visitor.get(site.link(run, "evidence")).text)
    assert "Not verified." in page
    assert "int(price + 0.5)" in page


@pytest.mark.parametrize("below", ["", "/events", "/updates", "/patch", "/bundle"])
def test_every_bad_link_gets_the_same_answer(site, below):
    run, other, gone = site.store.fixed(), site.store.fixed(), site.store.make()
    answers = [
        site.visitor.get(address)
        for address in [
            f"/runs/{run.id}{below}",
            f"/runs/{gone.id}{below}",
            f"/runs/%00{below}?key=%ff%00",
            site.link(run, "trace", below)[:-4],
            site.link(run, "trace", below, issued_at=1),
            site.link(other, "trace", below).replace(other.id, run.id),
            site.link(gone, "trace", below),
            site.link(gone, "undecided", below),
        ]
    ]
    assert {(each.status_code, each.text) for each in answers} == {(403, answers[0].text)}
    assert "/agent status" in answers[0].text


def test_text_from_outside_stays_text(site):
    odd = '<marquee a="b">**<u>** [link](https://example.invalid) ![](x) \u202e \x1b]0;'
    named = [{"id": odd, "detail": odd}]
    found = evidence(
        verdict="review",
        reasons=[odd],
        warnings=[{"kind": odd, "message": odd, "path": odd}],
        unexecuted=[{"path": odd, "start": 1, "end": 1}],
        not_checked=[odd],
        guards=[{"guard": "syntax", "message": odd, "path": odd}],
        tests={"weakened": named, "proving": [{"id": odd, "failed_by": "error", "failure": odd}]},
        checks=[{"name": "lint", "command": odd, "required": True, "status": "failed", "log": odd}],
    )
    run = site.store.fixed(
        found,
        PATCH.replace(b"shop.py", b"<marquee>").replace(b"round(price)", odd.encode()),
        plan=Plan(summary=odd, cause=f"```{odd}\n{odd}\n```", files=[odd], steps=[odd]),
        summary=odd,
        remarks=[odd],
        ending=Ending(outcome="fixed", reason=odd, log=odd, advice=odd),
        answers=[Answer(question=ASKED, by=odd, allowed=True, note=odd, url="javascript:x")],
    )
    site.store.save(run.but(request=Request(requester=odd, title=odd)))
    site.store.log(run, calling(odd, odd, text=odd, **{odd: [odd]}), result(odd, odd, odd))

    asked = Question(kind="tool", reasons=[odd], tool=odd, arguments={"command": odd})
    waiting = site.store.add(site.store.make(question=asked))

    for address in (f"/runs/{run.id}", f"/runs/{waiting.id}", "/", f"/?search={quote(odd)}"):
        page, tags, parser = site.operator.get(address).text, [], HTMLParser()
        parser.handle_starttag = lambda tag, pairs, tags=tags: tags.append((tag, dict(pairs)))
        parser.feed(page)
        assert not {"marquee", "u"} & {tag for tag, _ in tags}
        targets = [found.get("href") or found.get("src") or "" for _, found in tags]
        assert not [each for each in targets if re.search("invalid|javascript|^x$", each)]
        assert "&lt;marquee" in page
        assert "\\u202e \\x1b]0;" in page
        assert not re.search("[\u202e\x1b]", page)


def test_a_models_markdown_keeps_names_as_they_were_written(site):
    run = site.store.fixed(plan=Plan(summary="Fix __init__.py and *args*, **not** `a<b`."))
    expected = "Fix __init__.py and *args*, <strong>not</strong> <code>a&lt;b</code>."
    assert expected in site.visitor.get(site.link(run, "evidence")).text


def test_every_answer_carries_the_safe_headers(site):
    run = site.store.fixed()
    for address in (site.link(run, "trace"), site.link(run, "trace", "/events"), "/", "/nothing"):
        headers = site.visitor.get(address).headers
        assert headers["content-security-policy"].startswith(
            "default-src 'none'; style-src 'self';"
        )
        assert "unsafe" not in headers["content-security-policy"]
        assert headers["referrer-policy"] == "no-referrer"
        assert headers["cache-control"] == "no-store"


def heading(site, run):
    page = site.visitor.get(site.link(run, "trace")).text
    return re.search(r'class="ruling">\s*<h2>(.*)</h2>', page)[1]


def test_the_heading_says_where_a_run_stands(site):
    store = site.store
    expected = {
        "preflight": "Preparing",
        "plan": "Planning",
        "work": "Working",
        "gate": "Verifying",
    }
    assert {s: heading(site, store.add(store.make(stage=s))) for s in expected} == expected
    assert heading(site, store.add(store.make(), state="queued")) == "Queued"
    for kind in ("plan", "tool", "risk", "dependencies"):
        question = Question(kind=kind, reasons=["Why."], shown=True)
        assert heading(site, store.add(store.make(question=question))) == "Waiting for approval"
    for outcome in get_args(RunOutcome):
        run = store.add(store.make(stage="done", ending=Ending(outcome=outcome)))
        assert heading(site, run).lower().startswith(outcome.split("_")[0])


def test_a_verdict_heads_the_page_only_while_it_is_the_last_word(site):
    fixed, rejected = site.store.fixed, evidence(verdict="rejected")
    blocked = evidence(verdict="unverified", risk={"score": 80, "level": "high", "reasons": []})
    assert heading(site, fixed(rejected, ending=Ending(outcome="rejected"))) == "Rejected"
    assert heading(site, fixed(blocked, ending=Ending(outcome="blocked"))) == "Blocked"
    assert heading(site, fixed(evidence(verdict="passed", tests=None, hunks=[]))) == "Passed"
    assert heading(site, fixed(rejected, ending=None, stage="work", repairs=1)) == "Repairing"
    assert heading(site, fixed(ending=Ending(outcome="error"))) == "Error"


@pytest.mark.parametrize("outcome", ["error", "cancelled", "stopped", "needs_human"])
def test_a_run_that_is_cut_short_after_its_verdict_shows_both(site, outcome):
    run = site.store.fixed(ending=Ending(outcome=outcome, reason="The reason."))
    card = words(site.visitor.get(site.link(run, "evidence")).text.partition('id="evidence"')[0])
    assert "The reason. Proven 1 test fails before" in card
    assert "opened by this run" not in card


def test_a_kind_stage_or_outcome_with_no_words_of_its_own_is_shown_by_name(site, monkeypatch):
    run = site.store.add(site.store.make(summary="It rounds to even."))
    with site.services.database.read() as connection:
        summary, _ = run_page.find_run(connection, run.id)

    def page(outcome=None, **fields):
        fields["ending"] = outcome and Ending.model_construct(outcome=outcome)
        changed = run.model_copy(update=fields)
        monkeypatch.setattr(run_page, "find_run", lambda *_: (summary, changed))
        return words(site.visitor.get(site.link(run, "evidence")).text)

    assert "Tidy up requested by maintainer" in page(kind="tidy_up", stage="sweep")
    assert "Swept up The run has ended." in page("swept_up", kind="tidy_up")
    answered = page("answered", kind="ask", request=run.request.but(guidance="Why 2?"))
    assert re.search(r"Why 2\? Answered .* It rounds to even\. Run ", answered)


def test_a_poll_carries_only_what_its_page_lacks(site):
    run = site.store.add(site.store.make(stage="work"))
    site.store.log(run, *JOURNAL[:4])
    page = site.operator.get(f"/runs/{run.id}").text
    cursor = json.loads(re.search("data-cursor='(.*?)'", page)[1])

    def poll():
        news = site.operator.get(f"/runs/{run.id}/updates", params=cursor).json()
        cursor.update(news["cursor"])
        return len(news["steps"]), [region["name"] for region in news["regions"]], news["ended"]

    assert poll() == (0, ["cost"], False)
    site.store.log(run, *JOURNAL[4:])
    assert [poll(), poll()] == [(3, ["cost"], False), (0, ["cost"], False)]
    site.store.save(run.but(stage="done", ending=Ending(outcome="stopped")))
    _, regions, ended = poll()
    assert ("status" in regions, ended) == (True, True)


def test_the_stream_resumes_after_the_last_event_seen(site):
    run = site.store.fixed()
    site.store.log(run, *JOURNAL)
    address = site.link(run, "trace", "/events")
    sent = list(events(site.visitor.get(f"{address}&after=1", headers={"Last-Event-ID": "4"})))
    steps = [event for event in sent if event["event"] == "steps"]
    assert [event["id"] for event in steps] == ["5", "6", "7"]
    # The call was made before the drop, and comes again with its result.
    assert re.search(
        r'(?s)id="step-4-0".*int\(private.*Done\.', json.loads(steps[-1]["data"])["html"]
    )
    assert sent[-1]["event"] == "end"
    assert site.visitor.get(f"{address}&after={'9' * 30}").status_code == 400


def test_a_stream_ends_when_its_link_expires(site):
    run = site.store.add(site.store.make())
    nearly_over = time.time() - site.services.settings.link_hours * 3600 + 2
    sent = events(site.visitor.get(site.link(run, "trace", "/events", issued_at=nearly_over)))
    assert [event["event"] for event in sent][-3:] == ["region", "expired", "end"]


def test_a_stopping_server_closes_its_streams_without_ending_them(site):
    link = site.link(site.store.add(site.store.make()), "evidence", "/events")
    with site.on_a_socket() as address, httpx.stream("GET", address + link) as stream:
        sent = events(stream)
        next(sent)
        site.stopping.set()
        assert {event["event"] for event in sent} <= {"region"}
    assert site.visitor.get(link).status_code == 503


def test_a_stalled_database_holds_up_no_webhook(site, monkeypatch):
    run, stalled, released = site.store.fixed(), Semaphore(0), Event()
    read = site.services.database.read

    def slow_read():
        stalled.release()
        assert released.wait(20)
        return read()

    monkeypatch.setattr(site.services.database, "read", slow_read)
    paths = ["/", "/api/runs", "/healthz", f"/runs/{run.id}", f"/runs/{run.id}/events", "/metrics"]
    with (
        site.on_a_socket() as address,
        httpx.Client(base_url=address, headers=site.operator.headers, timeout=20) as client,
        ThreadPoolExecutor(len(paths)) as pool,
    ):
        pages = pool.map(client.get, paths)
        assert all(stalled.acquire(timeout=10) for _ in range(5))
        assert client.post("/webhook", content=b"{}", timeout=5).status_code == 401
        released.set()
        assert {page.status_code for page in pages} == {200}


def test_a_patch_that_was_too_large_to_store(site):
    found = evidence(verdict="rejected", guards=[{"guard": "size", "message": "Too large."}])
    run = site.store.add(
        site.store.make(stage="done", ending=Ending(outcome="rejected"), tree=TREE)
    )
    site.store.keep(run, patch=None, evidence=found)
    for scope in ("evidence", "trace"):
        assert "so it was not stored" in site.visitor.get(site.link(run, scope)).text
        assert site.visitor.get(site.link(run, scope, "/patch")).status_code == 404
