"""A suite that the project runs with workers keeps them, and every guarantee."""

from dataclasses import replace

from sandbox.limits import Limits
from tests.support.repos import edit
from tests.support.samples import PROJECT, package
from verifier.checks.probes import RunOptions

XDIST = {
    "pyproject.toml": PROJECT + '[dependency-groups]\ndev = ["pytest-xdist", "pytest-cov"]\n',
    "calc.py": "def double(a):\n    return a * 2\n",
    "test_a.py": """import os, calc, pytest

pytestmark = pytest.mark.xdist_group("one")

def test_in_a_worker():
    assert os.environ["PYTEST_XDIST_WORKER_COUNT"] == "2"
    assert not any("PROBE" in name or name == "PYTEST_PLUGINS" for name in os.environ)

@pytest.mark.parametrize("a", [1, "@"])
def test_doubles(a):
    assert calc.double(a) == a + a
""",
    "test_b.py": "def test_b():\n    pass\n\ndef test_left():\n    pass\n",
}
COMMAND = "python -m pytest -x -n 2 --dist loadgroup --cov=calc --cov-fail-under=100 -k 'not left'"


def statuses(run):
    return {name: (test.status, test.times_failed) for name, test in run.tests.items()}


def test_xdist_reports_as_one_process_would(verifier_for, checkpoint):
    verifier = verifier_for(XDIST, COMMAND)
    baseline, executor = verifier.baseline(), verifier.executor()
    names = ["a.py::test_in_a_worker", "a.py::test_doubles[1]", "a.py::test_doubles[@]"]
    green = {f"test_{name}": ("passed", 0) for name in [*names, "b.py::test_b"]}
    assert statuses(baseline.run) == green
    assert (baseline.run.parallel, baseline.run.exit_code, baseline.run.deselected) == (True, 0, 1)
    assert baseline.plantable == {"test_a.py", "test_b.py"}

    broken = {
        "test_b.py": "import os\n\ndef test_b():\n    os._exit(0)\n",
        "test_c.py": "raise ValueError(object())\n",
        "test_d.py": "import pytest\npytest.approx = id\n\ndef test_d():\n    assert 0\n",
    }
    command = replace(executor.project, commands={"test": "python -m pytest -x -n 2"})
    run = replace(executor, project=command).run_tests(
        edit(checkpoint, executor.commit, broken), RunOptions(plant_in=["test_a.py"])
    )
    assert statuses(run) == green | {
        "test_b.py::test_b": ("error", 1),
        "test_c.py": ("error", 1),
        "test_d.py::test_d": ("failed", 1),
    }
    assert (run.complete, run.exit_code, run.planted) == (True, 0, "failed")
    assert run.tampered == {"pytest.approx"}

    narrowed = executor.run_tests(executor.commit, RunOptions(files=["test_b.py"]))
    assert (narrowed.parallel, narrowed.complete, narrowed.exit_code) == (False, True, 0)


def test_auto_fits_the_container_and_a_worker_may_not_quit_unchecked(verifier_for, sandboxes):
    counts = "import os\ndef test_b():\n    assert os.environ['PYTEST_XDIST_WORKER_COUNT'] == '1'\n"
    quits = "import os, pytest\n\n@pytest.hookimpl(tryfirst=True)\ndef pytest_sessionfinish():\n"
    quits += "    if 'PYTEST_XDIST_WORKER' in os.environ:\n        os._exit(0)\n"
    files = XDIST | {"test_b.py": counts, "conftest.py": quits}
    limited = replace(sandboxes, limits=Limits(cpus=1))
    executor = verifier_for(files, "python -m pytest -n auto test_b.py", limited).executor()
    run = executor.run_tests(executor.commit, RunOptions())

    assert (statuses(run), run.finished) == ({"test_b.py::test_b": ("passed", 0)}, False)


def test_mocha_keeps_its_workers(verifier_for):
    test = "const assert = require('assert');\nit('{}', () => {{ assert.ok({}); }});\n"
    files = package("mocha --bail --parallel --jobs 2", {"mocha": "*"}) | {
        "test/a.js": test.format("fails", "false") + "it('goes on', () => {});\n",
        "test/b.js": test.format("in a worker", "process.env.MOCHA_WORKER_ID"),
    }
    executor = verifier_for(files, None).executor()
    run = executor.run_tests(executor.commit, RunOptions(plant_in=None))

    assert statuses(run) == {
        "test/a.js::fails": ("failed", 1),
        "test/a.js::goes on": ("passed", 0),
        "test/b.js::in a worker": ("passed", 0),
    }
    assert (run.parallel, run.complete, run.exit_code, run.planted) == (True, True, 0, "failed")
