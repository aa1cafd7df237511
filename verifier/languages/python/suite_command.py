"""The command that runs a Python project's tests."""

import posixpath
import re
import shlex
from fnmatch import fnmatch

from verifier.languages.files import Files
from verifier.languages.job import Job
from verifier.languages.python.requirements import Declared, name_of
from verifier.patch.paths import is_inside

_SETTINGS_VARIABLE = "DJANGO_SETTINGS_MODULE"
_RUNNER_SCRIPTS = ("runtests.py", "run_tests.py", "tests/runtests.py")
_FOR_PYTEST = ("test_*.py", "*_test.py", "conftest.py")
_TAKES_A_VALUE = (
    r"(?m)^(--(?:ds|doctest-glob|ignore|ignore-glob|deselect|rootdir|cov[\w-]*))\n(?!-)"
)
# The options that leave out what cannot run, or take in more.
_SELECTS = r"-[mk]not |--(ignore|ignore-glob|deselect)=|--doctest-"
_NOT_UNIT_TESTS = re.compile(r"(?i)(integration|e2e|bench|example|docs?\b)[^/]*/|^conftest\.py")
# Each file that is read costs a call to git.
_MAX_MODULES_READ = 20


def from_job(files: Files, declared: Declared, job: Job) -> str | None:
    """The job's own test command, without its wrappers and the options for its reports."""
    if not (test := job.test) or (folder := test.path(".", files.workdir)).startswith(".."):
        return None
    there, words = files.at(test.directory), [word for word in test.words if "$" not in word]
    suite = [name for name in files.names if name.endswith(".py") and files.is_test(name)]
    found = _django_in(there, words)
    if not found and (given := _after_pytest(words)) is not None:
        # A job that splits the suite among several commands or rows names only part of it here.
        is_whole = sum(_after_pytest(list(c.words)) is not None for c in job.commands) == 1
        options = [word for word in given if is_whole and re.match(_SELECTS, word)]
        options += [word for word in given if word.startswith("--ds=")]
        paths = [w for w in given if any(is_inside(n, test.path(w, files.workdir)) for n in suite)]
        covered = [test.path(word, files.workdir) for word in paths] or [folder]
        rest = (name for name in suite if not any(is_inside(name, path) for path in covered))
        if not all(map(_NOT_UNIT_TESTS.search, rest)):
            # Another job may run the rest. Only what hardly runs without a network is left out.
            paths, folder, options = [], ".", options if folder == "." else []
        if (
            options
            or folder != "."
            or (paths not in ([], ["."]) and "testpaths" not in declared.pytest)
        ):
            found = shlex.join(["python", "-m", "pytest", *options, *paths])
    if not there.names:
        return None
    return found and (found if folder == "." else f"cd {shlex.quote(folder)} && {found}")


def command(files: Files, declared: Declared) -> str:
    pytest = shlex.join(["python", "-m", "pytest", *_pytest_options(files, declared)])
    named = {name_of(requirement) for requirement in declared.everything}
    if declared.pytest or named & {"pytest", "pytest-django"}:
        return pytest
    if django := _django(files, declared):
        return django
    modules = [name for name in files.names if fnmatch(posixpath.basename(name), "test*.py")]
    suits_pytest = any(fnmatch(posixpath.basename(n), p) for n in files.names for p in _FOR_PYTEST)
    if not modules or (suits_pytest and not _loads_own_tests(files, modules)):
        return pytest
    # Named as only unittest finds them, such as tests.py.
    directory = posixpath.dirname(min(modules, key=lambda name: name.count("/")))
    if directory and f"{directory}/__init__.py" not in files:
        return f"python -m unittest discover -s {shlex.quote(directory)}"
    return "python -m unittest discover -s src" if directory[:4] == "src/" else "python -m unittest"


def _pytest_options(files: Files, declared: Declared) -> list[str]:
    """The options in tox's command without which tests would be left out or could not start."""
    for words in declared.tox.commands:
        given = _after_pytest(words) or []
        options = [w for w in given if re.match(r"--ds=|--doctest-", w) and "{" not in w]
        if options:
            options += [word for word in given if word.startswith("--ignore=")]
            return options + [word for word in given if _exists(files, word)]
    return []


def _after_pytest(words: list[str]) -> list[str] | None:
    """pytest's arguments in a command, each option joined to its value. None if it is not run."""
    start = next((at for at, word in enumerate(words) if word in ("pytest", "py.test")), None)
    if start is None or "install" in words[:start]:
        return None
    text = re.sub(_TAKES_A_VALUE, r"\1=", "\n".join(words[start + 1 :]))
    return re.sub(r"(?m)^-([mk])\n", r"-\1", text).splitlines()


def _exists(files: Files, path: str) -> bool:
    return path in files or any(n.startswith(f"{posixpath.normpath(path)}/") for n in files.names)


def _django(files: Files, declared: Declared) -> str | None:
    """Django's own test command, since pytest cannot run a suite that was not written for it."""
    if "manage.py" in files:
        return "python manage.py test"
    for words in declared.tox.commands:
        if found := _django_in(files, words):
            return found
    if not declared.mentions("django"):
        return None
    if script := next((name for name in _RUNNER_SCRIPTS if name in files), None):
        return f"python {script}"
    if _SETTINGS_VARIABLE in declared.tox.env:
        return "python -m django test"
    if any(posixpath.basename(name) == "conftest.py" for name in files.names):
        return None
    nearest_first = sorted(files.names, key=lambda name: name.count("/"))
    for name in nearest_first:
        if re.fullmatch(r"(\w+/)*(test_)?settings\.py", name) and files.is_test(name):
            module = name.removeprefix("src/").removesuffix(".py").replace("/", ".")
            return f"python -m django test --settings={module}"
    for name in nearest_first:
        if re.fullmatch(r"(?!example|demo|sample)[\w-]+/manage\.py", name):
            return f"cd {posixpath.dirname(name)} && python manage.py test"
    return None


def _django_in(files: Files, words: list[str]) -> str | None:
    """`coverage run -m django test --settings=a`, and the like, without the wrapper."""
    for at, word in enumerate(words):
        rest = words[at + 1 :]
        if rest[:1] != ["test"] or any("{" in argument for argument in rest):
            continue
        if re.fullmatch(r"django|(.*/)?django-admin(\.py)?", word):
            return shlex.join(["python", "-m", "django", *rest])
        if posixpath.basename(word) == "manage.py" and word in files:
            return shlex.join(["python", posixpath.normpath(word), *rest])
    return None


def _loads_own_tests(files: Files, modules: list[str]) -> bool:
    """pytest ignores `load_tests`, which is how a unittest suite takes in its doctests."""
    likely_first = sorted(modules, key=lambda name: "doc" not in name)[:_MAX_MODULES_READ]
    packages = {posixpath.join(posixpath.dirname(name), "__init__.py") for name in likely_first}
    text = "\n".join(files.text(name) for name in [*likely_first, *packages])
    # Plain functions and classes are tests only to pytest.
    for_pytest = re.search(r"(?m)^(def test|class Test\w*:|(import|from) pytest)", text)
    return bool(re.search(r"(?m)^def load_tests\(", text)) and not for_pytest
