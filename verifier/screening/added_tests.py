"""Takes from a tester's tree the files that only add tests."""

from collections.abc import Collection, Sequence

from sandbox.checkpoint import Checkpoint
from verifier.evidence.opinion import SealedFile
from verifier.languages.file_kinds import is_test, is_test_config
from verifier.languages.registry import built_in_tests
from verifier.patch.paths import printable

# The files are stored in the evidence.
MAX_BYTES = 500_000
MAX_FILES = 20


class NotAnAddition(Exception):
    """The message completes a sentence that begins with the file's path."""


def added_tests(
    checkpoint: Checkpoint, base: str, tree: str, paths: Sequence[str], known: Collection[str]
) -> tuple[list[SealedFile], list[str]]:
    """The files to seal, and why each other one is left out. `known` files hold tests already."""
    files: list[SealedFile] = []
    problems = [f"Only the first {MAX_FILES} files are kept."] * (len(paths) > MAX_FILES)
    for path in paths[:MAX_FILES]:
        try:
            if is_test_config(path):
                raise NotAnAddition("changes how tests are run")
            # A sealed file is laid over the patch, so a source file would undo the fix in it.
            if built_in_tests(path) and not is_test(path):
                raise NotAnAddition("is source, and these tests need a file of their own in tests/")
            if not (is_test(path) or path in known):
                raise NotAnAddition("is not named or placed like a test")
            room = MAX_BYTES - sum(len(file.content) for file in files)
            files.append(addition(checkpoint, base, tree, path, room))
        except NotAnAddition as why:
            problems.append(f"`{printable(path)}` is left out: it {why}.")
    return files, problems


def addition(
    checkpoint: Checkpoint, base: str, tree: str, path: str, room: int = MAX_BYTES
) -> SealedFile:
    """A file that is new, or that keeps every line of the base's version."""
    entry = checkpoint.entries(tree).get(path)
    if entry is None or not entry.mode.startswith("100"):
        raise NotAnAddition("is not a file in the repository, or .gitignore hides it")
    if entry.size > room:
        raise NotAnAddition(f"is too large, since all files together may have {MAX_BYTES:,} bytes")
    old, new = checkpoint.read(base, path) or b"", checkpoint.blob(entry.sha)
    remaining = iter(new.splitlines())
    if not all(line in remaining for line in old.splitlines()):
        raise NotAnAddition("changes or removes lines that were there")
    try:
        return SealedFile(path=path.encode().decode(), content=new.decode())
    except UnicodeError:
        raise NotAnAddition("is not UTF-8 text") from None
