"""The packages of a uv workspace."""

from verifier.languages.files import Files, strings, table
from verifier.languages.python.requirements import name_of
from verifier.languages.toolchain import Member
from verifier.languages.workspaces import member_folders


def members(root: Files) -> list[Member]:
    keys = table(root.toml("pyproject.toml"), "tool", "uv", "workspace")
    patterns = [*strings(keys.get("members")), *(f"!{p}" for p in strings(keys.get("exclude")))]
    folders = member_folders(root, patterns, "pyproject.toml")
    return list(map(_member, [*folders, root])) if folders else []


def _member(files: Files) -> Member:
    pyproject = files.toml("pyproject.toml")
    about = table(pyproject, "project")
    lists = [about.get("dependencies"), *table(about, "optional-dependencies").values()]
    lists += table(pyproject, "dependency-groups").values()
    needs = frozenset(name_of(requirement) for each in lists for requirement in strings(each))
    return Member(files.workdir, name_of(str(about.get("name", ""))), needs, runs_alone=True)
