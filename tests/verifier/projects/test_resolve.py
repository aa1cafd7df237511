import json

import pytest

PACKAGE = '[build-system]\nrequires = ["hatchling"]\n[project]\nname = "a"\n'


def package(**fields):
    return {"package.json": json.dumps(fields)}


@pytest.mark.parametrize(
    ("files", "step"),
    [
        ({"pyproject.toml": PACKAGE + "optional-dependencies.tests = []"}, "-e '.[tests]'"),
        ({"setup.py": "setup(extras_require={'test': ['mock']})"}, "-e '.[test]'"),
        (
            {"pyproject.toml": '[dependency-groups]\nb = ["b"]\ntest = ["a", {include-group="b"}]'},
            "install a b",
        ),
        ({"setup.py": "", "requirements/tests.txt": "a"}, "-r requirements/tests.txt"),
        ({"requirements.txt": "", "requirements-dev.txt": ""}, "-r requirements-dev.txt"),
        ({"tox.ini": "[testenv]\ndeps =\n  a>=1\n  py27: b\n"}, "install 'a>=1' ||"),
        ({"pyproject.toml": "[tool.poetry.dev-dependencies]\nmock = '^4'"}, "install mock"),
        ({"pyproject.toml": PACKAGE, "uv.lock": ""}, "uv sync --frozen"),
        ({"pyproject.toml": PACKAGE, "poetry.lock": ""}, "poetry install"),
        ({"pytest.ini": "[pytest]\naddopts = --cov=a"}, "pytest pytest-cov"),
        (
            {"pyproject.toml": "[tool.hatch.envs]\ndefault.dependencies = ['a']\ntest.x = 1"},
            "install a ||",
        ),
        ({"pyproject.toml": "not [toml", "setup.cfg": "not ini"}, "install pytest"),
        ({**package(), "pnpm-lock.yaml": ""}, "pnpm install"),
        (package(packageManager="yarn@4.1.0"), "yarn install"),
        ({"package.json": "[]"}, "npm install"),
    ],
)
def test_install_steps(project, files, step):
    assert step in "\n".join(project(files).recipe.setup)


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"tests/test_a.py": ""}, "python -m pytest"),
        ({"tests.py": ""}, "python -m unittest"),
        ({"manage.py": "", "app/tests.py": ""}, "python manage.py test"),
        (
            package(
                scripts={
                    "pretest": "npm run --silent lint && tsc",
                    "lint": "anything",
                    "test": "npm run unit -- --fast",
                    "unit": "nyc --reporter lcov tape 'a && b'",
                    "posttest": "npx npm@'>= 10.2' audit --production",
                }
            ),
            "tsc && tape 'a && b' --fast",
        ),
        (package(scripts={"test": "xo && vitest --watch"}), "vitest"),
        (package(scripts={"test": "npm run t run", "t": "vitest --ui"}), "vitest --ui run"),
        (package(scripts={"test": "cd a && mocha"}), "(cd a && mocha)"),
        (
            package(scripts={"test": "echo no test specified"}, devDependencies={"jest": "1"}),
            "jest",
        ),
        ({**package(scripts={"test": "mocha"}), "test/a.js": "", "setup.cfg": ""}, "mocha"),
        (
            package(scripts={"test": "vitest -c vitest.e2e.ts"}, devDependencies={"vitest": "1"}),
            "vitest run",
        ),
        ({"main.go": ""}, None),
    ],
)
def test_test_command(project, files, command):
    assert project(files).commands.get("test") == command


@pytest.mark.parametrize(
    ("script", "command"),
    [
        ("nyc --lines 100 --branches 100 --check-coverage tape a.js", "tape a.js"),
        ("c8 -r lcov --exclude 'test/**' ./node_modules/.bin/mocha", "./node_modules/.bin/mocha"),
        ("cross-env A=1 nyc mocha && cat lcov.info | coveralls", "cross-env A=1 mocha"),
        ("c8 npm run test:unit && c8 report", "mocha unit"),
        ("nyc --require ts-node/register mocha", "nyc --require ts-node/register mocha"),
        ("nyc --all some-runner", "nyc --all some-runner"),
        ("run-s --silent lint 'test:*'", "mocha unit && mocha api"),
        ("npm-run-all -p test:**", "mocha unit && mocha api && mocha slow"),
        ("run-s test:unit absent", "run-s test:unit absent"),
        ("node --run lint && node --run test:unit", "mocha unit"),
        ("NODE_OPTIONS='--a --b' jest", "NODE_OPTIONS=\"$NODE_OPTIONS \"'--a --b' jest"),
        ('NODE_OPTIONS="--a $NODE_OPTIONS" jest', 'NODE_OPTIONS="--a $NODE_OPTIONS" jest'),
        ("cd a && node --test --test-reporter=dot", "(cd a && node --test)"),
    ],
)
def test_a_test_script_comes_down_to_its_runner(project, script, command):
    scripts = {"test": script, "lint": "anything", "test:unit": "mocha unit"}
    scripts |= {"test:api": "mocha api", "test:api:slow": "mocha slow"}
    assert project(package(scripts=scripts)).commands["test"] == command


