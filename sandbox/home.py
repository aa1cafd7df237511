"""Carries what set-up left in its home folder into each container's own, which is writable."""

import os
import posixpath
from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass, field

from sandbox.clone import tar_of_links
from sandbox.limits import MB
from sandbox.recipe import TOOLS
from sandbox.shell import Shell

SETUP_HOME = f"{TOOLS}/home"
HOME_ARCHIVE = f"{TOOLS}/home.tar"

# Every container pays for the copies, in time and in memory.
_LARGEST_COPY_KB = 8 * 1024
_ALL_COPIES_KB = 32 * 1024
# A big directory at this depth is linked whole, as .cache/ms-playwright/chromium and go/pkg/mod
# are. The directories above it are real, so that a program can put its own files beside it.
_LINK_DEPTH = 3


@dataclass
class Layout:
    """Paths from the home folder."""

    directories: list[str] = field(default_factory=list)
    copies: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)


def lay_out(sizes_kb: Mapping[str, int]) -> Layout:
    """Decide what is copied and what is linked. Shallow and small things are copied first."""
    children = defaultdict(list)
    for path in sorted(sizes_kb, key=lambda path: (sizes_kb[path], path)):
        children[posixpath.dirname(path)].append(path)
    layout, room, waiting = Layout(), _ALL_COPIES_KB, deque(children[""])
    while waiting:
        path = waiting.popleft()
        # .local/share is to its programs what .cache is, one level further down.
        depth = path.removeprefix(".local/").count("/") + 1
        if sizes_kb[path] <= min(room, _LARGEST_COPY_KB):
            layout.copies.append(path)
            room -= sizes_kb[path]
        elif path in children and depth < _LINK_DEPTH:
            layout.directories.append(path)
            waiting += children[path]
        else:
            layout.links.append(path)
    return layout


def archive_home(shell: Shell) -> None:
    """Write the archive that each container unpacks into its home folder."""
    listing = shell.script(f"cd {SETUP_HOME} && du -0alk -d {_LINK_DEPTH + 1} .", limit=50 * MB)
    records = (record.partition("\t./") for record in os.fsdecode(listing).split("\0"))
    layout = lay_out({path: int(size) for size, _, path in records if path})
    shell.write(HOME_ARCHIVE, tar_of_links(layout.links, SETUP_HOME, layout.directories))
    shell.script(
        f"cd {SETUP_HOME} && tar -r --null -T - -f {HOME_ARCHIVE} && chmod a+r {HOME_ARCHIVE}",
        stdin=os.fsencode("".join(f"{path}\0" for path in layout.copies)),
    )
