"""Typecheck, lint and build: the patch answers for what is new, not for what the base had."""

import re
from collections import Counter
from collections.abc import Callable, Mapping

from verifier.comparison import needs_service
from verifier.evidence.document import Check, CheckName
from verifier.runners.bench import LOG_CHARACTERS
from verifier.runners.results import SuiteRun
from verifier.runners.text import head, last_words, tail
from verifier.trust import NO_NETWORK
from verifier.verdict import Judged, Ruling, count

# Quoted source, advice and totals: they change without a finding being new.
_NOT_A_FINDING = re.compile(
    r"(?i)^\s*(\d*\s*[|│]|-->|help:|=|> )|: note:|^\W*(found \d"
    r"|\d+ (problem|error|warning|fixable|hidden)"
    r"|(no fixes|success|checked|finished|done in|npm (err|warn|notice))\b)|^\s*\d+:\d+\s+warning\b"
    r"|^\W*$|^/\S+$"
)
_LOCATED = re.compile(
    r"\.\w+[:(]\d+|^\s*\d+:\d+\s|\bline \d+|(?i:would reformat)|\[warn\] \S+\.\w+$"
)
_DID_NOT_START = re.compile(
    r"Traceback \(most recent|No module named|Cannot find module .*\nRequire"
)


def judge(
    name: CheckName,
    command: str,
    *,
    configured: bool,
    patch: SuiteRun,
    base: Callable[[], SuiteRun],
    renames: Mapping[str, str],
) -> Judged:
    """The base is run only if the patch fails. `renames` maps old paths to new."""
    check = Check(
        name=name,
        command=command,
        required=True,
        status="passed",
        seconds=round(patch.seconds, 2),
        log=tail(patch.log, LOG_CHARACTERS),
    )

    def ruled(status: str, ruling: Ruling) -> Judged:
        return Judged(
            check.model_copy(update={"status": status, "detail": ruling.reason}), [ruling]
        )

    if patch.exit_code == 0:
        return Judged(check, [Ruling("passed", f"The {name} check passes.")])
    before = base()
    if before.exit_code == 0:
        how = patch.cut_short or f"fails: {_first_finding(patch.log)}"
        reason = f"The {name} check passes on the base, but with the patch it {how}"
        return ruled("failed", Ruling("rejected", reason))
    if why := _cannot_run(name, before, configured):
        reason = f"The {name} check cannot run on the base: {why}"
        if configured:
            return ruled("not_run", Ruling("unverified", reason))
        update = {"status": "not_run", "required": False, "detail": reason}
        return Judged(check.model_copy(update=update), not_checked=[reason])
    if patch.cut_short:
        return ruled(
            "failed", Ruling("rejected", f"With the patch, the {name} check {patch.cut_short}.")
        )
    if new := new_findings(before.log, patch.log, renames):
        reason = f"The {name} check already fails on the base, and the patch adds"
        reason += f" {count(len(new), 'finding')}: {head(new[0], 300)}"
        return ruled("failed", Ruling("rejected", reason))
    reason = f"The {name} check already fails on the base, and the patch adds no finding."
    return ruled("already_failing", Ruling("passed", reason))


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


def _cannot_run(name: CheckName, run: SuiteRun, configured: bool) -> str | None:
    if run.cut_short:
        return f"it {run.cut_short}."
    if needs_service(run.log):
        return f"it {NO_NETWORK}."
    # A tool that we merely detected must show that it works. A configured one is taken on trust.
    has_findings = configured or any(map(_LOCATED.search, run.log.splitlines()))
    if run.exit_code in (126, 127) or _DID_NOT_START.search(run.log) or not has_findings:
        return last_words(run.log) or f"it exits with status {run.exit_code}."
    return f"it fails there: {last_words(run.log)}" if name == "build" else None
