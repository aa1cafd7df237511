"""Apply a patch as people save it: from git diff, git format-patch or plain diff, on any system."""

import codecs
import os
import posixpath
import re
from collections.abc import Container, Iterator
from itertools import takewhile
from typing import NamedTuple

from sandbox.attributes import commit_as_git_would
from sandbox.checkpoint import Checkpoint, File
from sandbox.errors import PatchDoesNotApply
from sandbox.limits import MAX_CHANGED_FILE_BYTES
from verifier.patch.diff import unquote
from verifier.patch.paths import leaves_repository, printable, quoted


def _line(start: bytes, rest: bytes = b"") -> re.Pattern[bytes]:
    """As `^start`, which would be tried at each byte of a patch. Plain text is found far faster."""
    return re.compile(rb"(?m)%b(?<![^\n]%b)%b" % (re.escape(start), re.escape(start), rest))


_MAIL_START = _line(b"From ", rb"[0-9a-f]{40} Mon Sep 17 00:00:00 2001$")
_GIT_HEADER = _line(b"diff --git ", rb"(.*)\n")
_FILE_HEADER = _line(b"--- ", rb"(.*)\n\+\+\+ (.*)\n(?=@@ -(\d+)(?:,\d+)? \+(\d+))")
_BINARY = _line(b"Binary files ", rb"(?=.* differ$).* and (.*) differ$")
_STRUCTURE_WITH_CRLF = re.compile(rb"(?m)^(diff --git .*|@@ -[\d,]+ \+[\d,]+ @@)\r$")
_COLOURED = _line(b"\x1b[", rb"[\d;]*m")
_TIMESTAMP = re.compile(rb"\t.*|(?<! ) +\d{4}-\d\d-\d\d \d\d:\d\d.*")
# `diff -N` dates a missing file at the epoch, in local time.
_EPOCH = re.compile(rb"\s(1970-01-01|1969-12-31|Thu Jan  1 [\d:]+ 1970|Wed Dec 31 [\d:]+ 1969)")


def apply_patch(checkpoint: Checkpoint, tree: str, patch: bytes, subdirectory: str = "") -> str:
    """The tree that the patch makes of `tree`. Raises PatchDoesNotApply, naming the file.

    A patch whose paths do not fit the root is tried from `subdirectory` too.
    """
    tree, patch = checkpoint.tree_of(tree), _as_written(patch)
    if not patch or patch.isspace():
        return tree
    commits = list(_commits(patch))
    if not commits:
        raise PatchDoesNotApply(
            "The file holds no unified diff. Make one with `git diff` or `diff -u`."
        )
    for commit in commits:
        try:
            tree = _apply(checkpoint, tree, commit, "")
        except PatchDoesNotApply as from_root:
            if not subdirectory:
                raise
            try:
                tree = _apply(checkpoint, tree, commit, subdirectory)
            except PatchDoesNotApply:
                raise from_root from None
    return tree


def _as_written(patch: bytes) -> bytes:
    """Undo what shells, editors and terminals do to a saved patch."""
    if patch.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        patch = patch.decode("utf-16", "replace").encode()
    patch = patch.removeprefix(codecs.BOM_UTF8)
    if _COLOURED.search(patch):
        patch = re.sub(rb"\x1b\[[\d;]*m", b"", patch)
    if b"\n" not in patch:
        patch = patch.replace(b"\r", b"\n")
    converted = b"\r" in patch and (
        patch.count(b"\r\n") == patch.count(b"\n") or _STRUCTURE_WITH_CRLF.search(patch)
    )
    patch = patch if patch.endswith(b"\n") else patch + b"\n"
    return patch.replace(b"\r\n", b"\n") if converted else patch


def _commits(patch: bytes) -> Iterator[bytes]:
    """Each commit's diff, without its message, which may itself quote a diff."""
    for index, part in enumerate(_MAIL_START.split(patch)):
        if index:
            before, divider, after = part.partition(b"\n---\n")
            start = _GIT_HEADER.search(after) or _GIT_HEADER.search(before + divider)
            if start:
                yield start.string[start.start() :]
        elif any(header.search(part) for header in (_GIT_HEADER, _FILE_HEADER, _BINARY)):
            yield part


