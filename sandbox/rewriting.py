"""Makes a copy of a commit's history in which some files never existed."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from sandbox.checkpoint import SUBMODULE, Checkpoint, File
from sandbox.git import git
from sandbox.history import History, Span, Tag

_DELETED = "000000"
_BRANCH = b"refs/rewriting"
_SIGNATURE = re.compile(rb"(?ms)^-----BEGIN [A-Z ]+-----$.*")


@dataclass(frozen=True, slots=True)
class Edit:
    """What a commit did to a path, compared with its first parent."""

    commit: str
    path: str
    mode: str
    sha: str
    renamed_from: str | None = None


def without_files(
    checkpoint: Checkpoint, commit: str, tree: str, choose: Callable[[Iterable[str]], list[str]]
) -> str | None:
    """Return a commit of `tree` whose history holds no version of the paths that `choose` picks.

    `tree` is the commit's, less those paths, and may have a submodule at another commit. Authors,
    dates, messages and tags are kept. Returns None if the copy does not end in `tree`.
    """
    history = History(checkpoint, commit)
    widest = history.widest()
    paths = set(choose({edit.path for edit in _edits(history, widest, "--no-renames")}))
    moved = {
        (change.path, change.old.sha): change.new.sha
        for change in checkpoint.changes(commit, tree)
        if change.old and change.new and change.new.mode == SUBMODULE
    }
    if not paths and not moved:
        return commit
    shown = {entry.sha for entry in checkpoint.entries(tree).values()}
    blobs = versions_of(paths, list(_edits(history, widest, "--find-renames")), shown)
    span = history.bounded()
    changes = defaultdict(list)
    for edit in _edits(history, span, "--no-renames"):
        hidden = edit.path in paths or edit.sha in blobs
        copy = replace(edit, sha=moved.get((edit.path, edit.sha), edit.sha))
        changes[edit.commit].append(_command(copy, remove=hidden or edit.mode == _DELETED))
    copies = _copy_commits(checkpoint, span, changes)
    if checkpoint.tree_of(copies[commit]) != tree:
        return None
    tags = _copy_tags(checkpoint, history.tags(span), copies)
    History(checkpoint, copies[commit]).set_tags(tags)
    return copies[commit]


def versions_of(paths: Collection[str], edits: Sequence[Edit], shown: Collection[str]) -> set[str]:
    """Return the blobs that these files ever were, under any name, apart from those in `shown`."""
    harmless = {*shown, File(b"").sha}
    written = [edit for edit in edits if edit.mode != _DELETED]
    names = set(paths)
    while True:
        blobs = {edit.sha for edit in written if edit.path in names} - harmless
        found = {edit.path for edit in written if edit.sha in blobs}
        found |= {edit.renamed_from for edit in written if edit.renamed_from and edit.path in names}
        if found <= names:
            return blobs
        names |= found


def _edits(history: History, span: Span, renames: str) -> Iterator[Edit]:
    pairs = [" ".join([commit, *parents[:1]]) for commit, parents in span.parents.items()]
    listing = history.git_within(
        span, "diff-tree", "--stdin", "--root", "-r", "-z", renames, stdin=pairs
    )
    fields, commit = iter(os.fsdecode(listing).split("\0")[:-1]), ""
    for field in fields:
        if not field.startswith(":"):
            commit = field
            continue
        _, mode, _, sha, status = field.split()
        renamed_from = next(fields) if status.startswith("R") else None
        yield Edit(commit, next(fields), mode, sha, renamed_from)


def _command(edit: Edit, *, remove: bool) -> bytes:
    """A line for `git fast-import`."""
    path = re.sub(rb'["\\\n]', lambda found: b"\\%03o" % found[0][0], os.fsencode(edit.path))
    return b'%b "%b"\n' % (b"D" if remove else f"M {edit.mode} {edit.sha}".encode(), path)


def _copy_commits(
    checkpoint: Checkpoint, span: Span, changes: Mapping[str, list[bytes]]
) -> dict[str, str]:
    """Return the id of each commit's copy."""
    marks = {commit: mark for mark, commit in enumerate(reversed(list(span.parents)), 1)}
    stream = []
    for commit, body in zip(marks, checkpoint.objects(marks), strict=True):
        head, _, message = body.partition(b"\n\n")
        stream.append(b"reset %b\ncommit %b\nmark :%d\n" % (_BRANCH, _BRANCH, marks[commit]))
        stream += re.findall(rb"(?m)^(?:author|committer|encoding) .*\n", head + b"\n")
        stream.append(b"data %d\n%b\n" % (len(message), message))
        for index, parent in enumerate(span.parents[commit]):
            stream.append(b"%b :%d\n" % (b"merge" if index else b"from", marks[parent]))
        # Deletions sort first, so that a file may take the place of a directory.
        stream += [*sorted(changes.get(commit, [])), b"\nget-mark :%d\n" % marks[commit]]
    stream.append(b"reset %b\n" % _BRANCH)  # so that no ref is written
    options = ["--quiet", "--date-format=raw-permissive"]
    copies = git(checkpoint.path, "fast-import", *options, stdin=b"".join(stream))
    return dict(zip(marks, copies.decode().split(), strict=True))


def _copy_tags(
    checkpoint: Checkpoint, tags: Sequence[Tag], copies: Mapping[str, str]
) -> dict[str, str]:
    annotated = [tag for tag in tags if tag.sha != tag.commit]
    bodies = checkpoint.objects(tag.sha for tag in annotated)
    with checkpoint.scratch() as scratch:
        for index, (tag, body) in enumerate(zip(annotated, bodies, strict=True)):
            rest = _SIGNATURE.sub(b"", body.split(b"\n", 2)[2])
            target = f"object {copies[tag.commit]}\ntype commit\n".encode()
            (scratch / str(index)).write_bytes(target + rest)
        files = "".join(f"{scratch.name}/{index}\n" for index in range(len(annotated)))
        options = ["-w", "-t", "tag", "--literally", "--no-filters", "--stdin-paths"]
        shas = git(checkpoint.path, "hash-object", *options, stdin=files.encode()).decode().split()
    objects = {tag.name: sha for tag, sha in zip(annotated, shas, strict=True)}
    return {tag.name: objects.get(tag.name, copies[tag.commit]) for tag in tags}
