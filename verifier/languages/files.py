"""A project's files, and lenient readers for the settings in them."""

import codecs
import json
import posixpath
import tomllib
from collections.abc import Callable
from configparser import ConfigParser
from configparser import Error as ConfigError
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import yaml

from sandbox.checkpoint import Checkpoint

_MAX_YAML_CHARACTERS = 200_000


@dataclass(frozen=True)
class Files:
    """A tree as seen from the project's directory. What cannot be parsed reads as empty."""

    checkpoint: Checkpoint
    tree: str
    workdir: str
    # Passed in, because the answer depends on every language, and languages import this module.
    is_test: Callable[[str], bool]
    read_before: dict[str, bytes] = field(default_factory=dict, compare=False, repr=False)

    @cached_property
    def names(self) -> list[str]:
        prefix = "" if self.workdir == "." else f"{self.workdir}/"
        entries = self.checkpoint.entries(self.tree)
        return [path.removeprefix(prefix) for path in entries if path.startswith(prefix)]

    def __contains__(self, name: str) -> bool:
        return self.path(name) in self.checkpoint.entries(self.tree)

    def path(self, name: str) -> str:
        """From the repository's root."""
        return posixpath.normpath(posixpath.join(self.workdir, name))

    def nearest(self, name: str) -> str | None:
        """The file here or in a directory above, as a workspace's lock file is."""
        return next((n for up in range(self.depth + 1) if (n := "../" * up + name) in self), None)

    @property
    def depth(self) -> int:
        return 0 if self.workdir == "." else self.workdir.count("/") + 1

    def at(self, workdir: str) -> "Files":
        """The same tree, from another directory. What was read once is not read again."""
        return replace(self, workdir=workdir)

    def text(self, name: str) -> str:
        if (path := self.path(name)) not in self.read_before:
            self.read_before[path] = self.checkpoint.read(self.tree, path) or b""
        data = self.read_before[path]
        # `pip freeze > requirements.txt` writes UTF-16 in PowerShell.
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return data.decode("utf-16" if wide else "utf-8-sig", errors="replace")

    def toml(self, name: str) -> dict[str, Any]:
        return parse_toml(self.text(name))

    def json(self, name: str) -> dict[str, Any]:
        return parse_json(self.text(name))

    def ini(self, name: str) -> dict[str, dict[str, str]]:
        return parse_ini(self.text(name))


def parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError):
        return {}


def parse_json(text: str) -> dict[str, Any]:
    try:
        return table(json.loads(text))
    except (ValueError, RecursionError):
        return {}


def parse_yaml(text: str) -> dict[str, Any]:
    """Every scalar stays text, so that 3.10 is not 3.1."""
    try:
        return table(yaml.load(text, yaml.BaseLoader)) if len(text) < _MAX_YAML_CHARACTERS else {}
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError):
        return {}


def parse_ini(text: str) -> dict[str, dict[str, str]]:
    parser = ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    try:
        parser.read_string(text)
    except (ConfigError, AttributeError):
        return {}
    return {name: {k: v or "" for k, v in parser[name].items()} for name in parser.sections()}


def table(value: object, *keys: str) -> dict[str, Any]:
    """The table at this path of keys; empty if anything on the way is missing or is no table."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def strings(value: object) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def value_at(document: object, dotted_keys: str) -> object:
    """The value at a path such as "tool.uv", or None if it is missing or empty."""
    *keys, last = dotted_keys.split(".")
    return table(document, *keys).get(last) or None
