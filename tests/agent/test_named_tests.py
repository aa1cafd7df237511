"""`run_tests` with names. Each test leaves a mark as it runs, and the marks are counted."""

from contextlib import ExitStack
from dataclasses import replace

import pytest

from agent.checkout import Checkout
from agent.scripted import call
from agent.tools.base import Context, ToolError
from agent.tools.commands import RunTests
from agent.tools.named_tests.names import Tree
from tests.support.model import finish
from tests.support.samples import NEW, OLD, SAMPLES, chained, package, verifier_of
from verifier.policy import ChecksPolicy, VerifierPolicy
from verifier.projects.resolve import resolve_projects

MARK_PY = "def mark(name):\n    with open('/tmp/ran', 'a') as f:\n        print(name, file=f)\n"
MARK_JS = "const mark = (name) => require('fs').appendFileSync('/tmp/ran', `${name}\\n`);\n"
FOR_PYTEST = f"""import pytest
{MARK_PY}
class TestGroup:
    def test_one(self): mark("one")
    def test_one_more(self): mark("more")
@pytest.mark.parametrize("n", ["a b", "c.d"])
def test_each(n): mark(n[0])
@pytest.mark.skip
def test_later(): mark("later")
"""


def suite(sample, tests):
    if sample.test_path.endswith(".py"):
        marked = (sample.test(name, f"(mark('{name}') or {code})", n) for name, code, n in tests)
        return MARK_PY + sample.header + "".join(marked)
    marked = (sample.test(name, f"(mark('{name}'), {code})", n) for name, code, n in tests)
    return MARK_JS + sample.header + "".join(marked)


@pytest.fixture
def start(sandboxes, checkpoint):
    """Opens a sample, and then writes its tests, as a model would have just done."""

    def start(sample, files, command=None):
        _, tree = verifier_of(sandboxes, checkpoint, sample)
        policy = VerifierPolicy(checks=ChecksPolicy(test=sample.command))
        project = resolve_projects(checkpoint, tree, policy)[0]
        commit = checkpoint.commit(tree, [], "Start")
        environment = sandboxes.environment(checkpoint, commit, project.recipe)
        workspace = exits.enter_context(sandboxes.workspace(environment, checkpoint, commit))
        for path, text in {sample.test_path: suite(sample, [*OLD, NEW]), **files}.items():
            workspace.write(path, text.encode())
        checkout = Checkout(checkpoint, commit, None, test_runners=project.runners)

        def run(*names, command=command or project.test_command):
            workspace.write("/tmp/ran", b"")
            context = Context(replace(checkout, test_command=command), None, lambda: workspace, 60)
            result = RunTests(tests=list(names)).run(context)
            run.output = result.output
            return result.status, sorted(workspace.read("/tmp/ran").decode().splitlines())

        return run

    with ExitStack() as exits:
        yield start


def test_pytest(start):
    new = "tests/unit/test_new.py"
    run = start(SAMPLES["make"], {new: FOR_PYTEST, "tests/test_bad.py": "("}, "pytest tests")
    chain = f"pytest tests/test_calc.py && pytest {new}"

    assert run("tests/unit") == ("ok", ["a", "c", "more", "one"])
    assert run(f"{new}::TestGroup", command="make test") == ("ok", ["more", "one"])
    assert run(f"{new}::test_each[c.d]", command=chain) == ("ok", ["c"])
    assert run("test_one", "tests/test_calc.py::test_adds") == ("ok", ["adds", "one"])
    assert run("test_doubles_three", command="make test") == ("error", ["doubles_three"])
    assert "9 = double(3)" in run.output
    assert run("test_adds", "test_add") == ("error", ["adds"])
    assert "no test matched `test_add`" in run.output
    assert run(f"{new}::test_later") == ("error", [])
    assert run("tests/test_bad.py", "tests/unit")[0] == "error"
    assert "SyntaxError" in run.output
    assert run(f"{new}::test_one", command="pytest tests && exit 3") == ("error", ["one"])


