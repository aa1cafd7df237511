import json

import pytest

from tests.support.cart import CART
from tests.support.workflows import matrix, sets_up, workflow

FROM_MATRIX = sets_up("python", "${{ matrix.python }}")


def requires(specifier):
    return {"pyproject.toml": f'[project]\nname = "a"\nrequires-python = "{specifier}"\n'}


def node(**keys):
    package = json.dumps({"scripts": {"test": "node --test"}, **keys})
    return {"package.json": package, "a.test.js": ""}


def chosen(found):
    """The versions to install, which are none for the image's own, and who asked for them."""
    return [v for runtime in found.recipe.runtimes for v in runtime.versions], found.facts[0].source


@pytest.mark.parametrize(
    ("files", "versions", "source"),
    [
        ({}, [], "the default image"),
        (requires(">=3.9"), [], "pyproject.toml"),
        (requires(">=3.12"), ["3.12"], "pyproject.toml"),
        (requires(">=3.8,<3.11"), ["3.10"], "pyproject.toml"),
        (
            {"pyproject.toml": '[tool.poetry.dependencies]\npython = "^3.13"'},
            ["3.13"],
            "pyproject.toml",
        ),
        ({".python-version": "\ufeff3.13.1\r\n"}, ["3.13.1", "3.13"], ".python-version"),
        ({".python-version": "pypy3.10\n"}, [], "the default image"),
        ({".python-version": "3.9"} | requires(">=3.12"), ["3.12"], "pyproject.toml"),
        ({".tool-versions": "ruby 3.3.0\npython 3.12\n"}, ["3.12"], ".tool-versions"),
        ({"mise.toml": '[tools]\npython = {version = "3.14"}'}, ["3.14"], "mise.toml"),
        (
            workflow(FROM_MATRIX, "pytest", **matrix(python=["3.10", "3.14", "3.13", "3.15-dev"])),
            ["3.13"],
            ".github/workflows/ci.yml, job test",
        ),
        (
            workflow(sets_up("python", "3.13"), "ruff check", name="lint"),
            [],
            "the default image",
        ),
        (
            workflow(sets_up("python", "3.13"), file="copilot-setup-steps.yml", name="steps"),
            ["3.13"],
            ".github/workflows/copilot-setup-steps.yml, job steps",
        ),
        (
            {".devcontainer.json": '{\n// ours\n"image": "x/python:1-3.12-bookworm",}'},
            ["3.12"],
            ".devcontainer.json",
        ),
    ],
)
def test_python(project, files, versions, source):
    assert chosen(project(CART | files)) == (versions, source)


@pytest.mark.parametrize(
    ("files", "versions"),
    [
        (node(engines={"node": ">= 18"}), []),
        (node(engines={"node": "^20.11 || >=24"}), ["24"]),
        (node(engines={"node": "20.11.0"}), ["20.11.0", "20"]),
        (node(engines={"node": "whatever"}), []),
        (node(volta={"node": "24.1.0"}), ["24.1.0", "24"]),
        (node() | {".nvmrc": "v24 # current\n"}, ["24"]),
        (node(engines={"node": ">=20"}) | {".nvmrc": "22.04"}, ["22.4", "22"]),
        (node() | {".nvmrc": "lts/iron"}, ["20"]),
        (node() | workflow(sets_up("node", "24.x"), "npm test"), ["24"]),
    ],
)
def test_node(project, files, versions):
    assert chosen(project(files))[0] == versions


def test_the_policy_wins_and_its_own_image_is_left_alone(project):
    files = CART | {".python-version": "3.12"}

    assert chosen(project(files, environment={"runtimes": {"python": 3.13}})) == (
        ["3.13"],
        "the policy",
    )
    assert project(files, environment={"image": "python:3.9"}).recipe.runtimes == ()


def test_package_managers_come_at_the_declared_version(project):
    pnpm = {"uses": "pnpm/action-setup@v4", "with": {"version": "9.1"}}
    locked = node() | {"pnpm-lock.yaml": ""} | workflow(pnpm, "pnpm test")
    uv = CART | {"pyproject.toml": '[tool.uv]\nrequired-version = "==0.9.5"'}

    assert project(locked).recipe.setup[0].endswith("pnpm@9.1")
    assert "uv==0.9.5" in project(uv).recipe.setup[0]
