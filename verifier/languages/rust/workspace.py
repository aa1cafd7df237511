"""The packages of a Cargo workspace."""

import posixpath
from collections.abc import Iterator, Mapping
from typing import Any

from verifier.languages.files import Files, strings, table
from verifier.languages.toolchain import Member
from verifier.languages.workspaces import member_folders
from verifier.patch.paths import is_inside

_KINDS = ("dependencies", "dev-dependencies", "build-dependencies")


def members(root: Files) -> list[Member]:
    """One `cargo test` at the root covers them, but for those outside `default-members`."""
    manifest = root.toml("Cargo.toml")
    if "workspace" not in manifest:
        return []
    keys = table(manifest, "workspace")
    excluded = [root.path(path) for path in strings(keys.get("exclude"))]
    found = [root, *member_folders(root, strings(keys.get("members")), "Cargo.toml")]
    # A dependency by path is a member too. The list grows as it is read.
    for files in found:
        for _, path in _dependencies(files):
            is_own = path and is_inside(path, root.workdir) and "Cargo.toml" in root.at(path)
            if is_own and all(each.workdir != path for each in found):
                found.append(root.at(path))
    usual = member_folders(root, strings(keys.get("default-members")), "Cargo.toml")
    tested = [each.workdir for each in (usual if "default-members" in keys else found)]
    return [
        Member(
            files.workdir,
            str(table(files.toml("Cargo.toml"), "package").get("name", "")),
            frozenset(name for name, _ in _dependencies(files)),
            runs_alone=files is root or files.workdir not in tested,
        )
        for files in reversed(found)
        if files is root or not any(is_inside(files.workdir, path) for path in excluded)
    ]


def _dependencies(files: Files) -> Iterator[tuple[str, str]]:
    """Each one's package, and its folder if it is given by path."""
    manifest = files.toml("Cargo.toml")
    holders: list[Mapping[str, Any]] = [manifest, table(manifest, "workspace")]
    for holder in (*holders, *table(manifest, "target").values()):
        for name, given in (each for kind in _KINDS for each in table(holder, kind).items()):
            path = table(given).get("path")
            folder = files.path(posixpath.normpath(path)) if isinstance(path, str) else ""
            yield str(table(given).get("package", name)), folder
