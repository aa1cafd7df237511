"""Which Python a project asks for."""

import re
from collections.abc import Iterator

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from verifier.languages.files import Files, table
from verifier.languages.versions import Constraint, RuntimeRules


def _constraint(files: Files) -> Constraint | None:
    pyproject = files.toml("pyproject.toml")
    in_setup_py = re.search(r"""python_requires\s*=\s*['"]([^'"]+)""", files.text("setup.py"))
    declared = (
        ("pyproject.toml", table(pyproject, "project").get("requires-python")),
        ("pyproject.toml", table(pyproject, "tool", "poetry", "dependencies").get("python")),
        ("setup.cfg", table(files.ini("setup.cfg"), "options").get("python_requires")),
        ("setup.py", in_setup_py and in_setup_py[1]),
    )
    name, text = next(((n, text) for n, text in declared if isinstance(text, str)), ("", ""))
    if not (name and (choices := _specifiers(text))):
        return None
    return Constraint(files.path(name), lambda version: any(version in c for c in choices))


def _specifiers(text: str) -> list[SpecifierSet]:
    """Poetry also writes `^3.10`, `~3.10`, a bare `3.10` and choices with `||`."""
    text = re.sub(r"\^\s*", ">=", text)
    text = re.sub(r"~\s*(\d+\.\d+)(\.\d+)?", r"==\1.*", text)
    text = re.sub(r"(?<=[\d*]) +(?=[<>!])", ",", text)
    choices = (re.sub(r"^(\d+\.\d+)(\.[\d*]+)?$", r"==\1.*", c.strip()) for c in text.split("||"))
    try:
        return list(map(SpecifierSet, choices))
    except InvalidSpecifier:
        return []


def _pins(files: Files) -> Iterator[tuple[str, str]]:
    if version := table(files.toml("Pipfile"), "requires").get("python_version"):
        yield files.path("Pipfile"), str(version)
    base = table(files.ini("tox.ini"), "testenv").get("basepython", "")
    if found := re.fullmatch(r"python(3\.\d+)", base.strip()):
        yield files.path("tox.ini"), found[1]


RUNTIME = RuntimeRules(
    name="python",
    ours="3.11.2",
    series=("3.11", "3.12", "3.13", "3.14", "3.10", "3.9", "3.15", "3.8"),
    version_files=(".python-version", "runtime.txt"),
    tool_names=("python",),
    constraint=_constraint,
    pins=_pins,
)
