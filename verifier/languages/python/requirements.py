"""The many places where a Python project says what its tests need."""

import ast
import posixpath
import re
from collections.abc import Iterable, Sequence
from typing import Any

from verifier.languages.files import Files, strings, table
from verifier.languages.python import tox
from verifier.languages.python.manifests import is_requirements
from verifier.languages.python.syntax import parse_python

_FOR_TESTS = re.compile(r"(?i)(.*[-_./])?(unit)?test(s|ing)?([-_.](requirements|txt|in))*")
_FOR_DEVELOPMENT = re.compile(
    r"(?i)(.*[-_./])?(dev(el|elop|elopment)?|local)([-_.](requirements|txt))*"
)
_FOR_APPLICATION = ("requirements.txt", "requirements/base.txt", "requirements/common.txt")
_NATIVE_BUILDER = re.compile(r"(?i)meson|scikit.build|maturin|cmake|cython|rust|pybind|nanobind")
_VERSION_FROM_TAGS = re.compile(r"(?i)[-_](scm|vcs)\b|versioneer|versioningit|dynamic.versioning")
_RUFF_HOOK = re.compile(r"ruff-pre-commit\S*\s+rev: *(?:\w+ +# frozen: )?['\"]?v(\d[\d.]*)")
_PLAIN = re.compile(r"[A-Za-z0-9][^@/:]*")
_MAX_ONE_BY_ONE = 60


def name_of(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement.strip(), maxsplit=1)[0].lower().replace("_", "-")


