"""Finds the folders that a workspace's patterns name."""

import posixpath
from collections.abc import Iterable

from pathspec import GitIgnoreSpec

from verifier.languages.files import Files

_MAX_MEMBERS = 300


def member_folders(root: Files, patterns: Iterable[str], manifest: str) -> list[Files]:
    """A pattern that starts with `!` leaves folders out."""
    lines = [
        f"{'!' * p.startswith('!')}/{posixpath.normpath(p.lstrip('!'))}/{manifest}"
        for p in patterns
    ]
    try:
        spec = GitIgnoreSpec.from_lines(lines)
    except ValueError:
        return []
    names = [name for name in root.names if name.endswith(f"/{manifest}") and spec.match_file(name)]
    return [root.at(root.path(posixpath.dirname(name))) for name in names[:_MAX_MEMBERS]]
