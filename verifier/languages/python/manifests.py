"""Reads the parts of Python's manifests that decide what is installed."""

import ast
import configparser
import posixpath
import re
import tomllib
from collections.abc import Callable

from verifier.languages.files import parse_ini, value_at
from verifier.languages.python.syntax import parse_python
from verifier.patch.paths import any_of

_REQUIREMENTS = any_of("*requirements*.txt *requirements*.in constraints*.txt *-constraints.txt")
_PYPROJECT_KEYS = """build-system dependency-groups project.dependencies
    project.optional-dependencies project.requires-python project.dynamic tool.uv tool.pixi
    tool.poetry.dependencies tool.poetry.dev-dependencies tool.poetry.group tool.poetry.extras
    tool.poetry.source tool.pdm.dev-dependencies tool.pdm.source tool.pdm.resolution
    tool.setuptools.dynamic.dependencies tool.setuptools.dynamic.optional-dependencies
    tool.flit.metadata.requires tool.flit.metadata.requires-extra
    tool.hatch.build.hooks tool.setuptools_scm.version_file tool.setuptools_scm.write_to"""
_SETUP_ARGUMENT = re.compile(r"(?i)require|depend|extras|deps|reqs")


def is_requirements(path: str) -> bool:
    *folders, name = path.lower().split("/")
    in_folder = folders[-1:] == ["requirements"] and name.endswith((".txt", ".in"))
    return in_folder or bool(re.fullmatch(_REQUIREMENTS, name))


def dependency_reader(path: str) -> Callable[[bytes], object] | None:
    if is_requirements(path):
        return _requirements
    return {
        "pyproject.toml": _pyproject,
        "setup.cfg": _setup_cfg,
        "setup.py": _setup_py,
        "tox.ini": _tox_ini,
    }.get(posixpath.basename(path))


def _requirements(data: bytes) -> object:
    lines = (re.sub(r"(^|\s)#.*", "", line) for line in data.decode("utf-8-sig").splitlines())
    return sorted(filter(None, map(str.strip, lines)))


def _pyproject(data: bytes) -> object:
    document = tomllib.loads(data.decode("utf-8-sig"))
    return [value_at(document, key) for key in _PYPROJECT_KEYS.split()]


def _tox_ini(data: bytes) -> object:
    """Only what is installed for the tests. A line for one more version of a package adds none."""
    deps = parse_ini(data.decode("utf-8-sig")).get("testenv", {}).get("deps", "")
    lines = (re.sub(r"^[\w!{},. -]+:\s+|(^|\s)#.*", "", line) for line in deps.splitlines())
    return {re.split(r"[<>=!~;]", line)[0].strip().lower() for line in lines} - {""}


def _setup_cfg(data: bytes) -> object:
    parser = configparser.RawConfigParser()
    parser.read_string(data.decode("utf-8-sig"))
    return {
        (section, key): value.split()
        for section in parser.sections()
        for key, value in parser.items(section)
        if section.startswith("options") and _SETUP_ARGUMENT.search(f"{section} {key}")
    }


def _setup_py(data: bytes) -> object:
    """The arguments that name dependencies, and every statement about a variable they use."""
    module = parse_python(data)
    if module is None:
        raise ValueError("setup.py does not parse")
    arguments = [
        node.value
        for node in ast.walk(module)
        if isinstance(node, ast.keyword) and (node.arg is None or _SETUP_ARGUMENT.search(node.arg))
    ]
    used = {name for argument in arguments for name in _variables(argument)}
    statements = [
        node
        for node in ast.walk(module)
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr)
        and used & _variables(node)
        and not any(inner in arguments for inner in ast.walk(node))
    ]
    return [ast.dump(node) for node in (*arguments, *statements)]


def _variables(node: ast.AST) -> set[str]:
    return {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}
