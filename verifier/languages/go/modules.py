"""Reads go.mod and go.work, which share one syntax."""

import re
from collections.abc import Iterator

from verifier.languages.files import Files
from verifier.languages.toolchain import Member

_WORD = re.compile(r'//.*|"[^"]*"|`[^`]*`|[()]|(?:(?!//)[^\s()])+')


def directives(text: str) -> Iterator[tuple[str, ...]]:
    """Each with its keyword first, whether or not it is written in a block."""
    block: list[str] = []
    for line in text.splitlines():
        words = [word.strip('"`') for word in _WORD.findall(line) if not word.startswith("//")]
        if words[-1:] == ["("]:
            block = words[:1]
        elif words[-1:] == [")"]:
            block = []
        elif words:
            yield (*block, *words)


def values(text: str, keyword: str) -> list[str]:
    """The first argument of each such directive."""
    return [words[1] for words in directives(text) if words[0] == keyword and len(words) > 1]


def read_dependencies(content: bytes) -> object:
    """Withdrawing a release of the module itself installs nothing."""
    found = directives(content.decode(errors="replace"))
    return {words for words in found if words[0] not in ("module", "retract")}


def members(root: Files) -> list[Member]:
    folders = [path for path in _used(root, "go.work") if path != root.workdir]
    inside = [files for files in map(root.at, folders) if "go.mod" in files]
    # `go test ./...` stays within one module, so the root's command reaches no other member.
    return [*map(_member, inside), _member(root)._replace(runs_alone=False)] if inside else []


def workspace_of(files: Files) -> str | None:
    """The go.work that applies here."""
    work = files.nearest("go.work")
    return work if work and ("go.mod" not in files or files.workdir in _used(files, work)) else None


def manifests_of(files: Files) -> list[str]:
    """The files whose `go` and `toolchain` lines count, the one that decides first."""
    return [name for name in (workspace_of(files), "go.mod") if name and name in files]


def _used(files: Files, work: str) -> list[str]:
    above = work.removesuffix("go.work")
    return list(dict.fromkeys(files.path(above + path) for path in values(files.text(work), "use")))


def _member(files: Files) -> Member:
    text = files.text("go.mod")
    name = next(iter(values(text, "module")), files.workdir)
    return Member(files.workdir, name, frozenset(values(text, "require")), runs_alone=True)
