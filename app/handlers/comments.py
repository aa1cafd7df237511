"""Decides whether a comment's command counts, and hands it to its handler."""

from collections.abc import Callable
from contextlib import suppress

from app.github.commands import Mistyped, parse_command
from app.github.errors import GitHubUnavailable
from app.github.events import CommentCreated
from app.github.issues import Reaction
from app.handlers import answering, ci, remembering, starting
from app.handlers.context import EventContext
from app.handlers.conversation import Conversation
from app.services import scheduling
from app.store import events

# GitHub's timestamps are whole seconds, by its own clock.
_CLOCK_SLACK = 2


def on_comment(context: EventContext, event: CommentCreated) -> None:
    command = None if event.sender_is_bot else parse_command(event.text)
    if command is None:
        return
    here = Conversation(context, event)
    if not within_rate(here):
        return
    if not context.can_write(event.sender):
        # One answer for each conversation, or strangers could make us flood it.
        context.reply(event.number, "not_a_writer", key="not-a-writer")
    elif isinstance(command, Mistyped):
        _react(context, event, "confused")
        here.reply("mistyped", word=command.word, nearest=command.nearest)
    else:
        _react(context, event, "eyes")
        _HANDLERS[command.name](here, command.argument)


def cancel_ahead(context: EventContext, event: CommentCreated) -> None:
    """Stop the run for a `cancel` that is held behind an earlier event of its conversation.

    The command still has its turn afterwards, and so also stops whatever that event starts.
    """
    command = None if event.sender_is_bot else parse_command(event.text)
    if command is None or isinstance(command, Mistyped) or command.name != "cancel":
        return
    here = Conversation(context, event)
    if not within_rate(here) or (active := context.active_run(here.issue)) is None:
        return
    run = active.run
    asked_before = (run.request.comment_id or 0) < event.comment_id
    if asked_before and run.cancellable and context.can_write(event.sender):
        with context.database.write() as connection:
            scheduling.cancel(connection, context.queue, run, f"{event.sender} cancelled it.")


def within_rate(here: Conversation) -> bool:
    context, login = here.context, here.event.sender
    limit = context.settings.commands_per_hour
    with context.database.write() as connection:
        count = events.count_command(connection, context.stored, login, most=limit + 1)
    if count > limit and context.can_write(login):
        hour = int(context.stored.received_at // 3600)
        context.reply(
            here.event.number, "too_many", f"rate:{login}:{hour}", login=login, most=limit
        )
    return count <= limit


def _react(context: EventContext, event: CommentCreated, reaction: Reaction) -> None:
    """A reaction is not worth postponing the command for, least of all a `cancel`."""
    with suppress(GitHubUnavailable):
        context.repository.react(event.comment_id, reaction)


def _release_ci(here: Conversation, _: str) -> None:
    if (ours := starting.open_pull_of_ours(here)) is None or here.comment is None:
        return
    head = ours.our_head
    if head and head.held and head.made_at > here.comment.created_at.timestamp() + _CLOCK_SLACK:
        here.reply("ci_for_old_head")
    else:
        ci.release(here.context, ours)


_HANDLERS: dict[str, Callable[[Conversation, str], None]] = {
    "fix": starting.fix,
    "plan": starting.plan,
    "revise": starting.revise,
    "verify": starting.verify,
    "retry": starting.retry,
    "approve": answering.approve,
    "reject": answering.reject,
    "cancel": answering.cancel,
    "status": answering.status,
    "ci": _release_ci,
    "remember": remembering.remember,
    "forget": remembering.forget,
    "help": lambda here, _: here.reply("help"),
}