def test_unittest(start):
    sample = SAMPLES["unittest"]
    leaves = suite(sample, [("leaves", "__import__('os')._exit(0)", 0)])
    run = start(sample, {"test_exit.py": leaves})

    assert run("tests.Calc.test_doubles") == ("ok", ["doubles"])
    assert run("tests.Calc") == ("error", ["adds", "doubles", "doubles_three"])
    assert "9 != 6" in run.output
    assert run("tests.Calc.test_none") == ("error", [])
    assert run("test_leaves") == ("error", ["leaves"])
    assert "ended before its tests did" in run.output


@pytest.mark.parametrize("name", ["node-test", "tape", "ava"])
def test_node(start, name):
    sample = chained(SAMPLES[name])  # as the verifier's tests have it, to share their image
    if name == "node-test":
        sample = replace(sample, files=package("node --test test/*.js", {}), command="npm test")
    other = "test/first.test.js"
    text = suite(sample, [("never adds", "1", 1), ("adds", "1", 1), ("adds (twice)", "1", 1)])
    run = start(sample, {other: text})

    assert run(f"{other}::adds") == ("ok", ["adds"])
    assert run("adds (twice)", "doubles_three") == ("error", ["adds (twice)", "doubles_three"])
    assert f"FAILED {sample.test_path}::doubles_three" in run.output


def test_what_cannot_be_narrowed_is_said(start):
    run = start(SAMPLES["exit-status"], {"tests/run.sh": "echo all >/tmp/ran"})

    assert run("adds") == ("error", ["all"])
    assert "the whole test command ran" in run.output
    for name, cause in [("tests", "cannot be narrowed"), ("a.py", "no file"), ("-x", "an option")]:
        with pytest.raises(ToolError, match=cause):
            run(name)


def test_rules_see_the_command_and_the_journal_can_replay_it(run):
    tests = "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): pass\n"
    run.with_files({"tests.py": tests})
    checkout = {"test_command": "python3 -m unittest tests && touch made"}
    turn = call("run_tests", tests="test_a") + call("run_tests", tests="private/test_b.py")
    rule = {"command": ["touch"], "path": ["private/"], "action": "deny"}
    policy = {"permissions": {"rules": [rule]}}
    tree = run.start([turn, finish()], checkout=checkout, policy=policy).run().tree

    assert [result["status"] for result in run.entries("result")[:2]] == ["ok", "denied"]
    assert run.changes(tree) == {"made": b""}  # only a call that is to be replayed is saved


@pytest.mark.parametrize(
    ("given", "files", "title"),
    [
        ("tests/test_a.py", ["api/tests/test_a.py"], ""),
        ("api/tests/test_a.py::A::test_b[x::y]", ["api/tests/test_a.py"], "A::test_b[x::y]"),
        ("/workspace/api/tests/", ["api/tests/test_a.py"], ""),
        ("test_a.py", ["api/tests/test_a.py"], ""),
        ("tests/test_*.py", ["api/tests/test_a.py"], ""),
        ("tests.test_a.A.test_b", ["api/tests/test_a.py"], "A.test_b"),
        ("test_b (tests.test_a.A.test_b)", ["api/tests/test_a.py"], "A.test_b"),
        ("A.test_b", None, "A.test_b"),
        ("web/a.test.js > cart > adds", ["web/a.test.js"], "cart > adds"),
        ("GET /users", None, "GET /users"),
        ("utils", None, "utils"),
        ("tests/gone", [], ""),
        ("./cart/...", ["api/cart/a_test.go"], ""),
        ("TestAdd/two_items", None, "TestAdd/two_items"),
        ("CartTest#adds", ["src/test/java/shop/CartTest.java"], "adds"),
        ("shop.CartTest", ["src/test/java/shop/CartTest.java"], ""),
    ],
)
def test_reading_a_name(given, files, title):
    paths = {"api/tests/test_a.py", "api/utils/a.py", "web/a.test.js", "api/cart/a_test.go"}
    paths.add("src/test/java/shop/CartTest.java")
    (name,) = Tree(paths, "api", lambda _: []).resolve(given)

    assert (None if name.files is None else sorted(name.files), name.title) == (files, title)
