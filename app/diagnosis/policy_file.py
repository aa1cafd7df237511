"""Writes the policy file that a diagnosis ends with."""

import json
import re
import textwrap
from contextlib import suppress

import templates
from app.diagnosis.keys import as_yaml, keys_of, with_keys
from app.diagnosis.state import Keys, Trial
from app.policy import Policy, PolicyError, parse_policy


def new_file(trial: Trial) -> str:
    """The trial's keys, among comments that show what else applies."""
    keys = trial.policy_keys
    sections = {name: keys.get(name, {}) for name in ("environment", "checks")}
    live = {name: textwrap.indent(as_yaml(values), "  ") for name, values in sections.items()}
    live["projects"] = as_yaml({"projects": keys["projects"]}) if "projects" in keys else ""
    text = templates.render(
        "init/policy.txt.j2",
        live=live,
        projects=trial.projects,
        defaults=Policy(),
        quoted=lambda value: json.dumps(value, ensure_ascii=not "".join(value).isprintable()),
        **sections,
    )
    return f"{text}\n"


def edited_file(data: bytes, keys: Keys) -> str:
    """An existing file with these keys. Its comments stay, unless its layout is unusual."""
    policy = parse_policy(data)
    before, wanted = keys_of(policy), with_keys(policy, keys)
    with suppress(UnicodeDecodeError, PolicyError):
        text = "".join(f"{line}\n" for line in data.decode("utf-8-sig").splitlines())
        for name, value in keys.items():
            if value != before.get(name):
                text = _with_section(text, name, before.get(name, {}), value)
        if parse_policy(text.encode()) == wanted:
            return text
    return as_yaml(wanted.model_dump(exclude_unset=True, exclude_none=True)) + "\n"


def _with_section(text: str, name: str, before: Keys, after: Keys) -> str:
    section = _find(text, name, "")
    if section is None:
        return f"{text}\n{as_yaml({name: after})}\n".lstrip("\n")
    header, _, body = section[0].partition("\n")
    if isinstance(after, dict) and re.fullmatch(r"\w+:\s*(#.*)?", header):
        first = re.search(r"(?m)^( +)[^#\s]", body)
        indent = first[1] if first else "  "
        for key, value in after.items():
            if value != before.get(key):
                lines = textwrap.indent(as_yaml({key: value}), indent) + "\n"
                old = _find(body, key, indent)
                body = body[: old.start()] + lines + body[old.end() :] if old else body + lines
        new = f"{header}\n{body}"
    else:
        new = as_yaml({name: after}) + "\n"
    return text[: section.start()] + new + text[section.end() :]


def _find(text: str, key: str, indent: str) -> re.Match[str] | None:
    """A key's line and the lines of its value, which are indented further or are list items."""
    gap = rf"(?:(?: {{0,{len(indent)}}}#.*)?\n)*"
    return re.search(rf"(?m)^{indent}{key}:.*\n(?:{gap}{indent}[ -].*\n)*", text)
