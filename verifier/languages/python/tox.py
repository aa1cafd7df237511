"""What tox would install and run for the tests, in the one environment that suits us best."""

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, product
from typing import Any

from verifier.languages.files import Files, parse_ini, strings, table

Sections = Mapping[str, Mapping[str, str]]

_CONDITION = re.compile(r"([\w!{},.-]+(?:, +[\w!{},.-]+)*) *:\s+(.*)")
_BRACES = re.compile(r"\{([^{}]*)\}")
_MAX_ENVIRONMENTS = 500
_MAX_LINES = 500
_MAX_NESTING = 3


@dataclass(frozen=True)
class Tox:
    sections: Sections
    factors: frozenset[str]

    def lines(self, key: str, section: str = "testenv", depth: int = 0) -> list[str]:
        """A setting's lines for this environment, without those that only tox could expand."""
        found: list[str] = []
        text = re.sub(r"\\\n", " ", self.sections.get(section, {}).get(key, ""))
        for raw in text.splitlines():
            line = re.sub(r"(^|\s)#.*", "", raw).strip()
            if conditional := _CONDITION.fullmatch(line):
                line = conditional[2] if self._holds(conditional[1]) else ""
            if other := re.fullmatch(r"\{\[(.+)\](\w+)\}", line):
                found += self.lines(other[2], other[1], depth + 1) if depth < _MAX_NESTING else []
            elif line:
                found.append(_substituted(line))
            if len(found) > _MAX_LINES:
                break
        return found

    def names(self, key: str) -> list[str]:
        return re.findall(r"[\w.-]+", " ".join(self.lines(key)))

    @property
    def deps(self) -> list[str]:
        return [line for line in self.lines("deps") if "{" not in line and "://" not in line]

    @property
    def env(self) -> dict[str, str]:
        pairs = (line.partition("=") for line in self.lines("setenv") + self.lines("set_env"))
        return {name.strip(): value.strip() for name, _, value in pairs if "{" not in value}

    @property
    def commands(self) -> list[list[str]]:
        """Each command's words. Empty if tox runs them in another directory."""
        elsewhere = set(self.lines("changedir") + self.lines("change_dir")) - {"."}
        return [] if elsewhere else [_words(line) for line in self.lines("commands")]

    def _holds(self, condition: str) -> bool:
        return any(
            all((part.lstrip("!") in self.factors) != part.startswith("!") for part in parts)
            for parts in (name.split("-") for name in _expanded(condition))
        )


def read(files: Files, python: str) -> Tox:
    """`python` is the series that will run the tests, such as "3.12"."""
    ours = frozenset([f"py{python.replace('.', '')}", f"py{python}", python])
    settings = table(files.toml("pyproject.toml"), "tool", "tox")
    sections: Sections = files.ini("tox.ini")
    if "testenv" not in sections:
        sections = {
            **files.ini("setup.cfg"),
            **parse_ini(str(settings.get("legacy_tox_ini", ""))),
            **_from_toml(files.toml("tox.toml") or settings),
            **sections,
        }
    main = sections.get("tox") or sections.get("tox:tox") or {}
    listed = re.sub(r"(?m)#.*", "", main.get("envlist") or main.get("env_list") or "")
    # An environment with a section of its own is for something else, such as the documentation.
    names = [name for name in _expanded(listed) if f"testenv:{name}" not in sections]
    candidates = [Tox(sections, frozenset(name.split("-"))) for name in reversed(names)]
    return min(candidates, key=lambda tox: _unsuitability(tox, ours), default=Tox(sections, ours))


def _unsuitability(tox: Tox, ours: frozenset[str]) -> tuple[bool, bool, int]:
    """Prefers released dependencies, our interpreter and no special variant, and then the last."""
    unreleased = any("://" in line for line in tox.lines("deps"))
    return unreleased, tox.factors.isdisjoint(ours), len(tox.factors)


def _from_toml(settings: dict[str, Any]) -> Sections:
    if not (base := table(settings, "env_run_base")):
        return {}
    section = {key: "\n".join(strings(value)) for key, value in base.items()}
    section["setenv"] = "\n".join(f"{k}={v}" for k, v in table(base, "set_env").items())
    commands = base.get("commands")
    if isinstance(commands, list):
        section["commands"] = "\n".join(shlex.join(strings(words)) for words in commands)
    return {"testenv": section}


def _expanded(text: str) -> list[str]:
    """`py3{10,11}-a, b` is py310-a, py311-a and b."""

    def each(name: str) -> Iterator[str]:
        pieces = [re.split(r"\s*,\s*", piece.strip()) for piece in _BRACES.split(name)]
        return map("".join, product(*pieces))

    names = re.findall(r"(?:[^\s,{}]|\{[^{}]*\})+", text)
    return list(islice((found for name in names for found in each(name)), _MAX_ENVIRONMENTS))


def _substituted(line: str) -> str:
    line = re.sub(r"\{(toxinidir|tox_root)\}(/|\{/\})", "", line)
    line = re.sub(r"\{(toxinidir|tox_root)\}", ".", line)
    line = re.sub(r"\{(envpython|env_python)\}", "python", line)
    return re.sub(r"\{(?:posargs|env:\w+)(?::([^{}]*))?\}", lambda found: found[1] or "", line)


def _words(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError:
        return []
