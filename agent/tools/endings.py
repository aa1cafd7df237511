"""The tools with which the model hands control back."""

import json
import re
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field

from agent.repository import Repository
from agent.stops import FinishOutcome, Plan
from agent.tools.base import Text, Texts, Tool, locate

_NOTHING = re.compile(r"(none|n/?a|no( open)? questions|nothing|-|\[\])\.?", re.IGNORECASE)


def _as_keyword(value: Any) -> Any:
    return re.sub(r"[ -]", "_", value.strip().lower()) if isinstance(value, str) else value


def _as_level(value: Any) -> str:
    words = re.findall(r"[a-z]+", str(value).lower())
    return words[0] if words and words[0] in ("low", "medium", "high") else ""


def _as_replies(value: Any) -> Any:
    """Models also write a mapping as JSON text, or as a list of {id, text} objects."""
    if isinstance(value, str):
        value = json.loads(value) if value.lstrip().startswith(("{", "[")) else {}
    if isinstance(value, list):
        return {
            str(item["id"]): " ".join(str(text) for key, text in item.items() if key != "id")
            for item in value
            if isinstance(item, dict) and "id" in item
        }
    return value


class SubmitPlan(Tool):
    """Submit your plan, when asked for one. Maintainers read it: keep it short and concrete."""

    model_config = ConfigDict(json_schema_extra={"required": ["summary", "files", "steps"]})
    tool_name = "submit_plan"
    summary: Text
    cause: Text = ""
    """The root cause, and how you confirmed it."""
    files: Texts = Field(default_factory=list)
    """Every path you will change or add, tests included."""
    steps: Texts = Field(default_factory=list)
    testing: Text = ""
    assumptions: Texts = Field(default_factory=list)
    questions: Texts = Field(default_factory=list)
    """Only what a maintainer must decide. Any question pauses the run."""
    risk: Annotated[str, BeforeValidator(_as_level)] = Field(
        default="", json_schema_extra={"enum": ["low", "medium", "high"]}
    )
    """high for security, stored data, dependencies, CI or a wide change."""
    notes: Texts = Field(default_factory=list)
    """If the task lists maintainers' notes: the ids of those you relied on."""

    def plan(self, repository: Repository, workdir: str) -> Plan:
        files = [_from_root(path, repository, workdir) for path in self.files]
        return Plan.model_validate(
            self.model_dump()
            | {
                "files": list(dict.fromkeys(files)),
                "questions": [text for text in self.questions if not _NOTHING.fullmatch(text)],
                "risk": self.risk or None,
                "notes": [note.strip("[]#") for note in self.notes],
            }
        )


def _from_root(path: str, repository: Repository, workdir: str) -> str:
    """In a project below the root, models write paths from either place."""
    from_root, from_workdir = locate(path, ""), locate(path, workdir)
    if from_workdir in repository.files:
        return from_workdir
    if from_root in repository.files or from_root.startswith(f"{workdir}/"):
        return from_root
    return from_workdir


class Finish(Tool):
    """End your work. While planning, only with no_change or needs_human."""

    tool_name = "finish"
    outcome: Annotated[FinishOutcome, BeforeValidator(_as_keyword)]
    summary: Text
    """For maintainers: the cause and your change, why none is needed, or your question."""
    title: Text = ""
    """For the pull request: imperative, under 70 characters."""
    replies: Annotated[dict[str, str], BeforeValidator(_as_replies)] = Field(default_factory=dict)
    """Review thread id to your answer, if you were given threads."""