def _apply(checkpoint: Checkpoint, tree: str, patch: bytes, directory: str) -> str:
    if _GIT_HEADER.search(patch):
        return _git_apply(checkpoint, tree, patch, directory, _git_prefix_depth(patch))
    prefix = f"{directory}/" if directory else ""
    files = {p.removeprefix(prefix) for p in checkpoint.entries(tree) if p.startswith(prefix)}
    patched = _git_apply(checkpoint, tree, _with_git_names(patch, files), directory, 1)
    # Plain diff compares checkouts, whose line endings may not be those that git stores.
    # A file that is deleted, or too large to judge, is taken as it is.
    changes = checkpoint.changes(tree, patched)
    unread = {c.path: c.new for c in changes if not c.new or c.new.size > MAX_CHANGED_FILE_BYTES}
    changed = [c.new for c in changes if c.new and c.path not in unread]
    contents = checkpoint.objects(entry.sha for entry in changed)
    checked_out = {e.path: File(data, e.mode) for e, data in zip(changed, contents, strict=True)}
    return commit_as_git_would(checkpoint, checkpoint.overlay(tree, unread), checked_out)


def _git_apply(checkpoint: Checkpoint, tree: str, patch: bytes, directory: str, depth: int) -> str:
    prefix = f"{directory}/" if directory else ""
    options = [f"-p{depth}", *([f"--directory={directory}"] if directory else [])]
    if patch.find(b"\n ", patch.find(b"\n@@ ")) < 0:
        options.append("--unidiff-zero")
    try:
        return checkpoint.apply(tree, patch, *options)
    except PatchDoesNotApply as error:
        restored = _with_stored_endings(checkpoint, tree, patch, depth, prefix)
        if restored == patch:
            raise _explained(str(error), patch) from error
    try:
        return checkpoint.apply(tree, restored, *options)
    except PatchDoesNotApply as error:
        raise _explained(str(error), patch) from error


def _git_prefix_depth(patch: bytes) -> int:
    """How many leading directories git put before each name: 1 for a/ and b/, 0 for none."""
    depths = []
    for header in _GIT_HEADER.finditer(patch):
        line = header[1][:10_000]
        rest = patch[header.end() : header.end() + 10_000].partition(b"\ndiff --git ")[0]
        if moved := re.search(rb"(?m)^(?:rename|copy) from (.*)", rest):
            before, found, _ = line.partition(moved[1].lstrip(b'"') + b" ")
            depths += [before.count(b"/")] if found else []
            continue
        for space in re.finditer(b" ", line):
            old, new = unquote(line[: space.start()]), unquote(line[space.end() :])
            if old.count("/") == new.count("/") and (shared := _shared_end(old, new)):
                depths.append(old.count("/") - shared.count("/"))
                break
    return max(depths, default=1)


class _PlainFile(NamedTuple):
    names: tuple[str, ...]  # what the headers may mean, in the order to look for them
    name: str  # what they mean if there is no such file
    created: bool
    deleted: bool


def _with_git_names(patch: bytes, files: Container[str]) -> bytes:
    """Plain diff names whatever it was given: old/x and new/x, or x.orig and x. Find the files."""
    if binary := _BINARY.search(patch):
        raise _lacks_binary(unquote(binary[1]))
    named = [_plain_file(header) for header in _FILE_HEADER.finditer(patch)]
    existing = [file for file in named if not file.created]
    depth = next(
        (n for n in range(20) if all(_found(file, n, files) for file in existing)),
        0,
    )
    remaining = iter(named)

    def rewrite(_: re.Match[bytes]) -> bytes:
        file = next(remaining)
        found = _found(file, depth, files)
        path = found or _stripped(file.name, depth)
        if leaves_repository(path):
            raise _outside(file.name)
        old = b"/dev/null" if file.created and not found else quoted(f"a/{path}")
        return b"--- %b\n+++ %b\n" % (old, b"/dev/null" if file.deleted else quoted(f"b/{path}"))

    return _FILE_HEADER.sub(rewrite, patch)


