"""Finds the issue that a pull request says it closes."""

import re

_HIDDEN = re.compile(r"<!--.*?(-->|\Z)|```.*?(```|\Z)|`[^`\n]*`", re.DOTALL)


def closed_issues(body: str, repository: str) -> list[int]:
    """The numbers that follow one of GitHub's closing words. Other repositories' do not count."""
    name = re.escape(repository)
    reference = rf"(?:(?:{name})?#|GH-|https?://[^/\s]+/{name}/issues/)(\d{{1,9}})\b"
    closing = rf"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)\b[*_:]*\s*{reference}"
    found = re.findall(closing, _HIDDEN.sub(" ", body), re.IGNORECASE)
    return list(dict.fromkeys(map(int, found)))
