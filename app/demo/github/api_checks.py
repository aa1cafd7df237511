"""The API for check runs, and for the jobs and logs of Actions."""

import secrets

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from app.demo.github.activity import check_length
from app.demo.github.api_git import known_commit
from app.demo.github.calls import REPO, Answer, Call, Operation
from app.demo.github.state import CheckRun, GitHubState, Json, Refusal, invalid


def create_check(call: Call) -> Answer:
    sha = known_commit(call.repo, call.required("head_sha")).sha
    run = CheckRun(call.github.new_id(), sha, call.required("name"))
    _apply(call.body, run)
    call.repo.check_runs[run.id] = run
    shown = call.render.check_run(run)
    call.activity.send_webhook("check_run", "created", check_run=shown)
    if run.conclusion:
        call.activity.send_webhook("check_run", "completed", check_run=shown)
    return Answer(shown, 201)


def update_check(call: Call) -> Answer:
    run = call.look_up(call.repo.check_runs)
    _apply(call.body, run)
    if call.body.get("conclusion"):
        call.activity.send_webhook("check_run", "completed", check_run=call.render.check_run(run))
    return Answer(call.render.check_run(run))


def _apply(body: Json, run: CheckRun) -> None:
    _check_limits(body)
    output = body.get("output", {})
    run.name = body.get("name", run.name)
    run.external_id = body.get("external_id", run.external_id)
    run.details_url = body.get("details_url", run.details_url)
    run.conclusion = body.get("conclusion", run.conclusion)
    run.status = "completed" if run.conclusion else body.get("status", run.status)
    run.buttons = body.get("actions", run.buttons)
    run.title = output.get("title", run.title)
    run.summary = output.get("summary", run.summary)
    run.text = output.get("text", run.text)
    run.annotations += output.get("annotations", [])


def _check_limits(body: Json) -> None:
    output, buttons = body.get("output", {}), body.get("actions", [])
    annotations = output.get("annotations", [])
    if body.get("status") == "completed" and not body.get("conclusion"):
        raise invalid("conclusion is required when the status is completed")
    if len(buttons) > 3 or len(annotations) > 50:
        raise invalid("No more than 3 actions and 50 annotations are allowed")
    for name in ("summary", "text"):
        check_length(name, output.get(name), 65_535, in_bytes=True)
    for button in buttons:
        for name, limit in (("label", 20), ("description", 40), ("identifier", 20)):
            check_length(name, button.get(name), limit)
    for annotation in annotations:
        check_length("message", annotation.get("message"), 65_536, in_bytes=True)
        check_length("title", annotation.get("title"), 255)
        if not 1 <= annotation.get("start_line", 0) <= annotation.get("end_line", 0):
            raise invalid("end_line must not be before start_line")


def list_checks(call: Call) -> Answer:
    sha = known_commit(call.repo, call.path["sha"]).sha
    everything = call.query.get("filter") == "all"
    runs = call.repo.check_runs.values() if everything else call.repo.shown_checks(sha).values()
    name = call.query.get("check_name")
    listed = [run for run in runs if run.head_sha == sha and name in (None, run.name)]
    return call.page(listed[::-1], call.render.check_run, key="check_runs")


def list_annotations(call: Call) -> Answer:
    run = call.look_up(call.repo.check_runs)

    def show(annotation: Json) -> Json:
        blank: Json = dict.fromkeys(("start_column", "end_column", "title", "raw_details"))
        link = f"{call.render.web}/blob/{run.head_sha}/{annotation['path']}"
        return blank | annotation | {"blob_href": link}

    return call.page(run.annotations, show)


def list_jobs(call: Call) -> Answer:
    return call.page([call.look_up(call.repo.workflow_runs)], call.render.job, key="jobs")


def redirect_to_log(call: Call) -> Answer:
    signature = secrets.token_hex(16)
    call.github.log_links[signature] = call.look_up(call.repo.workflow_runs).log
    return Answer(status=302, headers={"Location": f"{call.github.url}/_logs/{signature}"})


def download_log(github: GitHubState, request: Request, _body: bytes) -> Response:
    signature = request.path_params["signature"]
    if signature not in github.log_links or "authorization" in request.headers:
        raise Refusal(403, "This link works once, and takes no credentials.")
    if (log := github.log_links.pop(signature)) is None:
        missing = "<Error><Code>BlobNotFound</Code></Error>"
        return Response(missing, 404, media_type="application/xml")
    return PlainTextResponse(log)


OPERATIONS = (
    Operation("POST", REPO + "/check-runs", "checks=write", create_check),
    Operation("PATCH", REPO + "/check-runs/{id:int}", "checks=write", update_check),
    Operation("GET", REPO + "/check-runs/{id:int}/annotations", "checks=read", list_annotations),
    Operation("GET", REPO + "/commits/{sha}/check-runs", "checks=read", list_checks),
    Operation("GET", REPO + "/actions/runs/{id:int}/jobs", "actions=read", list_jobs),
    Operation("GET", REPO + "/actions/jobs/{id:int}/logs", "actions=read", redirect_to_log),
)
