"""`proofpatch doctor`: check what a server needs, and say how to fix each failure."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from app.cli.options import Json
from app.local.exits import DONE, ERROR, Result
from app.local.terminal import console

if TYPE_CHECKING:
    from app.doctor.check import Check

_STYLES = {"passed": "green", "failed": "bold red", "skipped": "dim"}


def doctor(as_json: Json = False) -> Result:
    """Check Docker, the database, the GitHub App and the model."""
    from app.doctor.all_checks import run_checks
    from templates.wording import plural

    checks = []
    for check in run_checks():
        checks.append(check)
        if not as_json:
            _print(check)
    failed = sum(check.result == "failed" for check in checks)
    if not as_json:
        print(f"\n{plural(failed, 'check')} failed." if failed else "\nEvery check passed.")
    data = {"outcome": "failed" if failed else "passed", "checks": list(map(asdict, checks))}
    return Result(data, ERROR if failed else DONE)


def _print(check: "Check") -> None:
    import textwrap

    from rich.text import Text

    from templates.inert import visible

    screen = console()
    start = Text.assemble((f"{check.result:9}", _STYLES[check.result]), f"{check.name:16}")
    room = max(screen.width - len(start), 30)
    lines = [
        line
        for text in (check.detail, f"Cure: {check.cure}" if check.cure else "")
        for line in textwrap.wrap(
            visible(text), room, break_long_words=False, break_on_hyphens=False
        )
    ]
    screen.print(start.append(f"\n{' ' * len(start)}".join(lines)), soft_wrap=True)
