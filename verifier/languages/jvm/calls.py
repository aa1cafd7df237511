"""Finds what shell commands ask of a build tool, so that set-up can fetch what that needs."""

import re
from collections.abc import Sequence


def arguments_of(tool: str, commands: Sequence[str]) -> list[str]:
    """Those of each plain call. `tool` is a regular expression for its name."""
    call = rf"(?:^|[;&|])\s*(?:\w+=\S*\s+)*(?:(?:ba)?sh\s+)?(?:\./)?{tool}(?![\w./-])([^;&|<>\n]*)"
    plain = (command for command in commands if not re.search(r"\bcd\s|[$`]", command))
    found = (words for command in plain for words in re.findall(call, command))
    # A last digit is the start of a redirection, as in 2>&1.
    return [re.sub(r"(?<!-T)\s\d$", "", words).strip() for words in found]
