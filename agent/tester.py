"""The tester: the role that writes tests from the task alone, while the fixer works."""

from collections.abc import Iterable
from dataclasses import dataclass

from pydantic import ConfigDict, Field

from agent.journal import JSON, Entry
from agent.role import EndingTool, Role
from agent.stops import Phase
from agent.tools.base import Text, Texts, ToolError, from_root
from agent.tools.commands import Python, RunTests, Shell
from agent.tools.explore import ListFiles, Overview, Search
from agent.tools.files import CreateFile, ReadFile, Replace
from agent.workspace import CannotSave, ResumableWorkspace


@dataclass(frozen=True)
class Submission:
    """Paths are from the repository's root."""

    files: list[str]
    script: str
    script_command: str
    summary: str


class SubmitTests(EndingTool):
    """End your work, and hand in your tests."""

    model_config = ConfigDict(json_schema_extra={"required": ["files"]})
    tool_name = "submit_tests"
    files: Texts = Field(default_factory=list)
    """Paths of the test files that you wrote, and of their data. Empty if you have none."""
    script: Text = ""
    """The path of your script, if you wrote one."""
    script_command: Text = ""
    """The shell command that runs it."""
    summary: Text = ""
    """For maintainers, in two sentences: what the tests cover, or what you tried."""

    def end(self, phase: Phase, workspace: ResumableWorkspace) -> JSON:
        try:
            workspace.save()
        except CannotSave as error:
            raise ToolError(f"The tests cannot be kept. {error} Clean up first.") from None
        checkout = workspace.repository.checkout
        existing = checkout.checkpoint.entries(workspace.proposed_tree())
        files = [from_root(path, checkout.workdir, existing) for path in self.files]
        script = self.script and from_root(self.script, checkout.workdir, existing)
        paths = {"files": [path for path in dict.fromkeys(files) if path != script]}
        return {"type": "tested", **self.model_dump(), **paths, "script": script}


def _submission(data: JSON) -> Submission:
    return Submission(data["files"], data["script"], data["script_command"], data["summary"])


_TOOLS = (Shell, CreateFile, Replace, Python, RunTests, Overview, ListFiles, Search, ReadFile)
TESTER = Role("tester", _TOOLS, (SubmitTests,), lambda data, _: _submission(data), share=0.3)


def last_submission(entries: Iterable[Entry]) -> Submission | None:
    stops = [entry.data for entry in TESTER.own(entries) if entry.kind == "stop"]
    return next((_submission(each) for each in reversed(stops) if each["type"] == "tested"), None)
