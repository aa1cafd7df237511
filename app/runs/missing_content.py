"""What a workspace lacks, compared with a developer's clone."""

import posixpath

from sandbox.checkpoint import SUBMODULE, Checkpoint


def missing_content(checkpoint: Checkpoint, commit: str) -> list[str]:
    entries = checkpoint.entries(commit)
    missing = []
    if submodules := [path for path, entry in entries.items() if entry.mode == SUBMODULE]:
        listed = ", ".join(f"`{path}`" for path in submodules[:5])
        more = f" and {len(submodules) - 5} more" if len(submodules) > 5 else ""
        missing.append(f"Submodules are not fetched, so these are empty: {listed}{more}.")
    attributes = [path for path in entries if posixpath.basename(path) == ".gitattributes"]
    if any(b"filter=lfs" in (checkpoint.read(commit, path) or b"") for path in attributes[:20]):
        missing.append("Git LFS content is not fetched, so those files are only pointers.")
    return missing
