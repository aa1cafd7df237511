"""The bare git repository that stores a hosted repository's commits."""

import hashlib
import os
import subprocess
import time
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

_NO_OBJECT = "0" * 40
_MAIL_DOMAIN = "@users.noreply.github.com"


class GitFailed(Exception):
    pass


@dataclass(frozen=True)
class Person:
    name: str
    email: str
    time: int

    @property
    def login(self) -> str | None:
        return self.email.removesuffix(_MAIL_DOMAIN) if self.email.endswith(_MAIL_DOMAIN) else None


@dataclass(frozen=True)
class Commit:
    sha: str
    tree: str
    parents: tuple[str, ...]
    message: str
    author: Person
    committer: Person


class Git:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._commits: dict[str, Commit] = {}
        directory.mkdir()
        self.run("init", "--bare", "--quiet", "--template=", "--object-format=sha1")
        with (directory / "config").open("a") as config:
            config.write("[uploadpack]\nallowAnySHA1InWant = true\nallowFilter = true\n")
            config.write("[gc]\nauto = 0\n[maintenance]\nauto = false\n")

    def run(self, *arguments: str, stdin: bytes = b"", protocol: str = "") -> bytes:
        environment = {
            "PATH": os.environ.get("PATH", os.defpath),
            "GIT_DIR": str(self.directory),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_PROTOCOL": protocol,
        }
        done = subprocess.run(
            ["git", *arguments], input=stdin, env=environment, capture_output=True, check=False
        )
        if done.returncode:
            raise GitFailed(done.stderr.decode(errors="replace").strip())
        return done.stdout

    def text(self, *arguments: str) -> str:
        return self.run(*arguments).decode(errors="replace").strip()

    def succeeds(self, *arguments: str) -> bool:
        try:
            self.run(*arguments)
        except GitFailed:
            return False
        return True

    def write(self, kind: str, content: bytes) -> str:
        """Store a loose object, without the cost of starting git for each file."""
        data = f"{kind} {len(content)}\0".encode() + content
        sha = hashlib.sha1(data, usedforsecurity=False).hexdigest()
        path = self.directory / "objects" / sha[:2] / sha[2:]
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(zlib.compress(data, 1))
        return sha

    def write_tree(self, base: str | None, changes: Iterable[tuple[str, str, str | None]]) -> str:
        """Write `base` with each (path, mode, object) applied. An object of None is a deletion."""
        self.run("read-tree", base or "--empty")
        lines = (
            f"{mode} {sha}\t{path}\0" if sha else f"0 {_NO_OBJECT}\t{path}\0"
            for path, mode, sha in changes
        )
        self.run("update-index", "-z", "--index-info", stdin=os.fsencode("".join(lines)))
        return self.text("write-tree")

    def write_commit(
        self, message: str, tree: str, parents: Iterable[str], author: str, *, on_web: bool = False
    ) -> str:
        def line(name: str, email: str) -> str:
            return f"{name} <{email}> {int(time.time())} +0000"

        person = line(author, author + _MAIL_DOMAIN)
        committer = line("GitHub", "noreply@github.com") if on_web else person
        headers = [f"tree {tree}", *(f"parent {parent}" for parent in parents)]
        headers += [f"author {person}", f"committer {committer}"]
        return self.write("commit", "\n".join([*headers, "", message]).encode())

    def commit(self, sha: str) -> Commit:
        if sha not in self._commits:
            raw = self.run("cat-file", "commit", "--end-of-options", sha).decode(errors="replace")
            head, _, message = raw.partition("\n\n")
            lines = [line.partition(" ")[::2] for line in head.split("\n")]
            headers = dict(lines)
            self._commits[sha] = Commit(
                sha=sha,
                tree=headers["tree"],
                parents=tuple(value for name, value in lines if name == "parent"),
                message=message.rstrip("\n"),
                author=_person(headers["author"]),
                committer=_person(headers["committer"]),
            )
        return self._commits[sha]

    def entries(self, tree: str, *, recursive: bool = True) -> dict[str, tuple[str, str, str]]:
        """Return each path's (mode, type, object)."""
        listing = self.run("ls-tree", "-z", *(["-r"] if recursive else []), tree)
        entries = {}
        for line in listing.decode(errors="replace").split("\0")[:-1]:
            details, _, path = line.partition("\t")
            mode, kind, sha = details.split()
            entries[path] = (mode, kind, sha)
        return entries

    def is_ancestor(self, older: str, newer: str) -> bool:
        if older == newer or older in self.commit(newer).parents:
            return True
        return self.succeeds("merge-base", "--is-ancestor", older, newer)

    def commits_between(self, base: str | None, head: str) -> list[Commit]:
        shas = self.text("rev-list", "--reverse", f"{base}..{head}" if base else head)
        return [self.commit(sha) for sha in shas.split()]

    def merged_tree(self, base: str, head: str) -> str | None:
        """Return the merged tree, or None on a conflict. Diverged branches need git 2.38."""
        if self.is_ancestor(base, head):
            return self.commit(head).tree
        try:
            return self.text("merge-tree", "--write-tree", base, head)
        except GitFailed as error:
            if str(error):  # git reports a conflict on stdout only, so this is another failure
                raise
            return None


def _person(header: str) -> Person:
    name, _, rest = header.partition("<")
    email, _, when = rest.partition("> ")
    return Person(name.strip(), email, int(when.split()[0]))
