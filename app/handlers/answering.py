"""The commands that speak to a run: approve, reject, cancel and status."""

import time

from app.github_host.status import page_of
from app.handlers.context import NotYet
from app.handlers.conversation import Conversation
from app.runs import rules
from app.runs.run import Answer, Run
from app.services import scheduling
from app.store import runs


def approve(here: Conversation, note: str) -> None:
    _answer(here, True, note)


def reject(here: Conversation, reason: str) -> None:
    _answer(here, False, reason)


def send_plan_back(here: Conversation, feedback: str) -> bool:
    """Whether a plan was waiting, so that the feedback was about it."""
    run = _waiting_run(here)
    if not run or not run.question or run.question.kind != "plan":
        return False
    if not feedback:
        here.reply("needs_feedback")
    elif _is_in_time(here, run):
        run = run.but(request=run.request.shared_with([here.event.sender]))
        _resume(here, rules.sent_back(run, feedback))
    return True


def cancel(here: Conversation, _: str) -> None:
    active = here.context.active_run(here.issue)
    if active is None or active.run.ending:
        here.reply("nothing_runs")
    elif here.comment and here.comment.comment_id < (active.run.request.comment_id or 0):
        here.reply("cancel_too_early")
    elif not active.run.cancellable:
        here.reply("too_late")
    else:
        here.context.cancel(active.run, f"{here.event.sender} cancelled it.")


def status(here: Conversation, _: str) -> None:
    context = here.context
    if (stored := context.latest_run(here.issue)) is None:
        return here.reply("no_run")
    with context.database.read() as connection:
        spent = runs.spent_on(connection, context.repository_id, here.issue)
        ahead = runs.ahead_of(connection, stored.run)[0] if stored.state == "queued" else None
    # The repository may have been made public since the run.
    run = stored.run.but(place=stored.run.place.but(private=context.repository.info().private))
    page = page_of(context.registration.links, run, time.time())
    return here.reply(
        "status", run=run, spent=spent, ahead=ahead, page=page, here=here.event.number
    )


def _answer(here: Conversation, allowed: bool, note: str) -> None:
    run, event = _waiting_run(here), here.event
    if run is None or run.question is None:
        return here.reply("nothing_waits", on_pull=event.is_pull)
    if not _is_in_time(here, run):
        return None
    edited = (event.title, event.body) != (run.request.title, run.request.body)
    if allowed and edited and not event.is_pull and run.question.kind == "plan":
        here.reply("issue_edited")
    url = here.comment.url if here.comment else ""
    answer = Answer(question=run.question, by=event.sender, allowed=allowed, note=note, url=url)
    return _resume(here, rules.answered(run, answer))


def _waiting_run(here: Conversation) -> Run | None:
    active = here.context.active_run(here.issue)
    if active is None or active.run.question is None or active.cancel_reason:
        return None
    if active.state != "waiting":
        raise NotYet  # its question may be on GitHub already
    return active.run


def _is_in_time(here: Conversation, run: Run) -> bool:
    """A late webhook must not answer a question that its author never saw."""
    if here.comment and run.question and here.comment.comment_id > run.question.comment_id:
        return True
    here.reply("answer_too_early")
    return False


def _resume(here: Conversation, run: Run) -> None:
    with here.context.settling() as connection:
        scheduling.resume(connection, here.context.queue, run, "waiting")
