"""Which edits of a Python test file leave every old test as it was."""

import pytest

from verifier.languages.python.additions import only_adds_tests

OLD = """\
import pytest

from calc import add

LIMIT = 3


@pytest.mark.parametrize("a", [1, 2])
def test_add(a, store):
    assert add(a, 0) == a


class TestMore(TestCase):
    '''>>> 1'''

    def test_one(self):
        assert add(0, 1) == 1
"""


def new_test(*lines):
    return OLD + "def test_new(monkeypatch):\n" + "".join(f"    {line}\n" for line in lines)


HARMLESS = {
    "a test": new_test("cart = []", "cart.append(1)", "assert add(*cart, 1) == 2"),
    "an expected error": new_test("with pytest.raises(TypeError):", "    add(None, 1)"),
    "a patch that is undone": new_test("monkeypatch.setattr('calc.add', max)", "assert add(1, 1)"),
    "a row": OLD.replace("[1, 2]", "[1, 5, 2]"),
    "a method": OLD + "    def test_two(self):\n        self.assertTrue(add(1, 1))\n",
    "a class": OLD + "class TestNew:\n    def test_one(self):\n        assert add(1, 1)\n",
    "a name from a module in use": new_test("assert double(1)").replace("add\n", "add, double\n"),
    "a helper and a constant": f"import re\n{OLD}ROWS = [1]\ndef flag():\n    return re.I\n",
    "comments and layout": OLD.replace("LIMIT = 3", "# Why.\nLIMIT = (3)"),
}
DOUBTFUL = {
    "an edited assertion": OLD.replace("== a", ">= a"),
    "a new statement in an old test": OLD.replace(
        "    assert add(a", "    return\n    assert add(a"
    ),
    "a dropped row": OLD.replace("[1, 2]", "[1, 3]"),
    "a mark": OLD.replace("def test_add", "@pytest.mark.skip\ndef test_add"),
    "a mark for the file": OLD + "pytestmark = pytest.mark.skip\n",
    "a second test of one name": OLD + "def test_add():\n    pass\n",
    "a second method of one name": OLD + "    def test_one(self):\n        pass\n",
    "a rebound constant": OLD + "LIMIT = 4\n",
    "a rebound import": OLD + "from operator import add\n",
    "an import from elsewhere": OLD.replace("from calc", "from operator"),
    "a star import": OLD + "from operator import *\n",
    "a module that no test imported": new_test("assert calc") + "import calc.plugins\n",
    "an imported fixture": OLD + "from helpers import store\n",
    "the same inside a test": new_test("from calc import plugins", "assert plugins"),
    "a fixture": OLD + "@pytest.fixture\ndef store():\n    return {}\n",
    "a fixture that is named like a test": OLD + "@pytest.fixture\ndef test_db():\n    pass\n",
    "a set-up function": OLD + "def setup_module():\n    pass\n",
    "a set-up method": OLD + "    def setUp(self):\n        pass\n",
    "a call as the file loads": OLD + "DONE = pytest.configure()\n",
    "an assignment to a module": new_test("import calc", "calc.add = max"),
    "the same through an alias": new_test("import calc", "mine = calc", "mine.add = max"),
    "a call for its effect": new_test("import calc", "calc.configure(strict=False)"),
    "a doctest": OLD.replace(">>> 1", ">>> 2"),
    "a call in a class": OLD + "class Helper:\n    mode = add(1, 1)\n",
    "a call for a default": OLD + "def helper(mode=add(1, 1)):\n    pass\n",
    "a registration": OLD + "@add.register\ndef handler():\n    pass\n",
    "the same in a test": new_test("@add.register", "def handler():", "    pass"),
    "an assignment to a call's result": new_test("settings = add(1, 1)", "settings.old = True"),
    "an assignment to a fixture": OLD + "def test_new(store):\n    store['old'] = True\n",
    "a fixture imported over another": new_test("assert store") + "from helpers import store\n",
    "a shared member": OLD + "    def test_two(self):\n        self.client.log_in()\n",
    "setattr": new_test("assert not setattr(pytest, 'x', 1)"),
    "a global": new_test("global add", "add = max"),
    "a syntax error": OLD + "def (",
}


@pytest.mark.parametrize("edit", [*HARMLESS, *DOUBTFUL])
def test_only_added_tests_that_keep_to_themselves_are_harmless(edit):
    new = (HARMLESS | DOUBTFUL)[edit]
    assert only_adds_tests(OLD.encode(), new.encode(), {"plugins"}) == (edit in HARMLESS)


@pytest.mark.parametrize(("options", "harmless"), [("", True), ("autouse=True", False)])
def test_a_new_file_may_have_fixtures_of_its_own(options, harmless):
    new = f"import pytest\n@pytest.fixture({options})\ndef store():\n    return []\n"
    assert only_adds_tests(b"", new.encode(), ()) == harmless


@pytest.mark.parametrize("old", ["class TestA(Mixin):\n    x = 1\n", "from mixin import *\n"])
def test_a_test_may_take_the_place_of_one_from_another_file(old):
    added = (
        "    def test_x(self):\n        pass\n" if "class" in old else "def test_x():\n    pass\n"
    )
    assert not only_adds_tests(old.encode(), (old + added).encode(), ())
