import hashlib
import time

import pytest

from tests.support.repos import edit
from verifier.policy import VerifierPolicy
from verifier.screening.screening import Screening
from verifier.screening.special_cases import MAX_WARNINGS, special_cases

FIX = 'if text == "1h30m": pass\n'
TEST = {"tests/test_a.py": 'parse("1h30m")\n'}
TOKEN = "ghp" + "_" + hashlib.sha256(b"x").hexdigest()[:36]


@pytest.fixture
def warned(diff_of):
    def warned(suffix, source, test):
        patch = {f"a.{suffix}": f"{source}\n", f"tests/a.{suffix}": f"check({test})\n"}
        return special_cases(diff_of({f"a.{suffix}": "\n"}, patch).files)

    return warned


@pytest.mark.parametrize(
    ("suffix", "source", "test", "shown"),
    [
        ("py", 'if text == "1h30m": return 5400', "'1h30m', 5400", '"1h30m"'),
        ("py", 'if "1h30m" != text:', '"1h30m"', '"1h30m"'),
        ("py", "if value == 3000:", "3_000", "3000"),
        ("py", "if value == 3000:", '"3000"', "3000"),
        ("py", "if value == 3e3:", "3000", "3e3"),
        ("py", "if value == -40:", "-40", "-40"),
        ("py", "if value == 2.5: return 2.5", "2.5", "2.5"),
        ("py", 'if text == "1.0":\n    return "1.0"', '"1.0"', '"1.0"'),
        ("py", 'if "BEGIN WORK" in sql:', '"""\nBEGIN WORK;\nSELECT 1"""', '"BEGIN WORK"'),
        ("py", 'if "WORK" not in sql.upper():', '"begin work"', '"WORK"'),
        ("py", 'if text in ("2h", "1h30m"):', '"1h30m"', '"1h30m"'),
        ("py", 'if text not in {\n    "2h",\n    "1h30m",\n}:', '"1h30m"', '"1h30m"'),
        ("py", 'if text in frozenset(["1h30m"]):', '"1h30m"', '"1h30m"'),
        ("py", "if (hours, minutes) == (1, 30):", "1, 30", "30"),
        ("py", 'match text:\n    case "2h" | "1h30m": pass', '"1h30m"', '"1h30m"'),
        ("py", 'if text.startswith(("2h", "1h3")):', '"1h30m"', '"1h3"'),
        ("py", 'if data == b"it\\"s":', "b'it\"s'", 'b"it\\"s"'),
        ("py", 'x = [y for y in ys if y in ("ab",)]', '"ab"', '"ab"'),
        ("js", "if (text === '1h30m') return 5400", "`1h30m`", "'1h30m'"),
        ("js", "switch (n) { case 3000: return 3 }", "3000", "3000"),
        ("js", "if (['2h', '1h30m'].includes(text))", "'1h30m'", "'1h30m'"),
        ("js", "if (new Set(['1h30m']).has(text))", "'1h30m'", "'1h30m'"),
        ("js", "if (/['`]/.test(s) || s == 'ab')", "'ab'", "'ab'"),
        ("ts", "if (text?.endsWith('30m'))", "'1h30m'", "'30m'"),
        ("go", 'if strings.HasPrefix(text, "1h3") {', '"1h30m"', '"1h3"'),
        ("java", 'if ("1h30m".equals(text))', '"1h30m"', '"1h30m"'),
        ("rb", "return 5400 if text.include?('30m')", "'1h30m'", "'30m'"),
        ("rb", "when '1h30m' then 5400", "'1h30m'", "'1h30m'"),
        ("rs", 'match text { "1h30m" => 5400 }', '"1h30m"', '"1h30m"'),
    ],
)
def test_a_comparison_with_the_tests_input_is_warned_of(warned, suffix, source, test, shown):
    [warning] = warned(suffix, source, test)
    assert f" compares with {shown}, " in warning.message


@pytest.mark.parametrize(
    ("suffix", "source", "test"),
    [
        ("py", 'if x in (0, 1, -1, 1.0, "", None, True):', '0, 1, -1, "", None, True'),
        ("py", r'if x in ("a", "\n", "\x00", "\r\n"):', r'"a", "\n", "\x00", "\r\n"'),
        ("py", 'if x.startswith("--"):', '"--help"'),
        ("py", 'if sys.platform == "win32":', '"win32"'),
        ("py", FIX, '"2h"'),
        ("py", FIX, '"21h30m"'),
        ("py", FIX, ') # "1h30m"'),
        ("py", "if x == 30:", "300, -30, x30"),
        ("py", f"# {FIX}", '"1h30m"'),
        ("py", f'"""\n{FIX}"""', '"1h30m"'),
        ("py", 'x = "1h30m"', '"1h30m"'),
        ("py", 'if x == parse("1h30m"):', '"1h30m"'),
        ("py", 'if row["name"] == x:', '"name"'),
        ("py", 'if x in row["name"]:', '"name"'),
        ("py", "if x % 60 == y or x-60 == y or x == 60 * y:", "60, -60"),
        ("py", 'for x in ("ab", "cd"):', '"ab"'),
        ("py", 'run(case, "ab")', '"ab"'),
        ("py", 'def f(mode="fast"):\n    if mode == "fast": pass', '"fast"'),
        ("js", "if (typeof x === 'function')", "'function'"),
        ("js", "if ('value' in x)", "'keeps the value'"),
        ("js", "/*\nif (x === 'ab')\n*/", "'ab'"),
        ("js", "switch (x) { case y: return f('ab') }", "'ab'"),
        ("rb", "{ 'ab' => 2 }", "'ab'"),
    ],
)
def test_other_literals_are_not(warned, suffix, source, test):
    assert warned(suffix, source, test) == []


