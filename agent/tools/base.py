"""What a tool is. A class describes it to the model, and an instance is one validated call."""

import posixpath
import re
from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from agent.checkout import Checkout
from agent.journal import JSON
from agent.policy import Action
from agent.repository import Repository
from sandbox.workspace import Workspace

ROOT = "/workspace"
SCRATCH = "/tmp"
MAX_OUTPUT = 16_000

_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]")
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f\ufffd]")


class ToolError(Exception):
    """The call failed in a way that the model can do something about."""


@dataclass(frozen=True)
class Observation:
    output: str
    status: Literal["ok", "error", "denied"] = "ok"
    read: tuple[str, ...] = ()
    wrote: tuple[str, ...] = ()
    replay: bool = False  # it may have changed files


@dataclass(frozen=True)
class Context:
    checkout: Checkout
    repository: Repository
    workspace: Callable[[], Workspace]  # waits for the container, which not every tool needs
    timeout: float

    def locate(self, path: str) -> str:
        """The path from the repository's root, or absolute if it is a scratch file."""
        located = locate(path, self.checkout.workdir)
        if located.startswith("/") and not f"{located}/".startswith(f"{SCRATCH}/"):
            raise ToolError(f"{path} is outside {ROOT} and {SCRATCH}.")
        return located


def locate(path: str, directory: str) -> str:
    absolute = posixpath.normpath(posixpath.join(ROOT, directory, path))
    return posixpath.relpath(absolute, ROOT) if f"{absolute}/".startswith(f"{ROOT}/") else absolute


def from_root(path: str, workdir: str, existing: Container[str]) -> str:
    """Return the path from the root. Models write it from there or from the workdir."""
    in_root, in_workdir = locate(path, ""), locate(path, workdir)
    if in_workdir in existing:
        return in_workdir
    return in_root if in_root in existing or in_root.startswith(f"{workdir}/") else in_workdir


def _as_text(value: Any) -> Any:
    if isinstance(value, dict):
        value = list(value.values())
    return "\n".join(str(item) for item in value) if isinstance(value, list) else value


def _as_list(value: Any) -> Any:
    items = value.splitlines() if isinstance(value, str) else value
    items = items if isinstance(items, list) else [items]
    return [text for item in items if item is not None and (text := str(_as_text(item)).strip())]


Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[list[str], BeforeValidator(_as_list)]


class Tool(BaseModel):
    """A subclass's docstrings are what the model reads about it."""

    model_config = ConfigDict(coerce_numbers_to_str=True, use_attribute_docstrings=True)
    tool_name: ClassVar[str]

    @classmethod
    def definition(cls) -> JSON:
        schema = cls.model_json_schema()
        fields = {
            name: {key: value for key, value in field.items() if key not in ("title", "default")}
            for name, field in schema["properties"].items()
        }
        parameters = {
            "type": "object",
            "properties": fields,
            "required": schema.get("required", []),
        }
        return _function(cls.tool_name, " ".join(schema["description"].split()), parameters)

    @classmethod
    def parse(cls, arguments: JSON) -> Self:
        try:
            return cls.model_validate({k: v for k, v in arguments.items() if v is not None})
        except ValidationError as error:
            problems = [f"`{each['loc'][0]}`: {each['msg']}" for each in error.errors()]
            raise ToolError(
                f"Wrong arguments for {cls.tool_name}. {'; '.join(problems)}."
            ) from None

    @classmethod
    def note_on_unknown(cls, arguments: JSON) -> str:
        """Name the ignored arguments, or the model would assume that they had an effect."""
        unknown = [name[:40] for name in sorted(arguments) if name not in cls.model_fields]
        known = ", ".join(cls.model_fields) or "no arguments"
        note = f"\n[Ignored: {', '.join(unknown[:5])}. {cls.tool_name} takes {known}.]"
        return note if unknown else ""


class SandboxTool(Tool):
    def paths(self) -> list[str]:
        """The paths that it names, for the permission check."""
        return []

    def shell_command(self, checkout: Checkout) -> str | None:
        """The command that it runs, for the permission check."""
        return None

    def run(self, context: Context) -> Observation:
        raise NotImplementedError


@dataclass(frozen=True)
class OutsideTool:
    """A tool that the app runs for the agent. `run` returns text or raises ToolError."""

    name: str
    description: str
    parameters: JSON
    run: Callable[[JSON], str]
    default: Action = "ask"  # when no rule matches

    @classmethod
    def like(cls, tool: type[Tool], scope: str, run: Callable[[JSON], str]) -> Self:
        """A tool of ours that reaches only what policy lists, and so need not ask."""
        function = tool.definition()["function"]
        description = f"{function['description']} {scope}"
        return cls(tool.tool_name, description, function["parameters"], run, "allow")

    def definition(self) -> JSON:
        return _function(self.name, self.description, self.parameters)


def _function(name: str, description: str, parameters: JSON) -> JSON:
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


def capped(text: str, limit: int = MAX_OUTPUT) -> str:
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[-half:]}"


def readable(output: str) -> str:
    """A command's output without terminal codes, or a note in place of binary data."""
    output = _TERMINAL_CODE.sub("", output)
    unprintable = len(_UNPRINTABLE.findall(output))
    if unprintable > 20 and unprintable > len(output) / 4:
        return "[Binary output is not shown. Try `od -c | head`.]"
    return output
