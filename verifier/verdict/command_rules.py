"""The rules for typecheck, lint and build. A patch answers only for findings that it adds."""

import re
from collections import Counter
from collections.abc import Mapping

from templates.wording import sentence
from verifier.verdict.cures import cure_for
from verifier.verdict.log_text import NO_NETWORK, count, head, last_words, needs_service
from verifier.verdict.observations import ObservedCommand

# Quoted source, advice and totals: they change without a finding being new.
_NOT_A_FINDING = re.compile(
    r"(?i)^\s*(\d*\s*[|│]|-->|help:|=|> )|: note:|^\W*(found \d"
    r"|\d+ (problem|error|warning|fixable|hidden)"
    r"|(no fixes|success|checked|finished|done in|npm (err|warn|notice))\b)|^\s*\d+:\d+\s+warning\b"
    r"|^\W*$|^/\S+$"
)
_NO_SUCH_PROGRAM = 127
_LOCATED = re.compile(
    r"\.\w+[:(]\d+|(^|\] )\s*\d+:\d+\s|\bline \d+|(?i:would reformat)|\[warn\] \S+\.\w+$"
)
_DID_NOT_START = re.compile(
    r"Traceback \(most recent|No module named|Cannot find module .*\nRequire"
)


def succeeds(seen: ObservedCommand) -> str | None:
    return None if seen.patch.exit_code else f"The {seen.name} check passes."


def is_detected_and_no_longer_installed(seen: ObservedCommand) -> str | None:
    """A patch may replace one linter with another, and nobody told us to insist on the old one."""
    if seen.configured or not seen.own_install or seen.patch.exit_code != _NO_SUCH_PROGRAM:
        return None
    return f"The {seen.name} check: its tool is not among the patch's dependencies."


def needs_its_own_settings(seen: ObservedCommand) -> str | None:
    """A change of rules may be the patch's purpose, or its way round them. We cannot tell which."""
    own = seen.own_settings
    if not own or own.cut_short:
        return None
    if own.exit_code and (
        not seen.base.exit_code or new_findings(seen.base.log, own.log, seen.renames)
    ):
        return None
    return (
        f"The {seen.name} check accepts the patch only under the settings that the patch changes. "
        "A person should confirm that they are meant. "
        f"The base's give: {_first_finding(seen.patch.log)}"
    )


def newly_fails(seen: ObservedCommand) -> str | None:
    if seen.base.exit_code:
        return None
    how = seen.patch.cut_short or f"fails: {_first_finding(seen.patch.log)}"
    return f"The {seen.name} check passes on the base, but with the patch it {how}"


def is_configured_and_cannot_run(seen: ObservedCommand) -> str | None:
    return cannot_run(seen) if seen.configured else None


def cannot_run(seen: ObservedCommand) -> str | None:
    why = _why_not_on_the_base(seen)
    return why and f"The {seen.name} check cannot run on the base: {sentence(why)}{cure_for(why)}"


def is_cut_short(seen: ObservedCommand) -> str | None:
    return seen.patch.cut_short and f"With the patch, the {seen.name} check {seen.patch.cut_short}."


def adds_a_finding(seen: ObservedCommand) -> str | None:
    if not (new := new_findings(seen.base.log, seen.patch.log, seen.renames)):
        return None
    return (
        f"The {seen.name} check already fails on the base, and the patch adds "
        f"{count(len(new), 'finding')}: {head(new[0], 300)}"
    )


def adds_no_finding(seen: ObservedCommand) -> str:
    return f"The {seen.name} check already fails on the base, and the patch adds no finding."


def new_findings(before: str, after: str, renames: Mapping[str, str]) -> list[str]:
    """The lines that only `after` has, whatever happened to their line numbers."""
    for old, new in renames.items():
        before = before.replace(old, new)
    known = Counter(_shape(line) for line in _findings(before))
    found = []
    for line in _findings(after):
        known[_shape(line)] -= 1
        if known[_shape(line)] < 0:
            found.append(line.strip())
    return found


def _findings(log: str) -> list[str]:
    return [line for line in log.splitlines() if not _NOT_A_FINDING.search(line)]


def _shape(line: str) -> str:
    return " ".join(re.sub(r"(?<![A-Z\d])\d+", "0", line).split())


def _first_finding(log: str) -> str:
    located = (line.strip() for line in _findings(log) if _LOCATED.search(line))
    return head(next(located, "") or last_words(log), 300)


def _why_not_on_the_base(seen: ObservedCommand) -> str | None:
    run = seen.base
    if run.cut_short:
        return f"it {run.cut_short}."
    if needs_service(run.log):
        return f"it {NO_NETWORK}."
    # A tool that we merely detected must show that it works. A configured one is taken on trust.
    has_findings = seen.configured or any(map(_LOCATED.search, run.log.splitlines()))
    if run.exit_code in (126, 127) or _DID_NOT_START.search(run.log) or not has_findings:
        return last_words(run.log) or f"it exits with status {run.exit_code}."
    return f"it fails there: {last_words(run.log)}" if seen.name == "build" else None
