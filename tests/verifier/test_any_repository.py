"""Repositories with no policy file that need a runtime, a service, a build or several projects."""

import json
from datetime import UTC, datetime, timedelta

from sandbox.checkpoint import Checkpoint
from tests.support.cart import BUG, CART, FIX
from tests.support.repos import commit_files
from tests.support.workflows import workflow
from verifier.policy import VerifierPolicy
from verifier.projects.resolve import resolve_projects
from verifier.projects.together import joint_recipe

PINGS = """
def test_cache():
    import os, socket
    with socket.create_connection((os.environ["CACHE_HOST"], 6379)) as server:
        server.sendall(b"INCR runs\\r\\n")
        assert server.recv(9) == b":1\\r\\n"
"""


def inside(folder, files):
    return {f"{folder}/{name}": text for name, text in files.items()}


def node_test(requires, claim):
    return (
        f"require('node:test')('holds', () => require('assert')(require('{requires}') {claim}))\n"
    )


def package(name, **keys):
    return json.dumps({"name": name, "version": "1.0.0", "scripts": {"test": "node --test"}} | keys)


FRONTEND = {"package.json": package("web"), "a.js": "module.exports = 1\n"}
APP = inside("backend", CART | {"requirements.txt": "", ".python-version": "3.12\n"})
APP |= inside("frontend", FRONTEND | {"a.test.js": node_test("./a", "=== 1")})


def test_an_application_gets_its_runtime_and_its_service(verify):
    step = {"run": "pytest", "working-directory": "backend", "env": {"CACHE_HOST": "cache"}}
    base = APP | workflow(step, services={"cache": {"image": "redis"}})
    base |= {"backend/cart.py": "type Prices = list\n" + BUG, "backend/tests/test_cache.py": PINGS}
    evidence = verify(base, inside("backend", FIX), pin_hunks=True)

    assert (evidence.verdict, evidence.tests.passed, evidence.tests.failed) == ("proven", 3, 0)
    assert [check.project for check in evidence.checks] == ["backend"]
    assert any(each.startswith("python 3.12.") for each in evidence.runtimes)
    sources = {fact.what: fact.source for fact in evidence.facts}
    assert sources["python"] == "backend/.python-version"
    assert sources["services"] == ".github/workflows/ci.yml, job test"


def test_a_proof_in_one_project_does_not_hide_a_regression_in_another(verify):
    evidence = verify(APP, inside("backend", FIX) | {"frontend/a.js": "module.exports = 2\n"})

    assert evidence.verdict == "rejected"
    assert evidence.reasons[0].startswith("In frontend: 1 test fails with the patch")


def test_an_agent_can_run_every_projects_tests(sandboxes, checkpoint):
    commit = commit_files(checkpoint, APP)
    recipe = joint_recipe(resolve_projects(checkpoint, commit, VerifierPolicy()))
    environment = sandboxes.environment(checkpoint, commit, recipe)
    with sandboxes.workspace(environment, checkpoint, commit) as workspace:
        result = workspace.run("cd backend && pytest && cd ../frontend && npm test", timeout=60)

    assert result.exit_code == 0, result.output


def test_a_dependent_is_tested_against_a_fresh_build_of_what_changed(verify):
    scripts = {"test": "node --test", "build": "mkdir -p out && cp a.js out"}
    base = {
        "package.json": '{"workspaces": ["core", "cli"]}',
        "core/package.json": package("core", main="out/a.js", scripts=scripts),
        "core/a.js": "module.exports = 1\n",
        "core/a.test.js": node_test("./a", "> 0"),
        "cli/package.json": package("cli", dependencies={"core": "*"}),
        "cli/a.test.js": node_test("core", "=== 1"),
    }
    evidence = verify(base, {"core/a.js": "module.exports = 2\n"})

    assert evidence.verdict == "rejected"
    assert [test.id for test in evidence.tests.regressions] == ["cli/a.test.js::holds"]


