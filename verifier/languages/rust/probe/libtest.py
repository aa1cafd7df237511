"""Reads the command line and the text output of Rust's test harness. Its JSON is not stable."""

import re
import subprocess
import sys
from collections.abc import Callable, Mapping
from typing import NamedTuple

from verifier.languages.rust.probe.output import lines_of
from verifier.languages.rust.probe.state import without

_TAKES_A_VALUE = ("--skip", "--test-threads", "--logfile", "--shuffle-seed", "-Z")
_MODE = r"(?: - (?:should panic|compile fail|compile))?"
_RESULT = re.compile(rf"test (.+?){_MODE} \.\.\. (ok|FAILED|ignored)(?:, (.*)| <[\d.]+s>)?$")
_SLOW = re.compile(r"test (.+) has been running for over")
_SECTION = re.compile(r"---- (.+) stdout ----$")
_SUMMARY = re.compile(r"test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored")
# Up to Rust 1.72 the message came before the place, in quotes.
_PANIC = re.compile(
    r"(?s)thread '[^\n]*?' (?:\(\d+\) )?panicked at (?:'(.*?)', (\S+?):\d+:\d+\n|(\S+?):\d+:\d+:\n"
    r"(.*?)(?=\nnote: run with|\nstack backtrace:|\n+thread '|\Z))"
)
_ASSERTS = re.compile(
    r"assert|did not panic|panic did not contain|but it's marked `(should_panic|compile_fail)`"
)


class Outcome(NamedTuple):
    status: str
    message: str = ""


class Report:
    """What one run of the harness has printed so far."""

    def __init__(self) -> None:
        # Each test's last word, and the reason that follows it.
        self.results: dict[str, tuple[str, str]] = {}
        self.printed: dict[str, list[str]] = {}
        self.announced = 0
        # Passed, failed and ignored. None if the harness did not reach its summary.
        self.totals: tuple[int, ...] | None = None
        self.status = 0
        self._section: list[str] | None = None

    def read(self, line: str) -> str | None:
        """Returns the name of the test whose result this line is."""
        if found := _SUMMARY.match(line):
            before = self.totals or (0, 0, 0)
            self.totals = tuple(int(n) + m for n, m in zip(found.groups(), before, strict=True))
            self._section = None
        elif found := _SECTION.match(line):
            self._section = self.printed.setdefault(found[1], [])
        elif line in ("failures:", "successes:"):
            self._section = []
        elif self._section is not None:
            self._section.append(line)
        elif found := re.fullmatch(r"running (\d+) tests?", line):
            self.announced += int(found[1])
        elif (found := _RESULT.search(line)) and self.word_for(found[1]) != "FAILED":
            self.results[found[1]] = (found[2], found[3] or "")
            return found[1]
        return None

    def word_for(self, name: str) -> str:
        return self.results.get(name, ("", ""))[0]

    def outcome(self, name: str) -> Outcome:
        word, reason = self.results.get(name, ("FAILED", ""))
        if word == "FAILED":
            return failure("\n".join(self.printed.get(name, ())) + "\n")
        return Outcome("passed") if word == "ok" else Outcome("skipped", reason)


def failure(printed: str) -> Outcome:
    """The panic's message goes first, ahead of whatever the test printed on its way there."""
    printed = re.sub(r"(?m)^note: run with `RUST_BACKTRACE.*\n", "", printed)
    if not (panics := list(_PANIC.finditer(printed))):
        message = re.sub(r"(?<=\.rs)(:\d+)+", "", printed).strip() or "It failed, and said nothing."
        return Outcome("failed" if _ASSERTS.search(message) else "error", message)
    last = panics[-1]
    said, place = (last[1] or last[4] or "").strip(), last[2] or last[3]
    rest = (printed[last.end() :].strip(), _PANIC.sub("", printed[: last.start()]).strip())
    message = "\n".join(filter(None, (said or f"It panicked in {place}.", *rest)))
    # An assertion with a message of its own looks like any other panic. These are the others.
    is_error = re.match(
        r"called `\w+::unwrap|attempt to|index out of|not (yet )?implemented|internal error"
        r"|(range|byte|slice) .*index|capacity overflow|already (mutably )?borrowed",
        said,
    )
    return Outcome("error" if is_error and not _ASSERTS.search(rest[0]) else "failed", message)


def plain(arguments: list[str]) -> list[str]:
    """The same run, with a line for each test."""
    kept = without(arguments, "--format", "--color")
    return [word for word in kept if word not in ("-q", "--quiet")]


def without_filters(arguments: list[str]) -> list[str]:
    arguments = without(arguments, "--skip")
    return [
        word
        for before, word in zip(["", *arguments], arguments, strict=False)
        if (word.startswith("-") or before in _TAKES_A_VALUE) and word != "--exact"
    ]


def listed(output: str) -> list[str]:
    return re.findall(r"(?m)^(.+): (?:test|bench|benchmark)$", output)


def follow(
    command: list[str],
    env: Mapping[str, str],
    on_result: Callable[[Report, str], None] = lambda *_: None,
    on_slow: Callable[[str], None] = lambda _: None,
) -> Report:
    """Runs the harness, and passes on what it prints."""
    report = Report()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=env, close_fds=False) as process:
        assert process.stdout
        for line in lines_of(process, process.stdout, sys.stdout.buffer):
            if name := report.read(line):
                on_result(report, name)
            elif slow := _SLOW.match(line):
                on_slow(slow[1])
    report.status = process.returncode
    return report
