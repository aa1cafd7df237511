"""Carries set-up's build cache into each container, at the same path and writable.

No container can write to another's copy. A file or folder that set-up made read-only is linked and
not copied, so a large cache costs little time or memory.
"""

import io
import os
import tarfile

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
    links = io.BytesIO()
    with tarfile.open(fileobj=links, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for path in os.fsdecode(listing).split("\0")[:-1]:
            member = tarfile.TarInfo(path)
            member.type, member.linkname = tarfile.SYMTYPE, f"{_KEPT}/{path.removeprefix('./')}"
            archive.addfile(member)
    shell.write(BUILD_ARCHIVE, links.getvalue())
    shell.script(
        f"{_FIND_READ_ONLY} -o -path './*' -print0 |"
        f"tar -r --no-recursion --null -T - -f {BUILD_ARCHIVE} && chmod a+r {BUILD_ARCHIVE}"
    )