def test_a_lock_file_gives_way_if_its_version_has_been_withdrawn(verify):
    manifest = {"scripts": {"test": "node --test"}, "dependencies": {"ms": "^2.0.0"}}
    packages = {"": manifest, "node_modules/ms": {"version": "2.99.0"}}
    base = {
        "package.json": json.dumps(manifest),
        "package-lock.json": json.dumps({"lockfileVersion": 3, "packages": packages}),
        "a.js": "exports.wait = require('ms')('1s');\n",
        "a.test.js": "require('node:test')('loads', () => { require('./a.js'); });\n",
    }
    evidence = verify(base, {"a.js": "exports.wait = require('ms')('2s');\n"})

    assert evidence.verdict == "passed"
    assert ("lock file", "ignored") in [(fact.what, fact.value) for fact in evidence.facts]


def test_a_list_that_has_a_missing_module_is_installed(verify):
    lists = '[dependency-groups]\ntest = ["pytest"]\nformats = ["PyYAML", "six"]\n'
    needy = "import yaml\nimport six\n\n\ndef test_formats():\n    assert yaml.safe_load('1')\n"
    evidence = verify(CART | {"pyproject.toml": lists, "tests/test_formats.py": needy}, FIX)

    assert (evidence.verdict, evidence.tests.failed) == ("proven", 0)
    assert ("also installed", "yaml") in [(fact.what, fact.value) for fact in evidence.facts]


def test_sample_settings_are_copied_if_the_tests_need_them(verify):
    needy = "def test_port():\n    assert open('.env').read() == 'PORT=1\\n'\n"
    evidence = verify(CART | {".env.example": "PORT=1\n", "tests/test_port.py": needy}, FIX)

    assert (evidence.verdict, evidence.tests.failed) == ("proven", 0)
    assert ("settings copied from", ".env.example") in [(f.what, f.value) for f in evidence.facts]


def test_packages_are_taken_as_of_the_commit_if_todays_break_the_base(verify, monkeypatch):
    then = datetime.now(UTC) - timedelta(days=3 * 365)
    monkeypatch.setattr(Checkpoint, "committed_at", lambda *_: then)
    # The package numbers its releases by year.
    old = (
        f"import certifi\n\n\ndef test_old():\n    assert certifi.__version__ < '{then.year + 1}'\n"
    )
    base = CART | {"requirements.txt": "certifi\n", "tests/test_old.py": old}
    evidence = verify(base, FIX)

    assert (evidence.verdict, evidence.tests.failed) == ("proven", 0)
    assert "packages as of" in [fact.what for fact in evidence.facts]


def test_the_interpreter_that_a_build_hook_records_is_still_there_for_the_tests(verify):
    project = (
        '[project]\nname = "cart"\nversion = "1"\noptional-dependencies.test = ["pytest"]\n'
        '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
        '[tool.hatch.build]\ninclude = ["cart.py"]\n[tool.hatch.build.hooks.custom]\n'
    )
    hook = (
        "import pathlib, sys\n"
        "from hatchling.builders.hooks.plugin.interface import BuildHookInterface\n"
        "class Hook(BuildHookInterface):\n"
        "    def initialize(self, version, data):\n"
        "        pathlib.Path('/tmp/python.txt').write_text(sys.executable)\n"
        "        data['shared_data']['/tmp/python.txt'] = 'python.txt'\n"
    )
    test = (
        "import os, sys\ndef test_python():\n"
        "    assert os.path.exists(open(f'{sys.prefix}/python.txt').read())\n"
    )
    files = {"pyproject.toml": project, "hatch_build.py": hook, "tests/test_python.py": test}
    evidence = verify(CART | files, FIX)

    assert (evidence.verdict, evidence.tests.failed) == ("proven", 0)


def test_a_workspace_member_that_cannot_be_built_does_not_stop_the_roots_tests(verify):
    root = (
        '[project]\nname = "cart"\nversion = "1"\n[tool.uv.workspace]\nmembers = ["examples/*"]\n'
    )
    example = (
        '[project]\nname = "shop"\nversion = "1"\nreadme = "missing.md"\n'
        '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
    )
    base = CART | {"pyproject.toml": root, "examples/shop/pyproject.toml": example}

    assert verify(base, FIX).verdict == "proven"
