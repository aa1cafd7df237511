"""Small git repositories for tests."""

import difflib
import os
import subprocess

from sandbox.checkpoint import File

_ENV = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{
        f"GIT_{role}_{field}": value
        for role in ("AUTHOR", "COMMITTER")
        for field, value in [
            ("NAME", "Maintainer"),
            ("EMAIL", "maintainer@example.invalid"),
            ("DATE", "2020-01-01T00:00:00Z"),
        ]
    },
}


def git(repo, *args):
    done = subprocess.run(
        ["git", *args], cwd=repo, env={**os.environ, **_ENV}, capture_output=True, check=True
    )
    return done.stdout.decode().strip()


def make_repo(path, files):
    """A work tree with one commit on main."""
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(_bytes(content))
    git(path, "init", "--quiet", "--initial-branch=main")
    git(path, "add", "--all", "--force")
    git(path, "commit", "--quiet", "--message", "Start")
    return path


def edit(checkpoint, tree, files):
    """`tree` with these files, given as text, bytes, a File, an Entry, or None to delete."""
    return checkpoint.overlay(
        tree,
        {
            name: File(_bytes(content)) if isinstance(content, str | bytes) else content
            for name, content in files.items()
        },
    )


def commit_files(checkpoint, files):
    return checkpoint.commit(edit(checkpoint, None, files), [], "Start")


def patch_against(base, files):
    """A patch that gives these text files these contents."""
    return "".join(
        line
        for name, text in files.items()
        for line in difflib.unified_diff(
            base.get(name, "").splitlines(keepends=True),
            text.splitlines(keepends=True),
            f"a/{name}" if name in base else "/dev/null",
            f"b/{name}",
        )
    )


def _bytes(content):
    return content.encode() if isinstance(content, str) else content
