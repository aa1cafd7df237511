"""Paths as git gives them: their suffix, whether they match a pattern, and how to print them."""

import os
import posixpath
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


def leaves_repository(path: str) -> bool:
    """Absolute, or climbing out with `..`, as either POSIX or Windows would read it."""
    normal = posixpath.normpath(path.replace("\\", "/"))
    return normal.split("/")[0] in ("", "..") or bool(re.match(r"[A-Za-z]:/", normal))


def matches(path: str, patterns: Iterable[str]) -> bool:
    """Match as .gitignore does, ignoring case as macOS and Windows checkouts do."""
    return _compiled(tuple(patterns)).match_file(path.lower())


def printable(path: str) -> str:
    """Git allows names that are not UTF-8; JSON does not."""
    return path.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


def quoted(path: str) -> bytes:
    """A name for a patch's header, in the form that git reads whatever the name holds."""
    escaped = re.sub(rb'[^ -~]|["\\]', lambda byte: b"\\%03o" % byte[0][0], os.fsencode(path))
    return b'"%b"' % escaped


def suffix_of(path: str) -> str:
    return PurePosixPath(path).suffix.lower()


@lru_cache(maxsize=256)
def _compiled(patterns: tuple[str, ...]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(pattern.lower() for pattern in patterns)


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


def any_of(wildcards: str) -> str:
    """A regular expression for any of these space-separated names, where `*` matches anything."""
    return "|".join(re.escape(name).replace(r"\*", "(?s:.*)") for name in wildcards.split())


def is_inside(path: str, folder: str) -> bool:
    """Whether the path is the folder or below it. The root is "."."""
    return folder in (".", path) or path.startswith(f"{folder}/")
