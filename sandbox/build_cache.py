"""Carries set-up's build cache into each container, at the same path and writable.

No container can write to another's copy. A file or folder that set-up made read-only is linked and
not copied, so a large cache costs little time or memory.
"""

import os

from sandbox.clone import tar_of_links
from sandbox.limits import MB
from sandbox.recipe import BUILD_CACHE, TOOLS
from sandbox.shell import Shell

BUILD_ARCHIVE = f"{TOOLS}/build.tar"

_KEPT = f"{TOOLS}/build"
_FIND_READ_ONLY = f"cd {_KEPT} && find . -mindepth 1 ! -perm -u+w -prune"


def archive_build_cache(shell: Shell) -> None:
    """Write the archive that each container unpacks. It keeps times, which build tools go by."""
    if not shell.script(f"mkdir -p {BUILD_CACHE} && ls -A {BUILD_CACHE} | head -n 1"):
        return
    shell.script(f"mv {BUILD_CACHE} {_KEPT} && chmod -R a+rX {_KEPT}")
    listing = shell.script(f"{_FIND_READ_ONLY} -print0", limit=50 * MB)
    linked = [path.removeprefix("./") for path in os.fsdecode(listing).split("\0")[:-1]]
    shell.write(BUILD_ARCHIVE, tar_of_links(linked, _KEPT))
    shell.script(
        f"{_FIND_READ_ONLY} -o -path './*' -print0 |"
        f"tar -r --no-recursion --null -T - -f {BUILD_ARCHIVE} && chmod a+r {BUILD_ARCHIVE}"
    )
