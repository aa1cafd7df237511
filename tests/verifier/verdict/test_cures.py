import pytest

from verifier.verdict.cures import cure_for
from verifier.verdict.log_text import last_words

NODE = """Error: Cannot find module 'left-pad'
    at Module._load (node:internal/errors:1:2) {
  code: 'MODULE_NOT_FOUND'
}
 ELIFECYCLE  Command failed with exit code 1.
npm error Lifecycle script `test` failed with error:"""


@pytest.mark.parametrize(
    ("log", "line", "key"),
    [
        (NODE, "Error: Cannot find module 'left-pad'", "environment.packages"),
        (
            "sh: 1: cargo: not found\nmake: *** Error 127",
            "sh: 1: cargo: not found",
            "environment.runtimes",
        ),
        ("sh: 1: xmllint: not found", "sh: 1: xmllint: not found", "environment.system_packages"),
        (
            "fatal error: lber.h: No such file",
            "fatal error: lber.h: No such file",
            "environment.system_packages",
        ),
        ("Error: requires Python >=3.13", "Error: requires Python >=3.13", "environment.runtimes"),
        ("Error: ECONNREFUSED ::1:6379", "Error: ECONNREFUSED ::1:6379", "redis"),
        ("E   KeyError: 'API_HOST'\n1 error in 1s", "KeyError: 'API_HOST'", "environment.env"),
        (
            "OSError: Connection refused\nERROR: a.py",
            "OSError: Connection refused",
            "environment.services",
        ),
    ],
)
def test_the_errors_own_line_is_quoted_with_its_cure(log, line, key):
    assert last_words(log) == line
    assert f"`{key}`" in cure_for(line)


@pytest.mark.parametrize(
    ("error", "key"),
    [
        ('Error: Failed to resolve entry for package "core"', "packages"),
        ('Error: Failed to resolve import "left-pad" from "a.js"', "packages"),
        ("NameResolutionError: Failed to resolve 'example.com'", "services"),
        ("OperationalError: failed to resolve host 'db'", "services"),
        ('ERROR: Dependency "cairo" not found, tried pkgconfig', "system_packages"),
    ],
)
def test_a_host_a_module_and_a_library_are_told_apart(error, key):
    assert f"`environment.{key}`" in cure_for(error)


def test_no_cure_is_guessed():
    assert cure_for("ZeroDivisionError: division by zero") == ""
