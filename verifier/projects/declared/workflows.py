"""Reads the jobs of a repository's GitHub workflows."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, product
from typing import Any

from sandbox.recipe import WORKSPACE
from verifier.languages.files import Files, parse_yaml, strings, table
from verifier.languages.job import Command, Container, Job
from verifier.projects.declared.documents import items, text_at, variables
from verifier.projects.declared.expressions import Context, expanded, may_hold
from verifier.projects.declared.scripts import commands_of, exported

_MAX_WORKFLOWS = 40
_MAX_JOBS = 30
_MAX_ROWS = 24
_MAX_STEPS = 60
_OTHER_SYSTEM = re.compile(r"(?i)windows|macos|darwin")
# The images whose tag is the version of a runtime.
_RUNTIME_OF = {
    "python": "python", "node": "node", "golang": "go", "go": "go", "java": "java",
    "openjdk": "java", "eclipse-temurin": "java", "rust": "rust",
}  # fmt: skip
# Actions whose plain `version` input is that of a tool.
_VERSION_OF = {"astral-sh/setup-uv": "uv", "pnpm/action-setup": "pnpm"}
_RUST_ACTION = re.compile(r"rust-toolchain|actions-rs/toolchain|setup-rust|rust-action")
_RUST_CHANNEL = re.compile(r"(stable|beta|nightly)(-\S+)?|1\.\d+(\.\d+)?")
_SERVICE_ACTION = re.compile(r"(?i)postgres(ql)?|postgis|redis|valkey|mysql|mariadb")


def read_workflows(root: Files) -> list[list[Job]]:
    """Each job that runs on Linux, once for each row of its matrix."""
    names = [n for n in root.names if re.fullmatch(r"\.github/workflows/[^/]+\.ya?ml", n)]
    found = []
    for name in names[:_MAX_WORKFLOWS]:
        workflow = parse_yaml(root.text(name))
        for key, job in islice(table(workflow, "jobs").items(), _MAX_JOBS):
            contexts = (_context(workflow, row) for row in _rows(table(job, "strategy", "matrix")))
            on_linux = islice((c for c in contexts if _is_on_linux(job, c)), _MAX_ROWS)
            if rows := [
                _job(root, f"{name}, job {key}", workflow, table(job), c) for c in on_linux
            ]:
                found.append(rows)
    return found


def _rows(matrix: Mapping[str, Any]) -> list[dict[str, Any]]:
    axes = {k: items(v) for k, v in matrix.items() if k not in ("include", "exclude") and v}
    # The first value of each axis is usually the plain one, so such rows go first.
    numbers = islice(product(*(range(len(values)) for values in axes.values())), 1000)
    picks = sorted(numbers, key=lambda pick: sum(map(bool, pick))) if axes else []
    rows = [{k: axes[k][n] for k, n in zip(axes, pick, strict=True)} for pick in picks]
    for excluded in filter(None, map(table, items(matrix.get("exclude"))[:50])):
        rows = [row for row in rows if not _agree(row, excluded, excluded)]
    added = []
    for extra in map(table, items(matrix.get("include"))[:100]):
        matching = [row for row in rows if _agree(row, extra, axes.keys() & extra.keys())]
        for row in matching:
            row.update(extra)
        added += [] if matching else [extra]
    return [*rows, *added] or [{}]


def _agree(row: Mapping[str, Any], other: Mapping[str, Any], keys: Any) -> bool:
    # Only text is compared, since YAML's aliases can make a small table endless.
    return all(isinstance(other[key], str) and row.get(key) == other[key] for key in keys)


def _context(workflow: Mapping[str, Any], row: Mapping[str, Any]) -> Context:
    return {
        "matrix": row,
        "inputs": _defaults(table(workflow, "on", "workflow_call")),
        "runner": {"os": "Linux", "temp": "/tmp"},
        "github": {"workspace": WORKSPACE},
    }


def _defaults(callable_: Mapping[str, Any]) -> dict[str, str]:
    return {name: text_at(keys, "default") for name, keys in table(callable_, "inputs").items()}


def _is_on_linux(job: object, context: Context) -> bool:
    labels = " ".join(strings(items(table(job).get("runs-on"))))
    return not _OTHER_SYSTEM.search(expanded(labels, context))


def _job(
    root: Files, source: str, workflow: Mapping[str, Any], job: Mapping[str, Any], context: Context
) -> Job:
    image = text_at(job, "container") or text_at(job, "container", "image")
    ports = {name: {"ports": _ports(keys)} for name, keys in table(job, "services").items()}
    context = {**context, "job": {"services": ports}}
    env: dict[str, str] = {}
    for given in (workflow.get("env"), table(job, "container").get("env"), job.get("env")):
        env |= _expanded_table(given, {**context, "env": env})
    directories = (
        text_at(each, "defaults", "run", "working-directory") for each in (job, workflow)
    )
    steps = _Steps(root, env, next(filter(None, directories), "."))
    steps.read(job.get("steps"), context)
    context = {**context, "env": env}
    services = _containers(table(job, "services"), context, in_container=bool(image))
    return Job(
        source,
        tuple(steps.commands),
        versions=image_versions(expanded(image, context)) | steps.versions,
        containers=(*services, *steps.containers),
        env=steps.env,
        row=tuple(value for value in table(context["matrix"]).values() if isinstance(value, str)),
    )


def image_versions(image: str) -> dict[str, str]:
    """The version that an image such as python:3.12-slim or devcontainers/node:1-22 has."""
    found = re.search(rf"\b({'|'.join(_RUNTIME_OF)}):(?:\d-)?(\d+(?:\.\d+)*)", image)
    return {_RUNTIME_OF[found[1]]: found[2]} if found else {}


def _expanded_table(value: object, context: Context) -> dict[str, str]:
    return {name: expanded(text, context) for name, text in variables(value).items()}


def _ports(service: object) -> dict[str, str]:
    """From each of a container's ports to the host's, which is the same if left to chance."""
    listed = (re.findall(r"(?<![\d.])\d{2,5}(?![\d.])", p) for p in _listed_ports(service))
    return {numbers[-1]: numbers[0] for numbers in listed if numbers}


def _listed_ports(service: object) -> list[str]:
    return strings(items(table(service).get("ports")))


def _containers(
    services: Mapping[str, Any], context: Context, *, in_container: bool
) -> Iterator[Container]:
    for host, keys in services.items():
        image = expanded(keys if isinstance(keys, str) else text_at(keys, "image"), context)
        # A job in a container reaches a service by its name, at the service's own port.
        port = None if in_container else next(map(int, _ports(keys).values()), None)
        if image:
            yield Container(image, host, port, _expanded_table(table(keys).get("env"), context))


@dataclass
class _Steps:
    """Gathers what a job's steps say, those of the repository's own actions included."""

    root: Files
    env: dict[str, str]
    directory: str
    commands: list[Command] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    containers: list[Container] = field(default_factory=list)

    def read(self, steps: object, context: Context, *, nested: bool = False) -> None:
        for step in map(table, items(steps)[:_MAX_STEPS]):
            known = {**context, "env": self.env}
            if not may_hold(text_at(step, "if"), known):
                continue
            uses, inputs = text_at(step, "uses"), _expanded_table(step.get("with"), known)
            if script := text_at(step, "run"):
                self._read_script(expanded(script, known), step, known)
            elif not uses.startswith("./"):
                self._read_action(uses.partition("@")[0].lower(), inputs)
                self._read_rust_action(uses, inputs)
            elif not nested:
                text = self.root.text(f"{uses}/action.yml") or self.root.text(f"{uses}/action.yaml")
                action = parse_yaml(text)
                inner = {**context, "inputs": _defaults(action) | inputs}
                self.read(table(action, "runs").get("steps"), inner, nested=True)

    def _read_script(self, script: str, step: Mapping[str, Any], context: Context) -> None:
        directory = expanded(text_at(step, "working-directory") or self.directory, context)
        directory = posixpath.normpath(directory.replace(WORKSPACE, ".", 1))
        env = self.env | _expanded_table(step.get("env"), context)
        for command in commands_of(script, directory, env, self.root):
            self.commands.append(command)
            self.env |= exported(command)
            if re.match(
                r"rustup (default|override set|update|(toolchain )?install) ", command.text
            ):
                self._use_rust(command.words)

    def _read_action(self, action: str, inputs: Mapping[str, str]) -> None:
        for name, given in inputs.items():
            named = re.fullmatch(r"(\w+)[-_]version(-file)?", name)
            tool = _VERSION_OF.get(action) if name == "version" else named and named[1]
            value = self._first_line(given) if name.endswith("-file") and tool else given
            if tool and value.split():
                self.versions.setdefault(tool, value.split()[-1])
        if "apt" in action and (packages := inputs.get("packages")):
            self.commands.append(Command(("apt-get", "install", *packages.split())))
        if service := _SERVICE_ACTION.search(action):
            self.containers.append(_started_by_action(service[0], inputs))

    def _read_rust_action(self, uses: str, inputs: Mapping[str, str]) -> None:
        """The channel is an input, or else the branch of the action itself."""
        action, _, branch = uses.lower().partition("@")
        if _RUST_ACTION.search(action):
            self._use_rust((inputs.get("toolchain") or inputs.get("channel") or branch,))
        elif action == "actions-rs/cargo":
            line = f"cargo {inputs.get('command', '')} {inputs.get('args', '')}"
            self.commands += commands_of(line, ".", self.env, self.root)

    def _use_rust(self, words: Sequence[str]) -> None:
        if channel := next(filter(_RUST_CHANNEL.fullmatch, words), None):
            self.versions.setdefault("rust", channel)

    def _first_line(self, path: str) -> str:
        line = self.root.text(path).strip().partition("\n")[0]
        return line if re.match(r"v?\d|lts/", line) else ""


def _started_by_action(name: str, inputs: Mapping[str, str]) -> Container:
    """Such actions differ in their inputs' names, but these end alike."""

    def given(ending: str) -> str:
        return next((v for k, v in inputs.items() if re.search(f"(?i)({ending})$", k)), "")

    prefix = "POSTGRES" if name.startswith("post") else "MYSQL"
    database = "DB" if prefix == "POSTGRES" else "DATABASE"
    settings = {"USER": "user|username", "PASSWORD": "password", database: "db|database"}
    env = {f"{prefix}_{key}": value for key, ends in settings.items() if (value := given(ends))}
    port = int(given("port")) if re.fullmatch(r"\d{2,5}", given("port")) else None
    return Container(f"{name}:{given('version')}", port=port, env=env)
