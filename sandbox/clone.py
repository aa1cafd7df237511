"""Puts a throw-away clone of a commit and its history into a container."""

import io
import tarfile
from collections.abc import Mapping

from sandbox.checkpoint import Checkpoint
from sandbox.history import History
from sandbox.recipe import WORKSPACE
from sandbox.shell import Shell

# Line endings follow .gitattributes, as in any checkout. Every other conversion is switched off.
ONLY_LINE_ENDINGS = "* -ident -filter -working-tree-encoding"

_CONFIG = """\
[core]
repositoryformatversion = 0
filemode = true
[user]
name = Proofpatch
email = proofpatch@localhost
"""


def send_clone(shell: Shell, checkpoint: Checkpoint, commit: str, tree: str) -> None:
    """Replace the workspace: HEAD is `commit`, and the files are `tree`."""
    metadata = {
        "HEAD": "ref: refs/heads/main\n",
        "refs/heads/main": f"{commit}\n",
        "config": _CONFIG,
        "info/attributes": f"{ONLY_LINE_ENDINGS}\n",
    }
    with checkpoint.scratch() as scratch, (scratch / "clone.tar").open("w+b") as stream:
        if tree != commit:
            checkpoint.pack(tree, commit, scratch)
        with tarfile.open(fileobj=stream, mode="w") as archive:
            add_files(archive, {f".git/{name}": text.encode() for name, text in metadata.items()})
            with History(checkpoint, commit).archive() as history:
                for member in history:
                    content = history.extractfile(member)
                    member.name = f".git/{member.name}"
                    archive.addfile(member, content)
            for pack in scratch.glob("pack-*"):
                archive.add(pack, f".git/objects/pack/{pack.name}")
        shell.script(
            f"""set -e
            mkdir -p {WORKSPACE} && cd {WORKSPACE}
            chmod -R u+rwX . 2>/dev/null || :
            rm -rf -- * .[!.]* ..?*
            tar -x -m --no-same-owner -f -
            git read-tree -u --reset {tree}""",
            stdin=stream,
        )


def add_files(archive: tarfile.TarFile, files: Mapping[str, bytes]) -> None:
    for name, data in files.items():
        member = tarfile.TarInfo(name)
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
