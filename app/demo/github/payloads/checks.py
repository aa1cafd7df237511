"""Check runs, workflow runs and jobs, as JSON."""

from app.demo.github.payloads.accounts import app
from app.demo.github.payloads.fields import each, id_of, ids, links, timestamp
from app.demo.github.payloads.repository import RepositoryPayloads
from app.demo.github.state import CheckRun, Json, WorkflowRun


class CheckPayloads(RepositoryPayloads):
    def check_run(self, run: CheckRun) -> Json:
        url = f"{self.api}/check-runs/{run.id}"
        return {
            **ids(run.id),
            "url": url,
            "html_url": f"{self.web}/runs/{run.id}",
            "head_sha": run.head_sha,
            "name": run.name,
            "external_id": run.external_id,
            "details_url": run.details_url,
            "status": run.status,
            "conclusion": run.conclusion,
            "started_at": timestamp(run.started_at),
            "completed_at": timestamp(run.started_at) if run.conclusion else None,
            "check_suite": self.check_suite(run.head_sha),
            "output": {
                "title": run.title,
                "summary": run.summary,
                "text": run.text,
                "annotations_count": len(run.annotations),
                "annotations_url": f"{url}/annotations",
            },
            "app": app(self._github),
            "pull_requests": [],
        }

    def check_suite(self, sha: str) -> Json:
        return {"id": id_of(sha), "head_sha": sha}

    def workflow_run(self, run: WorkflowRun) -> Json:
        return {
            **ids(run.id),
            "name": "CI",
            "head_sha": run.head_sha,
            "head_branch": run.branch,
            "status": "completed" if run.conclusion else "in_progress",
            "conclusion": run.conclusion,
            "html_url": f"{self.web}/actions/runs/{run.id}",
        }

    def job(self, run: WorkflowRun) -> Json:
        shown = self.workflow_run(run)
        step = {"number": 1, "name": "Run tests", "status": shown["status"]}
        return shown | {
            **links(f"{self.api}/actions/jobs/{run.id}", "run check_run"),
            **each("runner_id runner_name runner_group_id runner_group_name", None),
            **each("created_at started_at", timestamp(run.started_at)),
            "completed_at": timestamp(run.started_at) if run.conclusion else None,
            "run_id": run.id,
            "name": "test",
            "workflow_name": shown["name"],
            "labels": [],
            "steps": [step | {"conclusion": run.conclusion}],
        }
