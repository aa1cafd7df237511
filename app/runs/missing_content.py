"""What a workspace lacks, compared with a developer's clone."""

from sandbox.checkpoint import Checkpoint
from sandbox.content import content_of
from templates.wording import some


def missing_content(checkpoint: Checkpoint, commit: str) -> list[str]:
    content = content_of(checkpoint, commit)
    missing = []
    if submodules := [f"`{path}`" for path in content.missing_submodules]:
        missing.append(
            f"These submodules could not be fetched, and are empty: {some(submodules, 5)}."
        )
    if files := [f"`{path}`" for path in content.missing_lfs]:
        missing.append(
            f"These Git LFS files could not be fetched, and are only pointers: {some(files, 5)}."
        )
    return missing
