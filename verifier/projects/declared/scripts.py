"""Splits a shell script into its simple commands, well enough to read facts from them."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping

from verifier.languages.files import Files
from verifier.languages.job import Command

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_PREFIXES = {"sudo", "env", "time", "then", "do", "else", "xvfb-run", "export", "-E", "-a"}
_MAX_LINES = 200
_MAX_DEPTH = 2


def commands_of(
    script: str, directory: str, env: Mapping[str, str], root: Files, depth: int = 0
) -> Iterator[Command]:
    """A call of `make`, or of a shell script of the repository, is followed by what it runs."""
    env, start = dict(env), directory
    outer: list[str] = []
    for words in _simple_commands(script):
        own = {}
        while words and (words[0] in _PREFIXES or _ASSIGNMENT.fullmatch(words[0])):
            if assigned := _ASSIGNMENT.fullmatch(words.pop(0)):
                own[assigned[1]] = assigned[2]
        if not words:
            env |= own
        elif words[0] in (")", "popd") or words == ["cd", "-"]:
            directory = outer.pop() if outer else start
        elif words[0] in ("(", "cd", "pushd"):
            outer += [directory] if words[0] != "cd" else []
            if words[1:] and "$" not in words[1]:
                directory = posixpath.normpath(posixpath.join(directory, words[1]))
        else:
            command = Command(tuple(words), directory, env | own)
            called, where = _called(command, root) if depth < _MAX_DEPTH else ("", "")
            yield from commands_of(called, where, command.env, root, depth + 1) if called else ()
            yield command


def exported(command: Command) -> dict[str, str]:
    """What `echo NAME=value >> $GITHUB_ENV` gives to the later steps."""
    if command.words[0] != "echo" or "GITHUB_ENV" not in command.words[-1]:
        return {}
    assigned = _ASSIGNMENT.fullmatch(command.words[1])
    return {assigned[1]: assigned[2]} if assigned else {}


def _simple_commands(script: str) -> Iterator[list[str]]:
    for line in script.replace("\\\n", " ").splitlines()[:_MAX_LINES]:
        lexer = shlex.shlex(line[:4000], posix=True, punctuation_chars=";&|()")
        lexer.whitespace_split = True
        try:
            tokens = list(lexer)
        except ValueError:
            continue
        words: list[str] = []
        for token in [*tokens, ";"]:
            if token and not token.strip(";&|()"):
                yield words
                yield from ([bracket] for bracket in token if bracket in "()")
                words = []
            else:
                words.append(token)


def _called(command: Command, root: Files) -> tuple[str, str]:
    """The text that a command runs, and the directory in which that starts."""
    words, directory = command.words, command.directory
    if words[0] == "make":
        if "-C" in words[:-1]:
            directory = posixpath.normpath(posixpath.join(directory, words[words.index("-C") + 1]))
        makefile = root.text(posixpath.join(directory, "Makefile"))
        return "\n".join(_recipe(makefile, target) for target in words[1:]), directory
    path = words[1] if words[0] in ("bash", "sh") and words[1:] else words[0]
    text = root.text(posixpath.join(directory, path)) if "/" in path or ".sh" in path else ""
    return (text if re.match(r"#!.*sh\b", text) else ""), directory


def _recipe(makefile: str, target: str) -> str:
    found = re.search(rf"(?m)^{re.escape(target)} *:[^=\n]*\n((?:\t.*\n?)+)", makefile)
    lines = re.sub(r"(?m)^\t[@-]*", "", found[1]) if found else ""
    return re.sub(r"\$\((\w+)\)", r"$\1", lines)
