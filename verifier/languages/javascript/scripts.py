"""Writes out what the scripts of a package.json come down to."""

import re
import shlex
from collections.abc import Iterator

_CALLS_SCRIPT = re.compile(
    r"(?:(?:npm|pnpm|yarn)(?: (?:-s|--silent))?(?: run(?:-script)?)?|node --run)"
    r"(?: (?:-s|--silent))? "
    r"([\w:.-]+)(?: (?:-s|--silent))?(?: --)?( .*)?"
)
_CALLS_SEVERAL = re.compile(r"""(?:run-s|run-p|npm-run-all2?)((?: (['"]?)[\w:.*-]+\2)+)""")


def expand(command: str, scripts: dict[str, str], depth: int = 0) -> Iterator[str]:
    """The steps that a command comes down to, with the scripts that it calls written out."""
    for step in steps_of(command):
        several = _several(step, scripts)
        called = _CALLS_SCRIPT.fullmatch(step)
        if depth < 8 and several:
            for name in several:
                yield from expand(f"npm run {name}", scripts, depth + 1)
        elif depth < 8 and called and called[1] in scripts and not _in_workspaces(called[2]):
            name = called[1]
            if not re.match(r"(test:)?(lint|format|audit|type-?check|types$)", name):
                main = scripts[name] + (called[2] or "")
                for script in (scripts.get(f"pre{name}"), main, scripts.get(f"post{name}")):
                    yield from expand(script or "", scripts, depth + 1)
        else:
            yield step


def _several(step: str, scripts: dict[str, str]) -> list[str]:
    """The scripts that an npm-run-all step names. In its patterns, `*` stops at a colon."""
    call = _CALLS_SEVERAL.fullmatch(step)
    called: list[str] = []
    for word in shlex.split(call[1]) if call else ():
        pattern = re.escape(word).replace(r"\*\*", ".+").replace(r"\*", "[^:]+")
        found = [name for name in scripts if re.fullmatch(pattern, name)]
        if not found and not word.startswith("-"):
            return []
        called += found
    return called


def with_scripts(commands: str, scripts: dict[str, str]) -> str:
    """The commands, and every script that they may come to call."""
    for name in list(scripts):
        word = re.escape(name.partition(":")[0])
        if re.search(rf"(npm|run-[sp]|npm-run-all) [^&|;]*(?<![\w./-]){word}\b", commands):
            hooks = () if f"--ignore-scripts {name}" in commands else (f"pre{name}", f"post{name}")
            called = " ; ".join(scripts.get(script, "") for script in (name, *hooks))
            rest = {other: script for other, script in scripts.items() if other != name}
            return with_scripts(f"{commands} ; {called}", rest)
    return commands


def _in_workspaces(arguments: str | None) -> bool:
    return bool(re.search(r" (--workspaces?|-ws?|-r|--recursive|--prefix)\b", arguments or ""))


def steps_of(command: str) -> list[str]:
    """Split at `&&`, unless the command holds shell syntax that splitting could change."""
    unquoted = re.sub(r"'[^']*'|\"[^\"]*\"", lambda quoted: "x" * len(quoted[0]), command)
    if re.search(r"[;(`]|\|\||\b(cd|export)\b", unquoted):
        return [f"({command.strip()})"]
    ends = [found.start() for found in re.finditer("&&", unquoted)]
    starts = [0, *(end + 2 for end in ends)]
    pieces = (command[a:b].strip() for a, b in zip(starts, [*ends, len(command)], strict=True))
    return [piece for piece in pieces if piece]


def called_by(command: str) -> str | None:
    """The script that a command runs in its own package, if it is such a command."""
    called = _CALLS_SCRIPT.fullmatch(command)
    return called[1] if called and not _in_workspaces(called[2]) else None
