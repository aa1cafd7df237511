"""Detects how a Python project is installed and checked."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from fnmatch import fnmatch

from sandbox.recipe import TOOLS, WORKSPACE
from verifier.evidence.document import CheckName
from verifier.languages.files import Files, strings, table
from verifier.languages.python import suite_command
from verifier.languages.python.requirements import Declared, name_of
from verifier.languages.python.runners import PATH_FILE
from verifier.languages.toolchain import Detector, Toolchain
from verifier.policy import VerifierPolicy

_VENV = f"{TOOLS}/venv"
_TOOLS = re.compile(r"\b(python3?|pytest|pip3?|uv|poetry|tox|mypy|ruff|flake8)\b")
_MARKERS = """pyproject.toml setup.py setup.cfg requirements.txt tox.ini pytest.ini Pipfile
    manage.py"""
_PYTEST_PLUGINS = {
    r"--cov\b|\bcoverage\.exceptions": "pytest-cov",
    r"\s-n ?(auto|logical|\d)|--numprocesses|--dist\b": "pytest-xdist",
    r"\basyncio_mode\b": "pytest-asyncio",
    r"--timeout\b|\btimeout\W+\d": "pytest-timeout",
    r"DJANGO_SETTINGS_MODULE|django_settings_module": "pytest-django",
    r"--benchmark-": "pytest-benchmark",
}
_ENV = {
    "UV_COMPILE_BYTECODE": "1",
    "UV_PROJECT_ENVIRONMENT": _VENV,
    "UV_NO_SYNC": "1",  # `uv run pytest` must not reach for the network
}
# Many setup.py files carry on when the compiler fails, which would leave the base's module in use.
_REBUILD = """\
built=$(git ls-files --others '*.cpython-*.so' '*.abi3.so' | grep -v -e -packages/ -e ^build/)
rm -f $built
log=$(python {setup} --quiet build_ext --inplace --force 2>&1) || {{ echo "$log"; exit 1; }}
for module in $built; do
  [ -e "$module" ] || ! echo "$log" | grep -E '(^|: )(fatal )?error: ' || exit 1
done"""


def _is_used(files: Files, policy: VerifierPolicy) -> bool:
    if any(name in files for name in _MARKERS.split()) or _TOOLS.search(policy.all_commands):
        return True
    return any(name.endswith(".py") and files.is_test(name) for name in files.names)


def _detect(files: Files, policy: VerifierPolicy) -> Toolchain:
    custom_image = policy.environment.image is not None
    declared = Declared(files)
    # Only our own image is sure to have uv.
    add = "python -m pip install" if custom_image else "uv pip install"
    test = suite_command.command(files, declared)
    checks = {"test": test, **dict(_static_checks(files, declared))}
    manager, locks = _manager(files, declared, custom_image)
    install = list(manager[1:] or _pip_steps(files, declared, add))
    tools = {command.split()[0] for command in checks.values()}
    helpers = [r for r in declared.everything if name_of(r) in tools and ";" not in r]
    if "build" in checks:
        helpers += [*declared.build_requirements, "build"]
    if helpers:
        # If a tool does not install, its check is listed as not run.
        install.append(f"{add} {shlex.join(dict.fromkeys(helpers))} || true")
    if "ruff" in tools and (pinned := declared.ruff_hook):
        # One that is there already may be the version that a pytest plugin needs.
        install.append(f"command -v ruff || {add} {pinned} || true")
    if "pytest" in f"{test} {policy.checks.test}":
        plugins = [name for use, name in _PYTEST_PLUGINS.items() if re.search(use, declared.pytest)]
        install.append(f"{add} {shlex.join(['pytest', *plugins])}")
    env = _ENV | suite_command.environment(declared)
    if any(fnmatch(name, "src/*.py") for name in files.names) and "src/__init__.py" not in files:
        # Whatever gets installed, the tree's source is what gets imported.
        env["PYTHONPATH"] = posixpath.join(WORKSPACE, files.path("src"))
    prepare = _rebuild(files, declared)
    directory = posixpath.normpath(posixpath.join(WORKSPACE, files.workdir))
    ensure_pytest = f"python -c 'import pytest' || {add} pytest || true"
    return Toolchain(
        bootstrap=(_create_environment(custom_image), _add_probe_path(), *manager[:1]),
        install=tuple(install),
        add=add,
        prepare=prepare,
        generate=() if prepare or declared.compiles else _build_hooks(files, declared),
        built_once=not prepare and declared.compiles,
        env=env,
        checks=checks,
        locks=locks,
        installs_from_lock=any(name.endswith("uv.lock") for name in locks),
        source_first={} if _source_roots(files) == ["."] else {"PYTHONPATH": directory},
        install_runner=(ensure_pytest,) if "pytest" in test else (),
    )


DETECTOR = Detector(_TOOLS, _is_used, _detect)


def _rebuild(files: Files, declared: Declared) -> tuple[str, ...]:
    """Builds the tree's own extension modules in place, where setuptools is what builds them."""
    setup_py = files.text("setup.py")
    if not (
        re.search(r"\b(ext_modules|cffi_modules|cythonize)\b", setup_py)
        or "ext-modules" in table(declared.pyproject, "tool", "setuptools")
    ):
        return ()
    setup = "setup.py" if setup_py else "-c 'from setuptools import setup; setup()'"
    return (_REBUILD.format(setup=setup),)


