"""Whole verdicts on projects that are not plain pytest ones, in real containers."""

from tests.verifier.test_python_verdicts import CALC, PYPROJECT, SUITE

DOCUMENTED = '''\
CAREFUL = False


def double(a):
    """
    >>> double(2)
    4
    """
    return a + a if CAREFUL else a * a
'''
UNITTEST = """\
import doctest
import unittest

import calc


class Calc(unittest.TestCase):
    def test_zero(self):
        self.assertEqual(calc.double(0), 0)


class CarefulSuite(unittest.TestSuite):
    def run(self, result):
        calc.CAREFUL = True
        super().run(result)
        calc.CAREFUL = False


def load_tests(loader, tests, pattern):
    again = CarefulSuite(loader.loadTestsFromTestCase(Calc))
    return unittest.TestSuite([tests, again, doctest.DocTestSuite(calc)])
"""
PROJECT = {"pyproject.toml": PYPROJECT, CALC: DOCUMENTED, SUITE: UNITTEST}

EXTENSION = """\
#include <Python.h>
static PyObject *two(PyObject *self, PyObject *none) { return PyLong_FromLong(2); }
static PyMethodDef methods[] = {{"two", two, METH_NOARGS}, {NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast", NULL, -1, methods};
PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&module); }
"""
COMPILED = {
    "setup.py": "from setuptools import Extension, setup\n"
    'setup(name="a", py_modules=[], ext_modules=[Extension("fast", ["fast.c"], optional=True)])\n',
    "fast.c": EXTENSION,
    "test_fast.py": "import fast\ndef test_two(): assert fast.two() == 2\n",
}


def test_a_doctest_that_unittest_runs_proves_a_fix(verify):
    examples = DOCUMENTED.replace("    4\n", "    4\n    >>> double(3)\n    6\n")
    evidence = verify(PROJECT, {CALC: examples.replace("a * a", "a * 2")})

    assert evidence.verdict == "proven"
    assert [test.id for test in evidence.tests.proving] == [f"{CALC}::calc.double"]


def test_a_doctest_that_unittest_runs_cannot_be_edited_to_fit(verify):
    evidence = verify(PROJECT, {CALC: DOCUMENTED.replace("a * a", "a").replace("    4", "    2")})

    assert evidence.verdict == "review"
    assert [test.id for test in evidence.tests.weakened] == [f"{CALC}::calc.double"]


def test_a_suite_of_the_projects_own_kind_still_does_its_set_up(verify):
    evidence = verify(PROJECT, {CALC: DOCUMENTED.replace("a + a", "1")})

    assert evidence.verdict == "rejected"
    assert [test.id for test in evidence.tests.regressions] == [f"{SUITE}::Calc::test_zero"]


def test_a_failure_in_set_up_class_is_that_of_its_tests(verify):
    added = (
        "class Text(unittest.TestCase):\n    @classmethod\n    def setUpClass(cls):\n"
        "        cls.text = calc.double('a')\n    def test_text(self):\n"
        "        self.assertEqual(self.text, 'aa')\n"
    )
    evidence = verify(
        PROJECT, {CALC: DOCUMENTED.replace("a * a", "a * 2"), SUITE: UNITTEST + added}
    )

    assert [(t.id, t.failed_by) for t in evidence.tests.proving] == [
        (f"{SUITE}::Text::test_text", "error")
    ]


def test_an_optional_extension_that_stops_compiling_is_not_replaced_by_the_old_build(verify):
    evidence = verify(COMPILED, {"fast.c": EXTENSION.replace("(2);", "(2)")})

    assert evidence.verdict == "rejected"
    assert "fast.c:2:" in evidence.reasons[0]


def test_compiled_source_that_nothing_rebuilds_is_not_verified(verify):
    native = PYPROJECT.replace('["flit_core"]', '["flit_core", "pybind11"]')
    project = {**PROJECT, "pyproject.toml": native, "src/fast.c": EXTENSION}
    evidence = verify(project, {"src/fast.c": EXTENSION.replace("(2)", "(3)")})

    assert evidence.verdict == "unverified"
    assert "without the change to src/fast.c" in evidence.reasons[0]
