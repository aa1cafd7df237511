"""What is read from a repository's CI, devcontainer and Compose files."""

import json

import pytest

from sandbox.recipe import Service
from tests.support.cart import CART
from tests.support.workflows import matrix, workflow

POSTGRES = {"image": "postgres:16-alpine", "ports": ["5433:5432"], "env": {"POSTGRES_DB": "shop"}}
COMPOSE = """services:
  db: {image: "postgres:${PG:-15}", ports: ["6000:5432"]}
  cache: {image: redis}
  web:
    build: .
    environment: [DEBUG=0, "DATABASE_URL=postgres://ann:pw@db/shop"]
"""


def names(found):
    return [service.name for service in found.recipe.services]


def test_a_jobs_services_come_with_their_port_host_and_login(project):
    env = {"URL": "postgres://ann:pw@localhost:${{ job.services.db.ports[5432] }}/other"}
    services = {"db": POSTGRES, "search": {"image": "elasticsearch:8"}}
    found = project(CART | workflow("createdb third", "pytest", services=services, env=env))

    login = {"POSTGRES_DB": "shop", "POSTGRES_USER": "ann", "POSTGRES_PASSWORD": "pw"}
    assert found.recipe.services == (
        Service("postgres", ("16", ""), None, 5433, login, ("db",), ("other", "third")),
    )
    assert found.recipe.run_env == {"URL": "postgres://ann:pw@localhost:5433/other"}
    assert "elasticsearch:8" in [fact.value for fact in found.facts]


@pytest.mark.parametrize(
    ("step", "service"),
    [
        ({"uses": "someone/redis-github-action@1", "with": {"redis-version": "7"}}, "redis"),
        ("sudo systemctl start mysql.service", "mysql"),
        ("docker run -d -p 5432:5432 \\\n  postgis/postgis:16-3.4", "postgres"),
    ],
)
def test_other_ways_to_start_a_service(project, step, service):
    assert names(project(CART | workflow(step, "pytest"))) == [service]


def test_a_row_that_uses_sqlite_starts_no_database(project):
    services = {"db": POSTGRES, "cache": {"image": "redis"}}
    ci = workflow("pytest", services=services, **matrix(db=["sqlite", "postgresql"]))

    assert names(project(CART | ci)) == ["redis"]


def test_compose_gives_only_the_services_that_the_project_has_a_client_for(project):
    found = project(CART | {"compose.yaml": COMPOSE, "requirements.txt": "psycopg[binary]\n"})

    [service] = found.recipe.services
    assert (service.versions, service.hosts, service.port) == (("15", ""), ("db",), None)
    assert found.recipe.run_env == {"DATABASE_URL": "postgres://ann:pw@db/shop"}
    assert names(project(CART | {"compose.yaml": COMPOSE})) == []


def test_a_policy_that_starts_its_own_database_gets_no_second_one(project):
    files = CART | workflow("pytest", services={"db": POSTGRES}, env={"PGPORT": "5433"})
    own = project(files, checks={"test": "initdb /tmp/pg && pg_ctl start && pytest"})

    assert (names(own), own.recipe.run_env) == ([], {})
    assert names(project(files, environment={"services": []})) == []
    assert project(files, environment={"services": ["postgres:17"]}).recipe.services[0].port == 5433


def test_no_secret_is_taken(project):
    env = {
        "TZ": "Asia/Tokyo",
        "API_KEY": "${{ secrets.API_KEY }}",
        "MIXED": "a-${{ secrets.B || 'c' }}",
        "TOKEN": "${{ github.token }}",
        "PASTED": "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0hJ3kL6",
        "PIP_INDEX_URL": "http://localhost/simple",
    }
    found = project(CART | workflow('echo "MODE=ci" >> $GITHUB_ENV', "A=1 pytest", env=env))

    assert found.recipe.run_env == {"TZ": "Asia/Tokyo", "MODE": "ci", "A": "1"}


def test_packages_and_installs_are_read_through_actions_and_make(project):
    action = "runs:\n  steps:\n    - run: sudo apt-get install -y libxml2-dev ${{ inputs.more }}\n"
    files = CART | {
        ".github/actions/tools/action.yml": action,
        "Makefile": "deps:\n\t@pip install -U pip tox -e '.[yaml]' -r extra.txt freezegun\n",
        "extra.txt": "",
        "setup.py": "",
    }
    steps = [
        {"uses": "./.github/actions/tools", "with": {"more": "graphviz"}},
        {"run": "brew install a && pip install pyobjc", "if": "runner.os == 'macOS'"},
        "make deps",
        "pytest -x -m 'not network' --cov cart",
        "pip install coverage-badge",
    ]
    found = project(files | workflow(*steps))

    assert found.recipe.optional_packages == ("libxml2-dev", "graphviz")
    installs = [fact.value for fact in found.facts if fact.what == "install"]
    assert installs == ["-e '.[yaml]' -r extra.txt freezegun"]
    assert found.test_command == "python -m pytest '-mnot network'"


def test_the_tests_run_in_the_jobs_directory(project):
    files = {"requirements.txt": "django\n", "site/manage.py": "", "site/shop/tests.py": ""}
    step = {"run": "coverage run manage.py test --settings=ci", "working-directory": "./site"}

    assert (
        project(files | workflow(step)).test_command
        == "cd site && python manage.py test --settings=ci"
    )


def test_a_script_for_browsers_is_left_out(project):
    scripts = {"test": "npm run test:node && npm run test:e2e", "test:node": "jest --coverage"}
    package = json.dumps({"scripts": scripts | {"test:e2e": "playwright test"}})

    assert project({"package.json": package, "a.test.js": ""}).test_command == "jest"


@pytest.mark.parametrize(
    "text",
    [
        "jobs: [",
        "jobs: {a: 1, b: {steps: x, services: [1], strategy: {matrix: '${{ x }}'}}}",
        'jobs: {a: {steps: [{run: "pytest \'open"}, {uses: [1]}, {run: echo >> $GITHUB_ENV}]}}',
        "a: &a [*a]\njobs: {a: {strategy: {matrix: {x: *a, include: [*a]}}, env: *a}}",
    ],
)
def test_a_broken_workflow_says_nothing(project, text):
    assert (
        project(CART | {".github/workflows/ci.yml": text}).recipe.setup
        == project(CART).recipe.setup
    )


@pytest.mark.parametrize(
    ("script", "command"),
    [
        ("pytest tests", "python -m pytest"),
        ("pytest tests api", "python -m pytest tests api"),
        ("pytest -c pytest.ini", "python -m pytest"),
        ("(cd api && make)\npytest", "python -m pytest"),
        ("pushd api; make; popd\npytest", "python -m pytest"),
        ("mkdir empty && cd empty\npytest --pyargs cart", "python -m pytest"),
        ('"pip install x"\npytest', "python -m pytest"),
    ],
)
def test_a_job_narrows_the_suite_only_by_its_integration_tests(project, script, command):
    files = CART | {"api/test_api.py": "", "integration/test_live.py": ""}

    assert project(files | workflow(script)).test_command == command