@pytest.mark.parametrize(
    ("fields", "files"),
    [({"nyc": {"require": ["tsx"]}}, {}), ({}, {".nycrc.yml": "require:\n  - tsx\n"})],
)
def test_nyc_stays_if_its_settings_load_the_compiler(project, fields, files):
    found = project(package(scripts={"test": "nyc mocha"}, **fields) | files)
    assert found.commands["test"] == "nyc mocha"


def test_a_build_that_the_test_script_makes_is_made_once(project):
    scripts = {"build": "node b.js", "preunit": "npm run build", "unit": "mocha"}
    files = {"test/a.js": "require('../dist/a')"}
    found = project(package(scripts=scripts | {"test": "npm run build && npm run unit"}) | files)

    assert (found.recipe.prepare, found.test_command) == ((), "node b.js && mocha")
    assert project(package(scripts=scripts | {"test": "mocha"}) | files).recipe.prepare


@pytest.mark.parametrize(
    ("test", "imported", "builds"),
    [
        ("test/a.js", "../", True),
        ("test/a.js", "shop/cart", True),
        ("src/__tests__/a.js", "../../dist/a", True),
        ("src/__tests__/a.js", "../", False),
        ("src/__tests__/a.js", "../lib/a", False),
    ],
)
def test_a_package_is_built_first_if_its_tests_import_the_output(project, test, imported, builds):
    files = package(name="shop", main="dist/a.js", scripts={"build": "x", "test": "jest"})

    assert bool(project(files | {test: f"require('{imported}')"}).recipe.prepare) == builds


def test_tools_that_no_check_uses_are_left_out_of_an_unlocked_install(project):
    scripts = {"test": "npm run unit", "unit": "tape a.js", "release": "np", "posttest": "aud"}
    files = package(scripts=scripts, devDependencies={"tape": "5", "np": "1", "aud": "1", "b": "1"})

    assert project(files).recipe.setup[0].startswith("for tool in aud np;")
    assert len(project({**files, "package-lock.json": "{}"}).recipe.setup) == 1


def test_a_configured_install_cannot_hide_a_flat_package(project):
    found = project({"setup.py": "", "a/__init__.py": ""}, environment={"setup": ["pip install ."]})
    assert found.recipe.env["PYTHONPATH"] == "/workspace"


def test_policy_replaces_what_was_detected(project):
    files = {"api/pyproject.toml": PACKAGE + "[tool.ruff]\n[tool.mypy]", "api/src/a/b.py": ""}
    environment = {"workdir": "api", "setup": ["make deps"], "packages": ["sh<2"]}
    found = project(files, environment=environment, checks={"test": "make test"})

    assert found.recipe.setup[-2:] == ("make deps", "uv pip install 'sh<2'")
    assert not any("-e ." in step for step in found.recipe.setup)
    assert found.recipe.env["PYTHONPATH"] == "/workspace/api/src"
    assert (found.commands["test"], found.commands["typecheck"]) == ("make test", "mypy src")
    assert found.configured == {"test"}


@pytest.mark.parametrize(
    ("setup", "repeated"),
    [
        ("cd api && pip install -e .", []),
        ("python -m pip install -e . ; python gen.py", [": ; python gen.py"]),
        ("if true; then npm ci && make; fi", ["if true; then : && make; fi"]),
        ("(cd web && npm ci) && make", ["(cd web && :) && make"]),
    ],
)
def test_set_up_is_repeated_without_its_installs(project, setup, repeated):
    found = project({"a.sh": ""}, environment={"setup": [setup]})
    assert [step for step, _ in found.generate] == repeated


@pytest.mark.parametrize(
    ("names", "copies"),
    [
        ("example.env", [".env"]),
        ("env.sample app/local_settings.py.example", [".env", "app/local_settings.py"]),
        ("config.dist.json config.json", []),
        ("examples/.env.example page.template.html", []),
    ],
)
def test_only_settings_that_are_missing_have_samples(project, names, copies):
    assert list(project(dict.fromkeys(names.split(), "")).samples) == copies
