"""Reads the product's own code from a tree."""

from collections.abc import Iterator

from sandbox.checkpoint import EXECUTABLE, REGULAR, Checkpoint
from verifier.languages.file_kinds import is_source
from verifier.languages.language import MAX_PARSED_BYTES

_MAX_TOTAL_BYTES = 20_000_000


def source_files(checkpoint: Checkpoint, tree: str) -> Iterator[tuple[str, bytes]]:
    """Each one's path and content, up to a limit. Nothing is read until the first is asked for."""
    chosen, total = {}, 0
    for path, entry in checkpoint.entries(tree).items():
        fits = entry.size <= min(MAX_PARSED_BYTES, _MAX_TOTAL_BYTES - total)
        if fits and entry.mode in (REGULAR, EXECUTABLE) and is_source(path):
            chosen[path] = entry.sha
            total += entry.size
    yield from zip(chosen, checkpoint.objects(chosen.values()), strict=True)
