import subprocess

import pytest

DJANGO_APP = {"setup.py": "setup(install_requires=['Django'])", "tests/test_a.py": ""}
FROM_TAGS = """\
build-system.requires = ["setuptools-scm"]
project.name = "a"
[project.optional-dependencies]
"""
MATRIX = """\
[tox]
envlist =
    docs  # has its own section
    py{310,311,312}-dj{42, 50}
    py311-djmain, py311-dj50-oldest, py312-dj60
[base]
deps = shared
[testenv]
deps =
    {[base]deps}
    dj42: Django<5
    dj{50,51}: Django>=5,<5.2
    dj60: Django>=6
    djmain: https://example.com/main.tar.gz
    oldest: old==1
    !djmain: rest
    py27, py310: backport
    -r{toxinidir}/more.txt
    {unknown}
[testenv:docs]
"""


def tox(commands, more=""):
    return {"tox.ini": f"[testenv]\ncommands = {commands}\n{more}"}


@pytest.mark.parametrize(
    ("files", "arguments"),
    [
        ({"tox.ini": MATRIX}, "shared 'Django>=5,<5.2' rest -rmore.txt"),
        ({"setup.cfg": "[tox:tox]\n[testenv]\ndeps = a"}, "a"),
        ({"pyproject.toml": '[tool.tox]\nlegacy_tox_ini = "[testenv]\\ndeps = a"'}, "a"),
        ({"pyproject.toml": '[tool.tox.env_run_base]\ndeps = ["a", "b"]'}, "a b"),
        (
            {
                "tox.toml": '[env_run_base]\ndependency_groups = ["ci"]',
                "pyproject.toml": '[dependency-groups]\nci = ["a"]',
            },
            "a",
        ),
        (
            {"pyproject.toml": '[tool.hatch.envs.default]\ndependencies = ["pytest", "a"]'},
            "pytest a",
        ),
        ({"pyproject.toml": FROM_TAGS + 'test = ["pytest", "b>1"]'}, "pytest 'b>1'"),
        ({"pyproject.toml": FROM_TAGS + 'test = ["pytest", "a[more]"]'}, "-e '.[test]'"),
        ({"manage.py": "", "requirements/base.txt": "a"}, "-r requirements/base.txt"),
        (
            {"Pipfile": '[packages]\na="*"\nb={version="<2", extras=["c"]}\nd={git=""}'},
            "a 'b[c]<2'",
        ),
    ],
)
def test_what_is_installed(project, files, arguments):
    steps = [step.partition(" || ")[0] for step in project(files).recipe.setup]
    assert f"uv pip install {arguments}" in steps


def installed_despite_a_rotten_pin(project, files):
    step = next(step for step in project(files).recipe.setup if "test-requirements" in step)
    installer = 'uv() { shift 2; case "$*" in -r* | *==0.1) return 1; esac; echo "$*"; }'
    script = f"{installer}\n{step}"
    return subprocess.check_output(["sh", "-c", script], text=True).splitlines()


def test_a_pin_that_no_longer_installs_costs_only_its_version(project):
    listed = "a==2\nrotten==0.1  # old\n-r more/b.txt\nc @ https://example.com/c.zip"
    files = {"setup.py": "", "test-requirements.txt": listed, "more/b.txt": "b>1"}
    assert installed_despite_a_rotten_pin(project, files) == ["a==2", "rotten", "b>1"]


def test_names_from_a_private_index_are_not_sought_on_the_public_one(project):
    files = {"setup.py": "", "test-requirements.txt": "--index-url https://example.com\nours"}
    assert installed_despite_a_rotten_pin(project, files) == []


@pytest.mark.parametrize(
    ("files", "command"),
    [
        (
            DJANGO_APP | tox("coverage run -m django test --settings=a.b {posargs}"),
            "python -m django test --settings=a.b",
        ),
        (DJANGO_APP | tox("django-admin test {posargs:tests}"), "python -m django test tests"),
        (
            DJANGO_APP | {"t/manage.py": ""} | tox("{envpython} {toxinidir}/t/manage.py test a"),
            "python t/manage.py test a",
        ),
        (DJANGO_APP | {"runtests.py": ""}, "python runtests.py"),
        (DJANGO_APP | {"tests/settings.py": ""}, "python -m django test --settings=tests.settings"),
        (DJANGO_APP | {"tests/settings.py": "", "tests/conftest.py": ""}, "python -m pytest"),
        (DJANGO_APP | {"example/manage.py": ""}, "python -m pytest"),
        ({"requirements.txt": "Django", "site/manage.py": ""}, "cd site && python manage.py test"),
        ({"tests/test_a.py": "", "tests/settings.py": ""}, "python -m pytest"),
        (
            {"a/b.py": ""} | tox("pytest -v --cov a --doctest-modules {posargs:a/ missing}"),
            "python -m pytest --doctest-modules a/",
        ),
        (tox("pytest --ds a.b"), "python -m pytest --ds=a.b"),
        (tox("pytest --doctest-modules", "changedir = docs"), "python -m pytest"),
        ({"tests/test_a.py": "def load_tests(*_): ..."}, "python -m unittest discover -s tests"),
        ({"tests/test_a.py": "def load_tests(*_): ...\ndef test_a(): ..."}, "python -m pytest"),
    ],
)
def test_test_command(project, files, command):
    assert project(files).commands["test"] == command


def test_django_settings_come_from_tox(project):
    settings = "setenv =\n  DJANGO_SETTINGS_MODULE = a.b\n  PYTHONWARNINGS = error"
    found = project(DJANGO_APP | tox("", settings))

    assert found.commands["test"] == "python -m django test"
    assert found.recipe.run_env == {"DJANGO_SETTINGS_MODULE": "a.b"}


@pytest.mark.parametrize(
    ("files", "rebuilt", "built_once"),
    [
        ({"setup.py": "setup(cffi_modules=[])"}, True, False),
        ({"pyproject.toml": "[tool.setuptools]\next-modules = []"}, True, False),
        ({"pyproject.toml": '[build-system]\nrequires = ["maturin"]'}, False, True),
        ({"setup.py": "setup()", "examples/a.c": ""}, False, False),
    ],
)
def test_compiled_modules(project, files, rebuilt, built_once):
    found = project(files)
    assert (bool(found.recipe.prepare), found.built_once) == (rebuilt, built_once)


def test_the_ruff_that_pre_commit_pins_is_a_last_resort(project):
    hooks = "- repo: a/ruff-pre-commit\n  rev: 'v0.5.0'"
    found = project({"pyproject.toml": "[tool.ruff]", ".pre-commit-config.yaml": hooks})
    assert "command -v ruff || uv pip install ruff==0.5.0 || true" in found.recipe.setup
