"""What a job installs for a Python project's tests."""

import re
from collections.abc import Iterator
from itertools import dropwhile

from packaging.requirements import InvalidRequirement, Requirement

from verifier.languages.files import Files
from verifier.languages.job import Command, Job, option_values
from verifier.languages.python.requirements import Declared, name_of
from verifier.patch.paths import names

_PIP = re.compile(r"(\S*python\S* -\w*m )?(uv )?pip3? install ")
_MANAGER = re.compile(r"(uv (sync|run)|poetry (install|sync)|pdm (install|sync))\b")
_TAKES_A_VALUE = names("""-c --constraint -i --index-url --extra-index-url -f --find-links
    --python -p --target -t --only-binary --no-binary --upgrade-strategy --resolution -C
    --config-settings""")
# The job's own machinery, which no test imports.
_MACHINERY = re.compile(r"pip|uv|wheel|(tox|nox|poetry|pdm|hatch|pipenv)(-.*)?|codecov|coveralls")


def pip_arguments(files: Files, declared: Declared, job: Job) -> list[list[str]]:
    """Arguments for the installer, for each of the job's installs that stays in the repository."""
    found = [list(_from_pip(files, declared, c)) for c in job.preparation if _PIP.match(c.text)]
    extras, groups = selection(files, declared, job)
    found += [declared.extra(name) for name in extras] + [declared.group(name) for name in groups]
    return [arguments for arguments in found if arguments]


def selection(files: Files, declared: Declared, job: Job) -> tuple[list[str], list[str]]:
    """The extras and the groups that the job asks uv, Poetry or PDM for."""
    extras: set[str] = set()
    groups: set[str] = set()
    for words, directory, _ in job.preparation:
        if directory == files.workdir and _MANAGER.match(" ".join(words)):
            named = " ".join(option_values(words, "--extra", "--extras", "-E", "-G"))
            extras.update(declared.extras if "--all-extras" in words else re.split("[ ,]", named))
            extras.difference_update(option_values(words, "--no-extra"))
            named = " ".join(option_values(words, "--group", "--only-group", "--with", "-G"))
            groups.update(declared.groups if "--all-groups" in words else re.split("[ ,]", named))
            groups.update(["dev"] if words[0] == "uv" and "--no-dev" not in words else [])
    return [n for n in declared.extras if n in extras], [n for n in declared.groups if n in groups]


def _from_pip(files: Files, declared: Declared, command: Command) -> Iterator[str]:
    words = iter(list(dropwhile(lambda word: word != "install", command.words))[1:])
    for word in words:
        if word in ("-r", "--requirement"):
            path = command.path(next(words, ""), files.workdir)
            yield from ("-r", path) if path in files else ()
        elif word == "--group":
            yield from declared.group(next(words, ""))
        elif word in _TAKES_A_VALUE:
            next(words, "")
        elif not word.startswith("-") and "$" not in word:
            yield from _wanted(files, declared, command, word)


def _wanted(files: Files, declared: Declared, command: Command, word: str) -> list[str]:
    folder, bracket, extras = word.partition("[")
    path = command.path(folder, files.workdir)
    if ("/" in folder or folder == ".") and any(
        f"{path}/{name}" in files for name in ("pyproject.toml", "setup.py")
    ):
        # Editable, so that each tree's own source is what gets imported.
        return ["-e", f"{path if path.startswith('.') else f'./{path}'}{bracket}{extras}"]
    try:
        is_plain = Requirement(word).url is None and not word.endswith((".whl", ".txt", ".gz"))
    except InvalidRequirement:
        return []
    name = name_of(word)
    return [word] if is_plain and name != declared.name and not _MACHINERY.fullmatch(name) else []
