"""Reads, cleans and shortens the text that comes out of a container."""

import re

# How much of a check's log the evidence keeps.
LOG_CHARACTERS = 6000
NO_NETWORK = "needs a service or the network, which the verifier's container does not have"
READ_ONLY = r"(?i)read-only file system|\bEROFS\b"

_NEEDS_NETWORK = re.compile(
    r"(?i)network is unreachable|name resolution|name or service not known|no such host"
    r"|could not (translate|resolve) host|ENETUNREACH|EAI_AGAIN|\bENOTFOUND"
)
_NEEDS_SERVICE = re.compile(
    rf"{_NEEDS_NETWORK.pattern}|connection refused|could not connect|can't connect to"
    r"|failed to resolve (host )?['\"]|ECONNREFUSED|fetch failed|Errno (99|111)\b"
    r"|error (99|111) connecting|connection to server .* failed|docker\.errors"
)
_MISSING_PACKAGE = re.compile(
    r"No module named|Cannot find (module|package) '[^.]|Failed to resolve (?!['\"])"
    r"|no required module provides|missing go\.sum entry|GOPROXY=off|updates to go\.mod needed"
    r"|(in|using) offline mode|--offline was specified|(undeclared|unlinked) crate"
    r"|package [\w.]+ does not exist"
)
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f]")

_BOILERPLATE = re.compile(
    r"complete log of this run|^npm error$|^make.*: \*\*\*|^(hint|note|help):|repository exists"
    r"|correct access rights|^=+ .* =+$|/_logs/|For a full report see|ELIFECYCLE|ERR_PNPM_RECURSIVE"
    r"|^ok \d+ |^# (Subtest:|time=|\{ total:)|^-+\|[-|]+$"
)
_STACK_FRAME = re.compile(r'at .*(:\d+:\d+|<anonymous>)\)?( \{)?$|File ".*", line \d')
# An exception's own line, as against the lines that launchers add about the step that failed.
_RAISED = re.compile(
    r"(E +|INTERNALERROR> )?[\w.]*(Error|Exception)( \[\w+\])?: (?!Command failed)"
    r"|\S+: (line )?\d+: \S+: (command )?not found$"
)


def needs_service(text: str) -> bool:
    return bool(_NEEDS_SERVICE.search(text))


def needs_network(text: str) -> bool:
    """As against a server on the loopback, which the test or the patch may have failed to start."""
    return bool(_NEEDS_NETWORK.search(text))


def lacks_package(text: str) -> bool:
    return bool(_MISSING_PACKAGE.search(text))


def blames_the_sandbox(text: str) -> bool:
    return needs_service(text) or bool(re.search(READ_ONLY, text))


def timed_out(text: str) -> bool:
    return bool(re.search(r"(?i)time[d ]*out", text))


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def clean(text: str) -> str:
    """As valid Unicode, with no terminal codes."""
    return _TERMINAL_CODES.sub("", text.encode(errors="replace").decode())


def head(text: str, limit: int) -> str:
    return clean(text if len(text) <= limit else f"{text[:limit]}…").strip()


def tail(text: str, limit: int) -> str:
    return clean(text if len(text) <= limit else f"…{text[-limit:]}").strip()


def last_words(log: str) -> str:
    """The line of a log that most likely says what went wrong."""
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    telling = re.compile(r"(?i)error\b|not found|no module|refused|no such|cannot|could not")
    # npm calls every line an error, its advice included.
    from_npm = re.compile(r"npm (error|ERR!) (?!.*(?i:error\b|no matching|not found|could not))")
    lines = [line for line in lines if not _BOILERPLATE.search(line)] or lines
    lines = [line for line in lines if not _STACK_FRAME.match(line)] or lines
    found = [line for line in lines if _RAISED.match(line)]
    found = found or [line for line in lines if telling.search(line)] or lines or [""]
    found = [line for line in found if not from_npm.match(line)] or found
    return head(found[-1].removeprefix("E ").removeprefix("INTERNALERROR> "), 300)