class Declared:
    def __init__(self, files: Files, python: str) -> None:
        self._files = files
        self.pyproject = files.toml("pyproject.toml")
        self.setup_cfg = files.ini("setup.cfg")
        self.tox = tox.read(files, python)
        self._setup_py = _setup_lists(files.text("setup.py"))
        self._poetry = table(self.pyproject, "tool", "poetry")
        self.groups = table(self.pyproject, "dependency-groups")
        self.extras = {
            **{name: got for name, got in self._setup_py.items() if name != "tests_require"},
            **{k: _lines(v) for k, v in table(self.setup_cfg, "options.extras_require").items()},
            **table(self._poetry, "extras"),
            **table(self.pyproject, "project", "optional-dependencies"),
        }
        self._requirement_files = [
            name
            for name in files.names
            if is_requirements(name) and name.endswith(".txt") and name.count("/") < 2
            if not name.startswith(("doc", "example"))
        ]
        self.test_extras = _for_tests(self.extras)
        self.test_groups = _for_tests(self.groups)

    @property
    def name(self) -> str:
        about = table(self.pyproject, "project") or table(self.setup_cfg, "metadata")
        return name_of(str((about or self._poetry).get("name", "")))

    @property
    def is_package(self) -> bool:
        if "setup.py" in self._files or "metadata" in self.setup_cfg or self._poetry:
            return True
        return ("build-system" in self.pyproject and "project" in self.pyproject) or self._is_flit

    @property
    def _is_flit(self) -> bool:
        return bool(table(self.pyproject, "tool", "flit", "metadata"))

    @property
    def build_requirements(self) -> list[str]:
        return strings(table(self.pyproject, "build-system").get("requires")) or ["setuptools"]

    @property
    def compiles(self) -> bool:
        poetry_script = "build" in self._poetry
        return poetry_script or any(map(_NATIVE_BUILDER.search, self.build_requirements))

    @property
    def ruff_hook(self) -> str | None:
        """Ruff's version from pre-commit, which is the only place where many projects pin it."""
        found = _RUFF_HOOK.search(self._files.text(".pre-commit-config.yaml"))
        return f"ruff=={found[1]}" if found else None

    def mentions(self, package: str) -> bool:
        """Among the dependencies of any kind, as far as a search of their text can tell."""
        texts = [self._files.text("setup.py"), str(self.setup_cfg), str(self.pyproject)]
        return bool(re.search(rf"(?i)\b{package}\b", " ".join(texts + self.everything)))

    @property
    def pytest(self) -> str:
        """The text of pytest's settings, wherever they are."""
        found = [table(self.pyproject, "tool", "pytest"), self.setup_cfg.get("tool:pytest")]
        found.append(self._files.ini("tox.ini").get("pytest"))
        text = " ".join(str(settings) for settings in found if settings).replace("'", " ")
        return text + self._files.text("pytest.ini") + self._files.text("pytest.toml")

    @property
    def everything(self) -> list[str]:
        """Each requirement that is declared for any purpose, the first mention of a name only."""
        lists = [strings(got) for got in (*self.extras.values(), *self.groups.values())]
        lists += [_lines(self._files.text(name)) for name in self._requirement_files]
        lists.append(self.tox.deps)
        lists += [_lines(section.get("deps", "")) for section in self.tox.sections.values()]
        lists += [self._pipfile("packages"), self._pipfile("dev-packages")]
        lists += [self._poetry_group(name) for name in ("dev", *table(self._poetry, "group"))]
        first: dict[str, str] = {}
        for requirement in (requirement for found in lists for requirement in found):
            first.setdefault(name_of(requirement), requirement)
        return list(first.values())

    def for_application(self) -> list[str]:
        """Arguments for the installer, where the project is not a package."""
        listed = next((name for name in _FOR_APPLICATION if name in self._files), None)
        return ["-r", listed] if listed else self._pipfile("packages")

    def one_by_one(self, arguments: Sequence[str]) -> list[str]:
        """The plain requirements behind these arguments, unless they name an index of their own."""
        lines = self._behind(" ".join(arguments)) if arguments[0] == "-e" else []
        words = iter(() if lines else arguments)
        for word in words:
            lines += self._behind(f"{word} {next(words, '')}" if word in ("-r", "-c") else word)
        if any(re.match(r"-[if]|--(extra-|no-)?index|--find-links", line) for line in lines):
            return []
        plain = filter(_PLAIN.fullmatch, lines)
        return list(dict.fromkeys(plain))[:_MAX_ONE_BY_ONE]

    def _behind(self, line: str, directory: str = "", depth: int = 0) -> list[str]:
        if extra := re.fullmatch(r"-e \.\[(.+)\]", line):
            # Poetry's extras are bare names, whose source is written elsewhere.
            listed = [] if self._poetry else strings(self.extras.get(extra[1]))
            return [requirement for requirement in listed if name_of(requirement) != self.name]
        included = re.fullmatch(r"(?:-r|--requirement)[ =]*(\S+)", line)
        if not included or depth > 2:
            return [line]
        path = posixpath.join(directory, included[1])
        lines = _lines(self._files.text(path))[:_MAX_ONE_BY_ONE]
        return [r for one in lines for r in self._behind(one, posixpath.dirname(path), depth + 1)]

    def for_tests(self) -> list[list[str]]:
        """Arguments for the installer. Development lists are heavy, and used as a last resort."""
        if found := self._lists(_FOR_TESTS) + self._tox() + self._hatch():
            return self._unpackaged() + found
        found = self._lists(_FOR_DEVELOPMENT)
        if self.is_package and "requirements.txt" in self._files:
            found.insert(0, ["-r", "requirements.txt"])
        return found

    def _unpackaged(self) -> list[list[str]]:
        """A package may keep its dependencies in requirements.txt, unless that lists its tools."""
        declares = "dependencies" in str(self.pyproject) or "install_requires" in (
            self._files.text("setup.py") + str(self.setup_cfg)
        )
        listed = set(map(name_of, _lines(self._files.text("requirements.txt"))))
        wanted = self.is_package and not declares and listed and listed.isdisjoint(["tox", "twine"])
        return [["-r", "requirements.txt"]] if wanted else []

    def _lists(self, purpose: re.Pattern[str]) -> list[list[str]]:
        found = [self.extra(name) for name in self.extras if purpose.fullmatch(name)]
        found += [self.group(name) for name in self.groups if purpose.fullmatch(name)]
        found += [["-r", name] for name in self._requirement_files if purpose.fullmatch(name)]
        poetry_groups = dict.fromkeys(("dev", *table(self._poetry, "group")))
        found += [self._poetry_group(name) for name in poetry_groups if purpose.fullmatch(name)]
        if purpose is _FOR_TESTS:
            found.append(self._setup_py.get("tests_require", []))
            found.append(_lines(table(self.setup_cfg, "options").get("tests_require", "")))
        else:
            tools = table(self.pyproject, "tool")
            found.append(strings(table(tools, "uv").get("dev-dependencies")))
            found += map(strings, table(tools, "pdm", "dev-dependencies").values())
            found.append(self._pipfile("dev-packages"))
        return [arguments for arguments in found if arguments]

    def extra(self, name: str) -> list[str]:
        listed = strings(self.extras[name])
        if not self.is_package:
            return listed
        # A clone has no tags, so a version that comes from them is near zero. Resolved together
        # with that, a tool that depends on the project would get a very old version.
        from_tags = _VERSION_FROM_TAGS.search(" ".join(self.build_requirements))
        written_out = listed and name not in self._setup_py
        together = ["-e", f".[{name}]"]
        whole = listed == self.one_by_one(together)
        return listed if from_tags and written_out and whole else together

    def group(self, name: str, seen: frozenset[str] = frozenset()) -> list[str]:
        items = self.groups.get(name)
        if name in seen or not isinstance(items, list):
            return []
        included = (str(item.get("include-group")) for item in items if isinstance(item, dict))
        return strings(items) + [r for other in included for r in self.group(other, seen | {name})]

    def _poetry_group(self, name: str) -> list[str]:
        """The packages' names without versions, since Poetry's constraints are not pip's."""
        group = table(self._poetry, "group", name, "dependencies")
        return list(group or (table(self._poetry, "dev-dependencies") if name == "dev" else {}))

    def _tox(self) -> list[list[str]]:
        lines = self.tox.deps
        found = [[w for line in lines for w in (line.split() if line[0] == "-" else [line])]]
        found += [self.extra(name) for name in self.tox.names("extras") if name in self.extras]
        found += map(self.group, self.tox.names("dependency_groups"))
        return [arguments for arguments in found if arguments]

    def _pipfile(self, section: str) -> list[str]:
        """A section's requirements, without those from a private index, a path or a repository."""
        pipfile = self._files.toml("Pipfile")
        found = []
        for name, wanted in table(pipfile, section).items():
            fields = wanted if isinstance(wanted, dict) else {"version": wanted}
            if "version" in fields and fields.get("index", "pypi") == "pypi":
                extras = f"[{','.join(strings(fields['extras']))}]" if "extras" in fields else ""
                found.append(f"{name}{extras}{str(fields['version']).removeprefix('*')}")
        return found

    def _hatch(self) -> list[list[str]]:
        environments = table(self.pyproject, "tool", "hatch", "envs")
        # Hatch runs tests in its default environment, unless another is set aside for them.
        default = ["default"] if "pytest" in str(environments.get("default")) else []
        return list(filter(None, map(self._hatch_list, _for_tests(environments) or default)))

    def _hatch_list(self, name: str) -> list[str]:
        environments = table(self.pyproject, "tool", "hatch", "envs")
        own = table(environments, name)
        keys = (
            own
            if own.get("detached")
            else table(environments, str(own.get("template", "default"))) | own
        )
        return strings(keys.get("dependencies")) + strings(keys.get("extra-dependencies"))

    def all_lists(self) -> list[list[str]]:
        """Arguments for the installer, for each list of requirements of any purpose."""
        found = [*map(self.extra, self.extras), *map(self.group, self.groups)]
        found += [["-r", name] for name in self._requirement_files]
        found += map(self._poetry_group, ("dev", *table(self._poetry, "group")))
        found += map(self._hatch_list, table(self.pyproject, "tool", "hatch", "envs"))
        found += self._lists(_FOR_DEVELOPMENT)
        return [arguments for arguments in found if arguments]


def _for_tests(names: Iterable[str]) -> list[str]:
    names = list(names)
    found = [name for name in names if _FOR_TESTS.fullmatch(name)]
    return found or [name for name in names if _FOR_DEVELOPMENT.fullmatch(name)]


def _lines(text: str) -> list[str]:
    lines = (re.sub(r"(^|\s)(#|--hash).*|\\$", "", line).strip() for line in text.splitlines())
    return [line for line in lines if line]


def _setup_lists(source: str) -> dict[str, list[str]]:
    """The extras and `tests_require` of a setup.py, as far as they show without running it."""
    module = parse_python(source.encode(errors="replace"))
    found: dict[str, list[str]] = {}
    for node in ast.walk(module) if module and "_require" in source.lower() else ():
        if isinstance(node, ast.keyword) and node.arg == "tests_require":
            found["tests_require"] = _literals(node.value)
        elif isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values, strict=True):
                name: Any = getattr(key, "value", None)
                if isinstance(name, str) and (_for_tests([name]) or name in ("lint", "typing")):
                    found[name] = _literals(value)
    return found


def _literals(node: ast.expr) -> list[str]:
    return strings([getattr(item, "value", None) for item in getattr(node, "elts", [])])
