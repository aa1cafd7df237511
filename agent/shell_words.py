"""Split a shell script into its simple commands, as far as that can be done without running it."""

import re
from collections.abc import Iterator
from itertools import pairwise

_TOKEN = re.compile(
    r"""(?P<comment>\#[^\n]*)
      | (?P<redirect>\d*[<>]&[\d-]+|&>>?|\d*[<>]+\|?)
      | (?P<separator>[;&|()\n`]|\$\()
      | (?P<word>(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|\$(?!\()|[^\s;&|()<>`$])+)""",
    re.VERBOSE | re.DOTALL,
)
_QUOTING = re.compile(r"""'([^']*)'|"((?:\\.|[^"\\])*)"|\\(.)""", re.DOTALL)
_SUBSTITUTION = re.compile(r"\$\(([^)]*)|`([^`]*)`")
_HEREDOC = re.compile(
    r"""^(?P<line>[^\n]*?(?<!<)<<-?[ \t]*(?P<quote>['"]?)(?P<end>\w+)(?P=quote)(?!\w)[^\n]*)\n
        (?P<body>.*?)^\t*(?P=end)$""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_ONLY_WRITES = re.compile(r"\b(?:cat|tee)\b[^|;&]*<<[^|]*$")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_KEYWORDS = {"if", "then", "else", "elif", "fi", "while", "until", "do", "done", "!", "{", "}"}
_WRAPPERS = {"sudo", "env", "command", "exec", "nohup", "nice", "time", "timeout", "xargs"}
_SHELLS = {"sh", "bash", "dash", "zsh"}
_MAX_NESTING = 5


def simple_commands(script: str, depth: int = 0) -> Iterator[list[str]]:
    """The words of each command, unquoted. The target of a redirection counts as a last word."""
    heredocs = list(_HEREDOC.finditer(script))
    script = _HEREDOC.sub(r"\g<line>", script)
    words: list[str] = []
    targets: list[str] = []
    redirected = False
    for token in _TOKEN.finditer(script.replace("\\\n", "") + "\n"):
        if token.lastgroup == "word":
            (targets if redirected else words).append(_QUOTING.sub(_unquoted, token[0]))
            for quoted in _QUOTING.finditer(token[0]):
                yield from _substituted(quoted[2] or "", depth)
        elif token.lastgroup == "separator":
            yield from _unwrapped(words, targets, depth)
            words, targets = [], []
        redirected = token.lastgroup == "redirect" and token[0][-1] in "<>|"
    for heredoc in heredocs:
        yield from _in_heredoc(heredoc, depth)


def _in_heredoc(heredoc: re.Match[str], depth: int) -> Iterator[list[str]]:
    """Parse a heredoc by itself, so that an apostrophe in it hides no later command."""
    if not _ONLY_WRITES.search(heredoc["line"]):  # text written to a file is not run
        yield from _nested(heredoc["body"], depth)
    elif not heredoc["quote"]:
        yield from _substituted(heredoc["body"], depth)


def _substituted(text: str, depth: int) -> Iterator[list[str]]:
    for inner in _SUBSTITUTION.finditer(text):
        yield from _nested(inner[1] or inner[2] or "", depth)


def _unquoted(match: re.Match[str]) -> str:
    return match[1] or match[3] or re.sub(r'\\(["\\$`])', r"\1", match[2] or "")


def _nested(script: str, depth: int) -> Iterator[list[str]]:
    if depth < _MAX_NESTING:
        yield from simple_commands(script, depth + 1)


def _unwrapped(words: list[str], targets: list[str], depth: int) -> Iterator[list[str]]:
    """The command itself, without what only leads up to it, such as `FOO=1 timeout 5`."""
    start = 0
    wrapped = False
    for word in words:
        is_option = wrapped and (word.startswith("-") or word[:1].isdigit())
        if not (word in _KEYWORDS or word in _WRAPPERS or _ASSIGNMENT.match(word) or is_option):
            break
        wrapped = wrapped or word in _WRAPPERS
        start += 1
    command = words[start:] or [word for word in words if word in _WRAPPERS][-1:]
    if not command and not targets:
        return
    yield (command or [":"]) + targets
    if command[:1] == ["eval"]:
        yield from _nested(" ".join(command[1:]), depth)
    elif command and command[0].rpartition("/")[2] in _SHELLS:
        for option, script in pairwise(command[1:]):
            if re.fullmatch(r"-[a-z]*c[a-z]*", option):
                yield from _nested(script, depth)
