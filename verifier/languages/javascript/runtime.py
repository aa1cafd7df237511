"""Which Node a project asks for."""

import re
from collections.abc import Iterator

from semantic_version import NpmSpec, Version

from verifier.languages.files import Files, table
from verifier.languages.versions import Constraint, RuntimeRules

_LTS_NAMES = {"fermium": 14, "gallium": 16, "hydrogen": 18, "iron": 20, "jod": 22, "krypton": 24}


def _manifests(files: Files) -> Iterator[tuple[str, dict[str, object]]]:
    """The project's own, and then the repository's."""
    for name in dict.fromkeys(["package.json", "../" * files.depth + "package.json"]):
        yield files.path(name), files.json(name)


def _constraint(files: Files) -> Constraint | None:
    declared = (
        (source, text)
        for source, package in _manifests(files)
        for text in (
            table(package, "devEngines", "runtime").get("version"),
            table(package, "engines").get("node"),
        )
        if isinstance(text, str)
    )
    source, text = next(declared, ("", ""))
    try:
        # npm allows a space after an operator, and the library does not.
        spec = NpmSpec(re.sub(r"(?<=[<>=~^]) +", "", " ".join(text.split())))
    except (ValueError, AttributeError):
        return None
    return Constraint(source, lambda version: Version(version) in spec) if source else None


def _pins(files: Files) -> Iterator[tuple[str, str]]:
    for source, package in _manifests(files):
        if version := table(package, "volta").get("node"):
            yield source, str(version)


RUNTIME = RuntimeRules(
    name="node",
    ours="22.22.0",
    series=("22", "24", "20", "26", "25", "18", "23", "21", "16", "19", "17", "14"),
    version_files=(".nvmrc", ".node-version"),
    tool_names=("node", "nodejs"),
    constraint=_constraint,
    pins=_pins,
    aliases={f"lts/{name}": str(number) for name, number in _LTS_NAMES.items()}
    | dict.fromkeys(("lts/*", "lts"), "24"),
)