def _build_hooks(files: Files, declared: Declared) -> tuple[tuple[str, str], ...]:
    """An editable install into a throw-away folder, where the build has steps of its own."""
    hooks = table(declared.pyproject, "tool", "hatch", "build", "hooks").keys() - {"vcs"}
    if not (hooks or "cmdclass" in files.text("setup.py")):
        return ()
    options = "--quiet --no-index --no-deps --no-build-isolation --ignore-installed"
    return ((f"python -m pip install {options} --prefix /tmp/editable -e .", " ".join(hooks)),)


def _create_environment(custom_image: bool) -> str:
    if custom_image:
        create = f"python3 -m venv --system-site-packages {_VENV}"
        return f"{create} || {create} --without-pip"
    # The project's own choice of interpreter if it can be had, or else the image's.
    return (
        f"uv venv --quiet --seed {_VENV} || "
        f"uv venv --quiet --seed --clear --no-project --python /usr/bin/python3 {_VENV}"
    )


def _add_probe_path() -> str:
    return (
        f"for packages in {_VENV}/lib/*/site-packages; do "
        f'echo {shlex.quote(PATH_FILE)} >"$packages/proofpatch.pth"; done'
    )


def _manager(
    files: Files, declared: Declared, custom_image: bool
) -> tuple[tuple[str, ...], dict[str, str]]:
    """For a locked project: the step that provides its tool, the one that installs, its lock."""

    def provide(tool: str) -> str:
        if not custom_image:
            home = f"UV_TOOL_DIR={TOOLS}/tools UV_TOOL_BIN_DIR={TOOLS}/bin"
            return f"command -v {tool} || {home} uv tool install --quiet {tool}"
        home = f"{TOOLS}/tools/{tool}"
        return (
            f"command -v {tool} || {{ python3 -m venv {home} && {home}/bin/pip install {tool} "
            f"&& ln -s {home}/bin/{tool} {TOOLS}/bin; }}"
        )

    if lock := files.nearest("uv.lock"):
        options = [f"--extra={name}" for name in declared.test_extras]
        options += [f"--group={name}" for name in declared.test_groups]
        python = f"--python {_VENV}/bin/python"
        sync = f"uv sync --frozen --inexact {python} {shlex.join(options)}".strip()
        return (provide("uv"), sync), {lock: f"uv lock {python}"}
    poetry = table(declared.pyproject, "tool", "poetry")
    if "poetry.lock" in files or poetry.get("package-mode") is False:
        options = [f"--extras={name}" for name in declared.test_extras]
        options += [f"--with={name}" for name in table(poetry, "group") if "test" in name]
        install = f"poetry install --no-interaction --compile {shlex.join(options)}".strip()
        # Poetry refuses a lock file that is out of date, and an application has no root package.
        step = f"{install} || {{ poetry lock && {install} --no-root; }}"
        locks = {"poetry.lock": "poetry lock"} if "poetry.lock" in files else {}
        return (provide("poetry"), step), locks
    return (), {}


def _pip_steps(files: Files, declared: Declared, add: str) -> Iterator[str]:
    if not declared.is_package and (needed := declared.for_application()):
        yield f"{add} {shlex.join(needed)}"
    if declared.is_package:
        # A clone without history or tags has no version for setuptools-scm and its like to find.
        editable = f"{add} -e ."
        yield f"{editable} || SETUPTOOLS_SCM_PRETEND_VERSION=0.0.0 {editable}"
    elif dependencies := strings(table(declared.pyproject, "project").get("dependencies")):
        yield f"{add} {shlex.join(dependencies)}"
    # What the tests need is a guess, and old pins may not install. The base's run will tell.
    for arguments in dict.fromkeys(map(tuple, declared.for_tests())):
        step = f"{add} {shlex.join(arguments)}"
        if each := declared.one_by_one(arguments):
            # An installer takes all or nothing, so one bad pin would lose all the others.
            unpinned = f'{add} "${{wanted%%[<>=!~;]*}}"'
            step += f' || for wanted in {shlex.join(each)}; do {add} "$wanted" || {unpinned}; done'
        yield f"{step} || true"


def _static_checks(files: Files, declared: Declared) -> Iterator[tuple[CheckName, str]]:
    tools = table(declared.pyproject, "tool")
    sections = {**files.ini("tox.ini"), **declared.setup_cfg, **files.ini("mypy.ini")}
    sections |= files.ini(".mypy.ini")
    if "mypy" in tools or "mypy" in sections:
        settings = table(tools, "mypy") or table(sections, "mypy")
        scoped = not {"files", "packages", "modules"}.isdisjoint(settings)
        yield "typecheck", "mypy" if scoped else f"mypy {shlex.join(_source_roots(files))}"
    if "ruff" in tools or "ruff.toml" in files or ".ruff.toml" in files:
        yield "lint", "ruff check --no-fix --output-format=concise ."
    elif "flake8" in sections or ".flake8" in files:
        yield "lint", "flake8"
    if declared.is_package:
        yield "build", "python -m build --wheel --no-isolation -x --outdir /tmp/dist"


def _source_roots(files: Files) -> list[str]:
    if any(fnmatch(name, "src/*.py") for name in files.names):
        return ["src"]
    packages = (name for name in files.names if re.fullmatch(r"[^/]+/__init__\.py", name))
    return [posixpath.dirname(name) for name in packages if not files.is_test(name)] or ["."]
