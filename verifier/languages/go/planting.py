"""Adds a test that must fail to a Go test file."""

import random
import re
from collections.abc import Container

from verifier.languages.go.probe.packages import functions_in

_SIGNATURE = re.compile(r"(?m)^func (Test\w*)\(\w+ (\*(?:\w+\.)?T)\)")


def plant(source: str, chance: random.Random, taken: Container[str]) -> tuple[str, str] | None:
    """The file with one more test at its end, and that test's name. None if it has no tests."""
    real = set(functions_in(source))
    tests = [(name, kind) for name, kind in _SIGNATURE.findall(source) if name in real]
    if not tests:
        return None
    words = [word for name, _ in tests for word in re.findall(r"[A-Z][a-z]+", name[4:])]
    # The package's other files are not seen here, and a name that one has would not compile.
    title = chance.choice(tests)[0] + "".join(chance.choices(words or ["Case"], k=2))
    title += str(chance.randrange(100, 10_000))
    while title in source or title in taken:
        title += str(chance.randrange(10))
    got = chance.randrange(100)
    check = f"if got, want := {got}, {got + chance.randrange(1, 10)}; got != want"
    body = f'\t{check} {{\n\t\tt.Errorf("got %d, want %d", got, want)\n\t}}'
    return f"{source}\nfunc {title}(t {tests[0][1]}) {{\n{body}\n}}\n", title
