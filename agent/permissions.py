"""Decides whether a tool call is allowed, denied or needs a person's approval."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Protocol

from pathspec import GitIgnoreSpec

from agent.calls import Call
from agent.checkout import Checkout
from agent.journal import JSON
from agent.policy import Action, Permissions, Rule
from agent.shell_words import simple_commands
from agent.tools.base import OutsideTool, SandboxTool, locate

_STRICTNESS = ("allow", "ask", "deny")


@dataclass(frozen=True)
class Attempt:
    tool: str
    arguments: JSON
    paths: Sequence[str] = ()  # from the repository's root, or absolute if outside it
    command: str | None = None
    directory: str = ""  # where the command starts, from the repository's root
    default: Action | None = None  # set for a tool that acts outside the sandbox


@dataclass(frozen=True)
class Decision:
    action: Action
    reason: str = ""


class Decider(Protocol):
    def decide(self, attempt: Attempt) -> Decision: ...


def attempt_of(call: Call, tool: SandboxTool | OutsideTool, checkout: Checkout) -> Attempt:
    if isinstance(tool, OutsideTool):
        return Attempt(call.name, call.arguments, default=tool.default)
    paths = [locate(path, checkout.workdir) for path in tool.paths()]
    return Attempt(call.name, call.arguments, paths, tool.shell_command(checkout), checkout.workdir)


class Rules:
    """Policy's rules. Each part of a compound command is decided, and the strictest wins."""

    def __init__(self, permissions: Permissions) -> None:
        self._default = permissions.default
        self._rules = [(rule, GitIgnoreSpec.from_lines(rule.path)) for rule in permissions.rules]

    def decide(self, attempt: Attempt) -> Decision:
        parts = list(_parts(attempt)) if self._rules else []
        decisions = [self._first_match(attempt, *part) for part in parts or [(None, attempt.paths)]]
        return max(decisions, key=lambda decision: _STRICTNESS.index(decision.action))

    def _first_match(self, attempt: Attempt, command: str | None, paths: Sequence[str]) -> Decision:
        for number, (rule, spec) in enumerate(self._rules, 1):
            if _matches(rule, spec, attempt.tool, command, paths):
                reason = rule.reason or f"Permission rule {number} says to {rule.action}."
                return Decision(rule.action, reason)
        if attempt.default:
            return Decision(attempt.default, "This tool acts outside the sandbox.")
        return Decision(self._default, f"No rule matches, and the default is to {self._default}.")


def _parts(attempt: Attempt) -> Iterator[tuple[str | None, Sequence[str]]]:
    """Each simple command, with those of its words that may be paths."""
    directory = attempt.directory
    for words in simple_commands(attempt.command or ""):
        values = [word.partition("=")[2] if word.startswith("-") else word for word in words[1:]]
        paths = [locate(value, directory) for value in values if value]
        if "/" in words[0]:
            paths.append(locate(words[0], directory))
        yield " ".join([words[0].rpartition("/")[2], *words[1:]]), paths
        if words[0] == "cd" and paths:
            directory = paths[0]


def _matches(
    rule: Rule, spec: GitIgnoreSpec, tool: str, command: str | None, paths: Sequence[str]
) -> bool:
    if rule.tool and not any(fnmatchcase(tool, pattern) for pattern in rule.tool):
        return False
    if rule.command and not any(_begins(command, pattern) for pattern in rule.command):
        return False
    if not rule.path:
        return True
    # A path may be a directory, which a pattern for its contents should catch too.
    covered = [
        not path.startswith("/") and (spec.match_file(path) or spec.match_file(f"{path}/_"))
        for path in paths
    ]
    return bool(covered) and all(covered) if rule.action == "allow" else any(covered)


def _begins(command: str | None, pattern: str) -> bool:
    program, *rest = pattern.split() or [""]
    pattern = " ".join([program.rpartition("/")[2], *rest])
    return command is not None and any(
        fnmatchcase(command, whole) for whole in (pattern, f"{pattern} *")
    )
