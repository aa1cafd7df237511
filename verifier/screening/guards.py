"""Checks that read a patch before anything of it runs. Any finding rejects it."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping

from sandbox.checkpoint import SYMLINK
from verifier.evidence.document import Finding
from verifier.languages.file_kinds import is_workflow
from verifier.patch.diff import Diff, FileDiff
from verifier.patch.paths import leaves_repository, matches, printable
from verifier.policy import VerifierPolicy, is_policy_file
from verifier.screening.secrets import find_secrets
from verifier.screening.syntax import conflict_marker, syntax_error

_MAX_LINK_HOPS = 40  # where Linux gives up


def check_guards(diff: Diff, policy: VerifierPolicy, *, ours: bool = True) -> list[Finding]:
    """Takes a diff that the size guard let by. `ours` says whether our own agent wrote it."""
    findings = [*forbidden_paths(diff.paths, policy, ours=ours), *_escaping_links(diff)]
    for file in diff.files:
        findings.extend(_content(file, policy))
    return findings


def forbidden_paths(
    paths: Iterable[str], policy: VerifierPolicy, *, ours: bool = True
) -> list[Finding]:
    """The paths that the patch may not touch. Also used on a plan, before there is a patch."""
    findings = []
    for path in sorted(set(paths)):
        normal = posixpath.normpath(path)
        if _outside(path):
            findings.append(_finding("path", "The path is outside the repository's files.", path))
        elif ours and is_policy_file(path):
            findings.append(
                _finding("protected", "The agent may not change the policy file.", path)
            )
        elif ours and is_workflow(path):
            findings.append(_finding("protected", "The agent may not change workflows.", path))
        elif policy.protected and matches(normal, policy.protected):
            findings.append(_finding("protected", "The policy protects this path.", path))
    return findings


def _content(file: FileDiff, policy: VerifierPolicy) -> Iterator[Finding]:
    if not (policy.allow_secrets and matches(file.path, policy.allow_secrets)):
        for line, kind in find_secrets(file):
            message = f"This line adds what looks like a secret ({kind})."
            yield _finding("secret", message, file.path, line)
    if marker := conflict_marker(file):
        yield _finding("conflict", "A merge conflict marker was left in.", file.path, marker)
    elif problem := syntax_error(file):
        message = f"The file does not parse: {problem.message.rstrip('.')}."
        yield _finding("syntax", message, file.path, problem.line)


def _escaping_links(diff: Diff) -> Iterator[Finding]:
    """Follows every link, since changing one can redirect another that passes through it."""
    if not any(SYMLINK in (file.old_mode, file.new_mode) for file in diff.files):
        return
    before, after = diff.old_links(), diff.new_links()
    for path, target in sorted(after.items()):
        escaped_before = before.get(path) == target and _escapes(path, before)
        if not escaped_before and _escapes(path, after):
            yield _finding("symlink", "The link leads outside the repository's files.", path)


def _escapes(link: str, links: Mapping[str, str]) -> bool:
    """Resolve as the kernel does, a component at a time: `link/..` is not `.`."""
    resolved: list[str] = []
    pending = link.split("/")[::-1]
    hops = 0
    while pending and hops <= _MAX_LINK_HOPS:
        part = pending.pop()
        if part == "..":
            if not resolved:
                return True
            resolved.pop()
        elif (target := links.get("/".join([*resolved, part]))) is not None:
            target = target[:4096].replace("\\", "/")
            if target.startswith("/") or target[1:3] == ":/":
                return True
            pending += reversed(target.split("/"))
            hops += 1
        elif part.lower() == ".git":
            return True
        elif part not in ("", "."):
            resolved.append(part)
    return False


def _outside(path: str) -> bool:
    # Windows drops trailing dots and spaces, and knows .git by its short name too.
    parts = (part.rstrip(". ") for part in path.lower().replace("\\", "/").split("/"))
    return leaves_repository(path) or any(part in (".git", "git~1") for part in parts)


def _finding(guard: str, message: str, path: str | None = None, line: int | None = None) -> Finding:
    return Finding(guard=guard, message=message, path=path and printable(path), line=line)