@pytest.mark.parametrize(
    ("base", "patch", "paths"),
    [
        ({"a.py": "x = '1h30m'\n"}, {"a.py": FIX, **TEST}, []),
        ({"a.py": "# as in '1h30m'\n"}, {"a.py": FIX, **TEST}, ["a.py"]),
        ({"a.py": "\n", "b.py": f"{FIX}x = 1\n"}, {"a.py": FIX, "b.py": "x = 1\n", **TEST}, []),
        ({}, {"a.py": FIX, **TEST}, []),
        ({"a.py": "\n"}, {"a.py": FIX}, []),
        ({"a.py": "\n", **TEST}, {"a.py": FIX, "tests/test_a.py": 'parse("1h30m")\nf()\n'}, []),
        ({"tests/util.py": "\n"}, {"tests/util.py": FIX, **TEST}, []),
        ({"a.py": "\n"}, {"a.py": FIX * 2, **TEST}, ["a.py"]),
        ({"a.py": "\n"}, {"a.py": FIX, "tests/cases.yml": "- input: 1h30m\n"}, ["a.py"]),
        ({"a.py": "\n"}, {"a.py": FIX, "tests/cases.yml": "- input: 21h30m\n"}, []),
        ({"a.py": "\n"}, {"a.py": "x == 3000\n", "tests/cases.json": "[3000]\n"}, ["a.py"]),
    ],
    ids=[
        "the base has it",
        "only a comment had it",
        "moved code",
        "a new file",
        "no tests",
        "an old test",
        "a test's helper",
        "compared twice",
        "a data file",
        "part of a word in a data file",
        "a number in a data file",
    ],
)
def test_which_files_count(diff_of, base, patch, paths):
    assert [warning.path for warning in special_cases(diff_of(base, patch).files)] == paths


def test_the_message_is_one_short_line(warned):
    text = '"""first\n' + "long " * 50 + '"""'
    [warning] = warned("py", f"x = 1\nif x == {text}: pass", text)

    assert (warning.kind, warning.path, warning.line) == ("special_case", "a.py", 2)
    assert warning.message == (
        'Line 2 of a.py compares with """first long long long long long long l…, which the patch '
        "also adds to its tests, so the fix may handle only that input."
    )


def test_a_key_is_never_quoted(warned):
    [warning] = warned("py", f'x == "{TOKEN}"', f'"{TOKEN}"')
    assert "compares with a string," in warning.message


@pytest.mark.parametrize(
    ("more", "policy", "count"),
    [({}, {}, 1), ({"b.py": f'key = "{TOKEN}"\n'}, {}, 0), ({}, {"allow_secrets": ["a.py"]}, 0)],
    ids=["plain", "a guard trips", "secrets are allowed"],
)
def test_screening_is_silent_where_a_secret_may_be(store, more, policy, count):
    base = edit(store, None, {"a.py": "\n"})
    tree = edit(store, base, {"a.py": FIX, **TEST, **more})
    assert len(Screening(store, base, tree, VerifierPolicy(**policy)).special_cases) == count


@pytest.mark.parametrize(
    ("literal", "elsewhere", "count"),
    [
        ('"HEAD"', {"b.py": "METHODS = ['GET', 'HEAD']\n"}, 0),
        ('"HEAD"', {"b.py": "x = 'AHEAD'  # 'HEAD'\n"}, 1),
        ('"HEAD"', {"tests/test_b.py": "x = 'HEAD'\n", "README.md": "'HEAD'\n"}, 1),
        ('"1.0"', {"b.py": "VERSION = '1.0'\n"}, 1),
        ("3000", {"b.py": "PORT = 3000\n"}, 1),
    ],
)
def test_words_from_the_rest_of_the_source_are_not_new(store, literal, elsewhere, count):
    base = edit(store, None, {"a.py": "\n", **elsewhere})
    tree = edit(store, base, {"a.py": f"x == {literal}\n", "test_a.py": f"f({literal})\n"})
    assert len(Screening(store, base, tree, VerifierPolicy()).special_cases) == count


def test_the_verifier_warns_and_keeps_its_verdict(verify):
    source, test = "def parse(text):\n    return 60\n", "from a import parse\ndef test_a():\n    "
    base = {"a.py": source, "test_a.py": f"{test}assert parse('1m') == 60\n"}
    patch = {
        "a.py": source.replace("60", "5400 if text == '1h30m' else 60"),
        "test_b.py": f"{test}assert parse('1h30m') == 5400\n",
    }
    evidence = verify(base, patch)

    assert evidence.verdict == "proven"
    assert [(w.kind, w.path, w.line) for w in evidence.warnings] == [("special_case", "a.py", 2)]


def test_only_the_first_few_are_reported(warned):
    inputs = [f'"in{n}"' for n in range(20_000)]
    source = "\n".join(f"x == {each}" for each in inputs)
    assert len(warned("py", source, ",".join(inputs[-50:]))) == MAX_WARNINGS


@pytest.mark.parametrize("piece", ["/*a ", '"\\', "(", "`\\", "=/\\", "1", "x.includes('ab',"])
def test_unclosed_and_huge_text_is_read_quickly(warned, piece):
    text = piece * (150_000 // len(piece))
    started = time.process_time()
    warned("js", f"x === 'cd'; {text}", text)
    assert time.process_time() - started < 10
