"""Finding a repository's projects, and choosing those that a change calls for."""

import json

import pytest

from app.policy import parse_policy
from sandbox.errors import SetupFailed
from tests.support.cart import CART
from tests.support.repos import edit
from verifier.policy import VerifierPolicy
from verifier.projects.resolve import resolve_projects
from verifier.projects.scope import scopes
from verifier.projects.together import joint_recipe


def package(folder, *needs, test="node --test", **keys):
    name, dependencies = folder.rpartition("/")[2], dict.fromkeys(needs, "*")
    about = {"name": name, "scripts": {"test": test} if test else {}, "dependencies": dependencies}
    tests = {f"{folder}/a.test.js": ""} if test else {}
    return {f"{folder}/package.json": json.dumps(about | keys), f"{folder}/a.js": "", **tests}


def uv_member(name, *needs):
    about = f'[project]\nname = "{name}"\ndependencies = {json.dumps(needs)}\n'
    return {f"libs/{name}/pyproject.toml": about, f"libs/{name}/tests/test_a.py": ""}


APP = {f"backend/{name}": text for name, text in CART.items()} | {"backend/requirements.txt": ""}
APP |= package("frontend") | package("examples/demo")
MEMBERS = package("p/types", test=None) | package("p/core", "types") | package("p/cli", "core")
MEMBERS |= package("p/alone")
NPM = MEMBERS | {"package.json": '{"workspaces": ["p/*"], "scripts": {"test": "npm test -ws"}}'}
PNPM = MEMBERS | {"package.json": "{}", "pnpm-workspace.yaml": "packages: ['./p/**', '!p/alone']"}
OUTER = {"package.json": '{"scripts": {"test": "node --test"}}', "a.test.js": ""}
CHAIN = package("a") | package("b", x="file:../a") | package("c", x="link:../b")
UV = uv_member("core") | uv_member("api", "core>=1") | {"uv.lock": ""}
UV |= {"pyproject.toml": '[tool.uv.workspace]\nmembers = ["libs/*"]\n'}


@pytest.mark.parametrize(
    ("files", "changed", "required", "dependents"),
    [
        (APP, ["backend/cart.py", "README.md"], ["backend"], []),
        (APP, ["backend/cart.py", "frontend/a.js"], ["backend", "frontend"], []),
        (NPM, ["p/core/a.js"], ["p/core"], ["p/cli"]),
        (NPM, ["p/core/a.test.js"], ["p/core"], []),
        (NPM, ["p/types/a.js"], [], ["p/core", "p/cli"]),
        (NPM, ["p/cli/package.json", "package-lock.json"], ["p/cli"], []),
        (NPM, ["package-lock.json"], [], ["p/alone", "p/core", "p/cli"]),
        (PNPM, ["p/core/a.js"], ["p/core"], ["p/cli"]),
        (UV, ["libs/core/core.py"], ["libs/core"], ["libs/api"]),
        (NPM, ["p/cli/a.js", "settings.json"], ["p/cli"], ["p/alone", "p/core"]),
        (APP, ["frontend/a.js", "shared/rates.json"], ["frontend"], ["backend"]),
        (APP, ["frontend/a.js", ".github/workflows/ci.yml"], ["frontend"], []),
        (CART | package("web"), ["pyproject.toml", "web/a.js"], [".", "web"], []),
        (package("core") | OUTER, ["core/a.js"], ["core"], ["."]),
        (CHAIN, ["a/a.js"], ["a"], ["b", "c"]),
    ],
)
def test_what_a_change_calls_for(projects, files, changed, required, dependents):
    chosen, _ = scopes(projects(files), changed, files)

    assert [scope.project.path for scope in chosen if scope.required] == required
    assert [scope.project.path for scope in chosen if not scope.required] == dependents


def test_a_workspace_is_installed_once_from_its_root(projects):
    found = projects(NPM)

    assert {(each.recipe.setup_dir, each.recipe.for_setup.key()) for each in found} == {
        (".", joint_recipe(found).for_setup.key())
    }
    assert "--all-packages" in " ".join(projects(UV)[0].recipe.setup)


def test_one_runner_at_the_root_makes_one_project(projects):
    root = {
        "workspaces": ["p/*"],
        "scripts": {"test": "vitest"},
        "devDependencies": {"vitest": "*"},
    }
    files = package("p/a", test="jest") | {"package.json": json.dumps(root)}

    assert [(each.path, each.name) for each in projects(files)] == [(".", None)]


def test_two_languages_in_one_folder_are_two_projects(projects):
    files = CART | {"package.json": '{"scripts": {"test": "node --test"}}', "js/a.test.js": ""}
    [scope], _ = scopes(projects(files), ["js/a.js"], files)

    assert scope.project.name == "the root (JavaScript)"


def test_a_policy_that_names_a_check_describes_one_project(projects):
    assert [each.path for each in projects(APP, checks={"test": "make test"})] == ["."]


@pytest.mark.parametrize(
    "listed",
    [
        "[frontend, {path: backend/, checks: {test: make}, environment: {services: redis}}]",
        "{frontend: , backend: {checks: {test: make}, environment: {services: {redis: 7}}}}",
        "[frontend, backend: {checks: {test: make}, environment: {services: [redis: {port: 1}]}}]",
    ],
)
def test_each_listed_project_may_have_its_own_keys(checkpoint, listed):
    policy = parse_policy(f"checks: {{timeout: 5}}\nprojects: {listed}".encode())
    stored = VerifierPolicy.model_validate(policy.model_dump(include={"checks", "projects"}))
    frontend, backend = resolve_projects(checkpoint, edit(checkpoint, None, APP), stored)

    assert (frontend.test_command, frontend.recipe.services) == ("node --test", ())
    assert (backend.path, backend.test_command, backend.checks.timeout) == ("backend", "make", 5)
    assert [service.name for service in backend.recipe.services] == ["redis"]


def test_a_listed_folder_must_exist_and_may_be_a_pattern(projects):
    assert [each.path for each in projects(NPM, projects=["p/c*"])] == ["p/cli", "p/core"]
    with pytest.raises(SetupFailed, match="bakend, and there is no such folder"):
        projects(APP, projects=["bakend"])
