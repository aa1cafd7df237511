"""A model reads why a suite does not run, and proposes policy keys. It runs nothing."""

import json
import re
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator

from agent.invisible_text import without_invisible
from agent.journal import JSON
from agent.prompts import untrusted
from agent.repository import Repository
from agent.role import EndingTool, Role
from agent.stops import Phase
from agent.tools.base import Text, capped
from agent.workspace import ResumableWorkspace
from verifier.languages.file_kinds import is_lock_file, is_manifest, is_test_config, is_workflow

MAX_FILE_CHARACTERS = 8000
MAX_CHARACTERS = 60_000
MAX_LISTED_PATHS = 200

_SAYS_HOW_TO_BUILD = re.compile(
    r"(?i)(^|/)((gnu)?makefile|justfile|dockerfile|(docker-)?compose[\w.-]*\.ya?ml"
    r"|\.?devcontainer\.json|\.gitlab-ci\.yml|\.travis\.yml|\.tool-versions|\.env\.example)$"
    r"|^((scripts?|bin|ci)/)?[\w-]*(test|check|setup|bootstrap)[\w-]*(\.sh)?$"
)
_GUIDE = re.compile(r"(?i)(contributing|readme|agents|development)(\.\w+)?")


@dataclass(frozen=True)
class Submitted:
    policy: str
    reason: str


def _as_yaml(value: Any) -> Any:
    """Models also send the keys as an object. Its JSON is YAML too."""
    return json.dumps(value) if isinstance(value, dict) else value


class SubmitPolicy(EndingTool):
    """Propose policy keys. A person reads them, and they are tried if that person agrees."""

    tool_name = "submit_policy"
    policy: Annotated[str, BeforeValidator(_as_yaml)]
    """YAML with `environment`, `checks` and `projects` keys only. Empty if no keys can help."""
    reason: Text = ""
    """The cause of the failure, in one or two sentences."""

    def end(self, phase: Phase, workspace: ResumableWorkspace) -> JSON:
        return {"type": "proposed", "policy": self.policy, "reason": self.reason}


INSTALLER = Role(
    "installer", (), (SubmitPolicy,), lambda data, _: Submitted(data["policy"], data["reason"])
)


def files_about_setup(repository: Repository) -> str:
    """The files that say how the project is installed and tested, as far as they fit."""
    paths = sorted(repository.files, key=lambda path: (path.count("/"), path))
    listed = without_invisible("\n".join(paths[:MAX_LISTED_PATHS]))
    parts, left = [untrusted(listed, "list of files")], MAX_CHARACTERS
    ranks = {path: rank for path in paths if (rank := _rank(path)) is not None}
    for path in sorted(ranks, key=ranks.__getitem__)[:MAX_LISTED_PATHS]:
        if not (text := repository.text(path)):
            continue
        # The path goes inside the tags, since others chose it too.
        shown = without_invisible(repository.redacted(f"{path}:\n{text}"))
        shown = capped(shown, MAX_FILE_CHARACTERS)
        if len(shown) <= left:
            parts.append(untrusted(shown, "file"))
            left -= len(shown)
    return "\n\n".join(parts)


def _rank(path: str) -> int | None:
    """The lower, the sooner a file is shown. None for one that says nothing about set-up."""
    depth = path.count("/")
    if is_workflow(path):
        return 1 if re.search(r"(?i)test|\bci\b|main|build|setup", path) else 4
    if is_lock_file(path) or depth > 2:
        return None
    if is_manifest(path) or is_test_config(path) or _SAYS_HOW_TO_BUILD.search(path):
        return (0, 2, 5)[depth]
    return 3 if _GUIDE.fullmatch(path) else None
