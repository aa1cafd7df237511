"""Reads a repository's devcontainer, and its Compose files."""

import posixpath
import re
from collections.abc import Iterator

from verifier.languages.files import Files, parse_yaml, strings, table
from verifier.languages.job import Container, Job
from verifier.projects.declared.documents import (
    items,
    parse_commented_json,
    text_at,
    variables,
)
from verifier.projects.declared.scripts import commands_of
from verifier.projects.declared.workflows import image_versions

_DEVCONTAINERS = (".devcontainer/devcontainer.json", ".devcontainer.json")
_HOOKS = ("onCreateCommand", "updateContentCommand", "postCreateCommand")
_COMPOSE_FILE = re.compile(r"(docker-)?compose([.-](tests?|ci|dev\w*|local))?\.ya?ml")
_DEFAULT = re.compile(r"\$\{\w+:?-([^}]*)\}")


def read_devcontainer(root: Files) -> Job | None:
    name = next((name for name in _DEVCONTAINERS if name in root), None)
    if name is None:
        return None
    keys, folder = parse_commented_json(root.text(name)), posixpath.dirname(name)
    built_from = text_at(keys, "build", "dockerfile") or text_at(keys, "dockerFile") or "Dockerfile"
    dockerfile = root.text(posixpath.join(folder, built_from)) if folder else ""
    versions = image_versions(dockerfile) | image_versions(text_at(keys, "image"))
    for feature, options in table(keys, "features").items():
        if (tool := re.search(r"/(\w+)(:\d+)?$", feature)) and text_at(options, "version"):
            versions[tool[1]] = text_at(options, "version")
    script = [re.sub(r"(?m)^RUN ", "", dockerfile), *(text_at(keys, hook) for hook in _HOOKS)]
    paths = strings(items(keys.get("dockerComposeFile")))
    composed = [_compose(root, posixpath.normpath(posixpath.join(folder, p))) for p in paths[:3]]
    env = {name: value for job in composed for name, value in job.env.items()}
    return Job(
        name,
        tuple(commands_of("\n".join(script), ".", {}, root)),
        versions,
        tuple(container for job in composed for container in job.containers),
        env | variables(keys.get("containerEnv")) | variables(keys.get("remoteEnv")),
    )


def read_compose_files(root: Files, directory: str) -> Iterator[Job]:
    """Those of a project and of the root. One that is meant for tests goes first."""
    names = [
        name
        for name in root.names
        if (posixpath.dirname(name) or ".") in (directory, ".", "tests", "docker")
        and _COMPOSE_FILE.fullmatch(posixpath.basename(name))
    ]
    for name in sorted(names, key=lambda name: not re.search(r"test|\bci\b", name))[:4]:
        yield _compose(root, name)


def _compose(root: Files, name: str) -> Job:
    services = table(parse_yaml(_DEFAULT.sub(r"\1", root.text(name))), "services")
    containers: list[Container] = []
    env: dict[str, str] = {}
    for host, keys in services.items():
        own = variables(table(keys).get("environment"))
        if "build" in table(keys) or not (image := text_at(keys, "image")):
            env |= own  # the application itself
            continue
        published = (re.search(r"(\d{2,5}):\d+", p) for p in strings(table(keys).get("ports")))
        port = next((int(found[1]) for found in published if found), None)
        containers.append(Container(image, host, port, own))
    # The application's other settings are those of a deployment, not of its tests.
    hosts = "|".join(re.escape(container.host) for container in containers) or "$^"
    addresses = {k: v for k, v in env.items() if re.search(rf"(^|[@/])({hosts})([:/]|$)", v)}
    if addresses:  # which name each service's own port, and not the published one
        containers = [container._replace(port=None) for container in containers]
        logins = re.compile(r"(DB|DATABASE|POSTGRES|PG|MYSQL|REDIS)_?(USER|PASS|NAME|DB|PORT|DATA)")
        addresses |= {k: v for k, v in env.items() if logins.search(k)}
    return Job(name, containers=tuple(containers), env=addresses)
