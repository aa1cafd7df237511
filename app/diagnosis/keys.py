"""The policy keys that a diagnosis may change, as plain data: read, merged and written."""

import math
from typing import Any

import yaml

from app.diagnosis.state import Keys
from app.policy import Policy, PolicyError, parse_policy
from sandbox.recipe import NAMED_SERVICES, Service

SECTIONS = ("environment", "checks", "projects")
# A person has to read all of a proposal, and three of them must fit in one comment.
MAX_PROPOSAL_CHARACTERS = 6000


def keys_of(policy: Policy) -> Keys:
    keys = policy.model_dump(include=set(SECTIONS), exclude_unset=True, exclude_none=True)
    return {name: keys[name] for name in SECTIONS if keys.get(name, {}) != {}}


def with_keys(policy: Policy, keys: Keys) -> Policy:
    return Policy.model_validate(policy.model_dump(exclude_unset=True) | keys)


def parse_proposal(text: str) -> Keys:
    """Raises PolicyError, with a message for whoever wrote the text."""
    policy = parse_policy(text.encode(errors="replace"), "policy")
    if others := sorted(policy.model_fields_set.difference(SECTIONS)):
        raise PolicyError(f"`{others[0]}` may not be proposed. Only {', '.join(SECTIONS)} may.")
    keys = keys_of(policy)
    if len(as_yaml(keys)) > MAX_PROPOSAL_CHARACTERS:
        raise PolicyError(f"A proposal may have {MAX_PROPOSAL_CHARACTERS:,} characters at most.")
    return keys


def merged(keys: Keys, over: Keys) -> Keys:
    """Mappings are merged. A list or a value in `over` replaces the other."""
    both = (name for name in over if isinstance(over[name], dict) and name in keys)
    return keys | over | {name: merged(keys[name], over[name]) for name in both}


def changed(before: Keys, after: Keys) -> Keys:
    """What must be merged into `before` to get `after`."""
    return {
        name: changed(before[name], value) if isinstance(value, dict) and name in before else value
        for name, value in after.items()
        if before.get(name) != value
    }


def environment_of(keys: Keys, path: str) -> Keys:
    own: Keys = next((each for each in keys.get("projects", ()) if each["path"] == path), {})
    return {**keys.get("environment", {}), **own.get("environment", {})}


def with_environment(keys: Keys, paths: list[str], path: str, environment: Keys) -> Keys:
    """Set keys for the project at `path`, and for none of the others in `paths`."""
    is_the_only = paths == [keys.get("environment", {}).get("workdir", ".")]
    # `projects` cannot tell two projects in one folder apart, so those share their keys.
    if "projects" not in keys and (is_the_only or len(set(paths)) < len(paths)):
        return merged(keys, {"environment": environment})
    projects = keys.get("projects") or [{"path": each} for each in paths]
    own = {"environment": environment}
    return keys | {"projects": [merged(p, own) if p["path"] == path else p for p in projects]}


def service_item(service: Service) -> Keys:
    """For `environment.services`. Its version and variables go on following the repository's CI."""
    usual = not service.image and service.port == NAMED_SERVICES.get(service.name)
    item = {"name": service.name, "image": service.image, "port": None if usual else service.port}
    return {name: value for name, value in item.items() if value}


def as_yaml(keys: Keys) -> str:
    """In ASCII with one line to a value, so that no character of it can hide from a reader."""
    if not keys:
        return ""
    return yaml.dump(_short(keys), Dumper=_Dumper, sort_keys=False, width=math.inf).rstrip("\n")


def _short(value: Any, key: str = "") -> Any:
    """A service or a project that has nothing but a name is written as that name."""
    if isinstance(value, list):
        naming = {"services": ["name"], "projects": ["path"]}.get(key)
        return [
            each[naming[0]] if list(each) == naming and naming else _short(each) for each in value
        ]
    if isinstance(value, dict):
        return {name: _short(each, name) for name, each in value.items()}
    return value


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, '"' if "\n" in value else style)