def _plain_file(header: re.Match[bytes]) -> _PlainFile:
    old, new = (_header_name(side) for side in (header[1], header[2]))
    deleted = new == "/dev/null" or (header[4] == b"0" and bool(_EPOCH.search(header[2])))
    if old == "/dev/null":
        old = new = new.removeprefix("b/")
    elif new == "/dev/null":
        old = new = old.removeprefix("a/")
    name = _shared_end(old, new) or new
    names = (name, new, old) if old.count("/") == new.count("/") else (new, old, name)
    return _PlainFile(names, name, created=header[3] == b"0", deleted=deleted)


def _header_name(side: bytes) -> str:
    name = unquote(_TIMESTAMP.sub(b"", side).rstrip())
    return posixpath.normpath(name.replace("\\", "/") if "/" not in name else name)


def _found(file: _PlainFile, depth: int, files: Container[str]) -> str | None:
    return next((path for name in file.names if (path := _stripped(name, depth)) in files), None)


def _stripped(name: str, depth: int) -> str:
    """Never strips `..`, since that would turn a path outside the tree into one inside it."""
    return name if name.startswith("../") else "/".join(name.split("/")[depth:])


def _shared_end(one: str, other: str) -> str:
    pairs = zip(reversed(one.split("/")), reversed(other.split("/")), strict=False)
    shared = [part for part, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
    return "/".join(reversed(shared))


def _with_stored_endings(
    checkpoint: Checkpoint, tree: str, patch: bytes, depth: int, prefix: str
) -> bytes:
    """Saving a patch, or checking out its files, may have changed the endings of its lines."""
    sections = re.split(rb"(?m)^(?=--- .*\n\+\+\+ .*\n@@ )", patch)
    for index, section in enumerate(sections):
        if header := _FILE_HEADER.match(section):
            content = checkpoint.read(tree, prefix + _stripped(_header_name(header[1]), depth))
            crlf = (content or b"").count(b"\r\n")
            if content and crlf in (0, content.count(b"\n")):
                line = rb"\1\r\n" if crlf else rb"\1\n"
                body = re.sub(rb"(?m)^([-+ ].*?)\r?\n(?!\\)", line, section[header.end() :])
                sections[index] = header[0] + body
    return b"".join(sections)


def _explained(message: str, patch: bytes) -> PatchDoesNotApply:
    if outside := re.search(r"invalid path '(.*?)'", message):
        return _outside(outside[1])
    if stale := re.search(r"patch failed: (.*?):(\d+);", message):
        return PatchDoesNotApply(
            f"The patch does not apply to {stale[1]} at line {stale[2]}. "
            "It was made against another version, or is already applied."
        )
    if binary := re.search(r"binary patch to '(.*?)' without full index", message):
        return _lacks_binary(binary[1])
    # Git's own message would quote the rest of the patch, or be an internal assertion.
    if re.search(r"invalid mode|header lacks|bad git-diff|inconsistent|Assertion", message):
        line = re.search(r"line (\d+)", message)
        before = b"\n".join(patch.split(b"\n")[: int(line[1])]) + b"\n" if line else b""
        headers = _GIT_HEADER.findall(before)
        which = f"`diff --git {printable(os.fsdecode(headers[-1]))}`" if headers else "of a file"
        return PatchDoesNotApply(
            f"The header {which} is damaged, as happens when a patch is copied as text. "
            "Save it again with `git diff --output=FILE`."
        )
    if corrupt := re.search(
        r"(?:corrupt patch|garbage|without header) at (?:line |\S+:)(\d+)", message
    ):
        before = b"\n".join(patch.split(b"\n")[: int(corrupt[1])]) + b"\n"
        if headers := _FILE_HEADER.findall(before):
            old, new = (_header_name(side) for side in headers[-1][:2])
            name = old.removeprefix("a/") if new == "/dev/null" else new.removeprefix("b/")
            return PatchDoesNotApply(f"The patch to {printable(name)} is cut short or damaged.")
    return PatchDoesNotApply(message.replace("in index", "in the base"))


def _lacks_binary(path: str) -> PatchDoesNotApply:
    return PatchDoesNotApply(
        f"The patch lacks the content of the binary file {printable(path)}. "
        "Make it with `git diff --binary`."
    )


def _outside(path: str) -> PatchDoesNotApply:
    return PatchDoesNotApply(
        f"The patch names {printable(path)}, which is outside the repository's files."
    )
