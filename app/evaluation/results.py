"""An evaluation's results, written as they come, and their totals."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from agent.journal import JSON
from app.errors import ExplainedError
from app.local.records import write_whole
from app.runs.run import RunOutcome
from verifier.evidence.document import Verdict


class CaseResult(BaseModel):
    id: str
    model: str
    outcome: RunOutcome
    reason: str = ""
    verdict: Verdict | None = None
    # The result for whatever patch the run left, delivered or not.
    hidden_tests: Literal["passed", "failed", "not_run"] = "not_run"
    hidden_detail: str = ""
    # Only a change that the run delivered counts, and only that one is the prediction.
    resolved: bool = False
    patch: str = ""
    steps: int = 0
    tokens: int = 0
    dollars: float | None = 0
    seconds: float = 0
    records: str = ""


class Results:
    """The results in a directory, including those that an earlier command left there."""

    def __init__(self, directory: Path, model: str) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.directory = directory
        self._path = directory / "results.jsonl"
        lines = self._path.read_bytes().splitlines() if self._path.exists() else []
        try:
            earlier = [CaseResult.model_validate(json.loads(line)) for line in lines if line]
        except ValueError:
            raise ExplainedError(f"{self._path} holds something other than our results.") from None
        if other := next((result.model for result in earlier if result.model != model), None):
            raise ExplainedError(f"{directory} holds the results of {other}. Choose another --out.")
        if not self._path.exists() and (directory / "predictions.jsonl").exists():
            raise ExplainedError(f"{directory} holds other predictions. Choose another --out.")
        self.by_id = {result.id: result for result in earlier}

    def is_done(self, case_id: str) -> bool:
        return case_id in self.by_id and self.by_id[case_id].outcome != "error"

    def add(self, result: CaseResult) -> None:
        self.by_id[result.id] = result
        results = self.by_id.values()
        write_whole(self._path, _lines(result.model_dump() for result in results))
        write_whole(self.directory / "predictions.jsonl", _lines(map(_prediction, results)))


def totals(results: Sequence[CaseResult]) -> JSON:
    judged = [result for result in results if result.hidden_tests != "not_run"]
    proven = [result for result in judged if result.verdict == "proven"]
    prices = [result.dollars for result in results]
    return {
        "cases": len(results),
        "resolved": sum(result.resolved for result in results),
        "errors": sum(result.outcome == "error" for result in results),
        "not_judged": sum(r.outcome == "fixed" and r.hidden_tests == "not_run" for r in results),
        "proven": len(proven),
        "proven_right": sum(result.hidden_tests == "passed" for result in proven),
        "steps": sum(result.steps for result in results),
        "tokens": sum(result.tokens for result in results),
        "dollars": None if None in prices else sum(price or 0 for price in prices),
    }


def _prediction(result: CaseResult) -> JSON:
    """The result in the form that SWE-bench's harness reads."""
    return {
        "instance_id": result.id,
        "model_name_or_path": result.model,
        "model_patch": result.patch,
    }


def _lines(records: Iterable[JSON]) -> bytes:
    return "".join(json.dumps(record) + "\n" for record in records).encode()
