"""Finds paths that cannot both exist in a checkout on macOS or Windows."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection

from sandbox.snapshot import directories_of
from verifier.evidence.document import PatchWarning
from verifier.patch.paths import printable


def new_collisions(before: Collection[str], after: Collection[str]) -> list[PatchWarning]:
    """Takes all the paths of the base and of the patch. A folder is named, and not its files."""
    old = {*before, *directories_of(before)}
    alike: dict[tuple[str, str], list[str]] = defaultdict(list)
    for path in sorted({*after, *directories_of(after)}):
        folder, _, name = path.rpartition("/")
        alike[folder, unicodedata.normalize("NFC", name).casefold()].append(path)
    return [
        PatchWarning(
            kind="case_collision",
            path=printable(added[0]),
            message=f"{' and '.join(map(printable, paths))} differ only by case or Unicode form, "
            "so they collide on macOS and Windows.",
        )
        for paths in alike.values()
        if len(paths) > 1 and (added := [path for path in paths if path not in old])
    ]
