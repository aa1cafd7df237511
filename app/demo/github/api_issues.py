"""The API for issues, comments, reactions, labels and roles."""

import re

from app.demo.github import payloads
from app.demo.github.activity import check_length
from app.demo.github.calls import REPO, Answer, Call, Operation
from app.demo.github.state import Refusal, invalid, not_found, now

_REACTIONS = ("+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes")


def get_permission(call: Call) -> Answer:
    login = call.path["login"]
    if login in call.github.deleted_users:
        raise Refusal(404, f"{login} is not a user")
    role = call.repo.roles.get(login, "none" if call.repo.private else "read")
    permission = {"maintain": "write", "triage": "read"}.get(role, role)
    user = payloads.user(call.github, login) | {"role_name": role}
    return Answer({"permission": permission, "role_name": role, "user": user})


def get_issue(call: Call) -> Answer:
    return Answer(call.render.issue(call.repo.issue(call.path["number"])))


def list_comments(call: Call) -> Answer:
    number = call.repo.issue(call.path["number"]).number
    comments = [comment for comment in call.repo.comments.values() if comment.number == number]
    return call.page(comments, call.render.comment)


def _check_unlocked(call: Call, number: int, act: str) -> None:
    if call.repo.issue(number).locked:
        raise Refusal(403, f"Unable to {act} because issue is locked.")


def create_comment(call: Call) -> Answer:
    _check_unlocked(call, call.path["number"], "create comment")
    return Answer(
        call.render.comment(call.activity.comment(call.path["number"], call.required("body"))), 201
    )


def get_comment(call: Call) -> Answer:
    return Answer(call.render.comment(call.look_up(call.repo.comments)))


def update_comment(call: Call) -> Answer:
    comment = call.look_up(call.repo.comments)
    # GitHub does not document whether a lock also blocks edits, so the stand-in assumes it does.
    _check_unlocked(call, comment.number, "update comment")
    call.activity.edit_comment(comment, call.required("body"))
    return get_comment(call)


def create_reaction(call: Call) -> Answer:
    comment, content = call.look_up(call.repo.comments), call.required("content")
    _check_unlocked(call, comment.number, "create reaction")
    if content not in _REACTIONS:
        raise invalid(f"{content} is not a reaction")
    new = content not in comment.reactions
    if new:
        comment.reactions.append(content)
    reaction = payloads.ids(call.github.new_id()) | {
        "user": call.render.user(call.github.app.bot),
        "content": content,
        "created_at": payloads.timestamp(now()),
    }
    return Answer(reaction, 201 if new else 200)


def get_label(call: Call) -> Answer:
    name = call.repo.label_named(call.path["name"])
    if not name:
        raise not_found()
    return Answer(call.render.label(name))


def create_label(call: Call) -> Answer:
    name, colour = call.required("name"), call.body.get("color", "ededed")
    check_length("name", name, 50)
    check_length("description", call.body.get("description"), 100)
    if not re.fullmatch(r"[0-9a-fA-F]{6}", colour):
        raise Refusal(422, "Validation Failed", [{"field": "color", "code": "invalid"}])
    if call.repo.label_named(name):
        raise Refusal(422, "Validation Failed", [{"field": "name", "code": "already_exists"}])
    call.repo.label_colours[name] = colour
    return Answer(call.render.label(name), 201)


def list_labels(call: Call) -> Answer:
    return call.page(call.repo.issue(call.path["number"]).labels, call.render.label)


def add_labels(call: Call) -> Answer:
    call.activity.label(call.repo.issue(call.path["number"]), call.required("labels"))
    return list_labels(call)


def remove_label(call: Call) -> Answer:
    issue, name = call.repo.issue(call.path["number"]), call.repo.label_named(call.path["name"])
    if not name or name not in issue.labels:
        raise Refusal(404, "Label does not exist")
    issue.labels.remove(name)
    call.activity.send_issue_webhook(issue, "unlabeled", label=call.render.label(name))
    return list_labels(call)


_ISSUE = REPO + "/issues/{number:int}"
_COMMENT = REPO + "/issues/comments/{id:int}"

OPERATIONS = (
    Operation("GET", REPO + "/collaborators/{login}/permission", "metadata=read", get_permission),
    Operation("GET", _ISSUE, "issues=read", get_issue),
    Operation("GET", _ISSUE + "/comments", "issues=read", list_comments),
    Operation("POST", _ISSUE + "/comments", "issues=write", create_comment),
    Operation("GET", _COMMENT, "issues=read", get_comment),
    Operation("PATCH", _COMMENT, "issues=write", update_comment),
    Operation("POST", _COMMENT + "/reactions", "issues=write", create_reaction),
    Operation("GET", REPO + "/labels/{name:path}", "issues=read", get_label),
    Operation("POST", REPO + "/labels", "issues=write", create_label),
    Operation("GET", _ISSUE + "/labels", "issues=read", list_labels),
    Operation("POST", _ISSUE + "/labels", "issues=write", add_labels),
    Operation("DELETE", _ISSUE + "/labels/{name:path}", "issues=write", remove_label),
)
