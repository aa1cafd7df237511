"""Adds a test that must fail to a JavaScript test file. Python's probe plants its own."""

import random
import re
from collections.abc import Container

_TITLE = re.compile(r"""(?<![\w.$])(it|test|tape)\(\s*(['"`])(.*?)\2""")
_TOP_LEVEL_CALL = re.compile(r"(?m)^(?:await )?(describe|context|suite|it|test|tape)[.(]")
_OTHER_RUNNER = re.compile(r"""['"](tap|uvu|qunit|@playwright/test|bun:test)['"]""")


def plant(source: str, chance: random.Random, taken: Container[str]) -> tuple[str, str] | None:
    """The file with one more test, and that test's title; None if its style is not known.

    The test uses the file's own words and imports, so that nothing can tell it from the others.
    Its title is not among those `taken`.
    """
    calls = _TITLE.findall(source)
    if not calls or not _TOP_LEVEL_CALL.search(source) or _OTHER_RUNNER.search(source):
        return None
    function = calls[0][0]
    if not _in_scope(function, source):
        return None
    words = [word for _, _, title in calls for word in re.findall(r"[A-Za-z]+", title)]
    title = " ".join(chance.choices(words or ["works"], k=3))
    while title in source or title in taken:
        title += " " + chance.choice(words or ["again"])
    actual = chance.randrange(100)
    body = _failing_body(source).format(actual, actual + chance.randrange(1, 10))
    return f"{source}\n;{function}('{title}', function {body});\n", title


def _failing_body(source: str) -> str:
    if re.search(r"""['"]tape['"]""", source):
        return "(t) {{ t.equal({}, {}); t.end(); }}"
    if re.search(r"""['"]ava['"]""", source):
        return "(t) {{ t.is({}, {}); }}"
    if re.search(r"\)\s*\.to(Be|Equal)\(", source) and _in_scope("expect", source):
        return "() {{ expect({}).toBe({}); }}"
    if re.search(r"\)\s*\.to\.", source) and _in_scope("expect", source):
        return "() {{ expect({}).to.equal({}); }}"
    if re.search(r"(?m)^(import|const|let|var) (\* as )?assert\b", source):
        return "() {{ assert.strictEqual({}, {}); }}"
    return "() {{ throw new Error('expected {} to be {}'); }}"


def _in_scope(name: str, source: str) -> bool:
    """Global or bound at the top of the file, rather than inside some function."""
    inside = rf"(?m)^[ \t]+(const|let|var|function) [^=\n]*\b{name}\b|\(\{{[^}}\n]*\b{name}\b"
    return not re.search(inside, source)
