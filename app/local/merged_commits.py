"""Finds the commits of a repository's main line that change both source and tests."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from app.local.repository import LocalRepository, run_git
from sandbox.checkpoint import REGULAR, Entry, File
from verifier.languages.file_kinds import is_code, is_source, is_test
from verifier.languages.registry import built_in_tests, language_of
from verifier.patch.diff import FileDiff

_PAGE = 200
# A larger commit is a release or a reformatting, and says little about how a pull request fares.
_MAX_FILES = 200


class MergedCommit(NamedTuple):
    commit: str
    parent: str
    subject: str


def merged_commits(repository: LocalRepository, count: int) -> list[MergedCommit]:
    """Newest first. A merge counts as all that it brought to the main line."""
    found: list[MergedCommit] = []
    skipped, prefix = 0, f"{repository.subdirectory}/".lstrip("/")
    while len(found) < count and (page := _page(repository, skipped)):
        skipped += len(page)
        for commit, paths in page:
            own = [path for path in paths if path.startswith(prefix)]
            if len(found) == count or not commit.parent or len(paths) > _MAX_FILES:
                continue
            if changes_source_and_tests(own) or _has_inline_tests_too(repository, commit, own):
                found.append(commit)
    return found


def changes_source_and_tests(paths: Sequence[str]) -> bool:
    return any(map(is_test, paths)) and any(is_source(path) and is_code(path) for path in paths)


def _has_inline_tests_too(
    repository: LocalRepository, commit: MergedCommit, paths: Sequence[str]
) -> bool:
    """Whether it changes both the product and the tests that are in the product's own files."""
    product, tests = False, False
    for path in filter(is_source, paths):
        if not (built_in := built_in_tests(path)):
            continue
        old, new = (
            built_in.separate(run_git(repository.root, "cat-file", "blob", f"{at}:{path}").stdout)
            for at in (commit.parent, commit.commit)
        )
        product = product or not _same_code(path, old[0], new[0])
        tests = tests or old[1].split() != new[1].split()
        if product and tests:
            return True
    return False


def _same_code(path: str, old: bytes, new: bytes) -> bool | None:
    texts = {File(text).sha: text for text in (old, new)}
    before, after = (Entry(path, REGULAR, File(text).sha, len(text)) for text in (old, new))
    return language_of(path).same_code(FileDiff(before, after, False, (), texts.__getitem__))


def _page(repository: LocalRepository, skipped: int) -> list[tuple[MergedCommit, list[str]]]:
    log = run_git(
        repository.root,
        *("log", "--first-parent", "-m", "--no-renames", "--no-relative", "--no-show-signature"),
        *("--name-only", "-z", "--format=%x00%x00%H%n%P%n%s", "--encoding=UTF-8"),
        *(f"--skip={skipped}", f"--max-count={_PAGE}", repository.head, "--"),
    )
    page = []
    for record in filter(None, (r.strip(b"\0") for r in log.stdout.split(b"\0\0\0"))):
        header, *paths = record.split(b"\0")
        commit, parents, subject = f"{header.decode(errors='replace')}\n".split("\n")[:3]
        names = [os.fsdecode(path).removeprefix("\n") for path in paths]
        page.append((MergedCommit(commit, parents[:40], subject), names))
    return page
