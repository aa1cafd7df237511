"""Adds a test that must fail to a Java or Kotlin test class: JUnit 3, 4 or 5, or TestNG."""

import random
import re
from collections.abc import Container, Iterator
from typing import NamedTuple

from verifier.languages.jvm.lexing import code_only

_MARK = re.compile(
    r"[{}]|@(?P<annotation>(?:[a-z]\w*\.)*(?:Parameterized|Repeated)?Test)\b(?!\.)"
    r"|(?P<old>public\s+(?:void|fun)\s+test\w+\s*\(\s*\))"
)
_METHOD = re.compile(r"\b(?P<kind>void|fun)\s+(?P<name>\w+)\s*\(")
# The tests of these run under other names, if at all.
_NOT_RUN = re.compile(r"\b(abstract|interface|sealed)\b|@(Disabled|Ignore)\b")
_JUPITER_TEST = "org.junit.jupiter.api.Test"


class _Neighbour(NamedTuple):
    """A test of the outermost class. The new one goes before it, on the same line."""

    start: int
    name: str
    # Empty in JUnit 3.
    annotation: str
    is_kotlin: bool
    is_public: bool


def plant(source: str, chance: random.Random, taken: Container[str]) -> tuple[str, str] | None:
    """The file with one more test, and that test's name; None if its style is not known."""
    code = code_only(source)
    if not (neighbours := list(_neighbours(source, code))):
        return None
    beside = chance.choice(neighbours)
    title = _title([each.name for each in neighbours], chance, source, taken)
    name = f"`{title}`" if " " in title else title
    expected = chance.randrange(100)
    body = _assertion(code, beside).format(expected, expected + chance.randrange(1, 10))
    annotation = f"@{beside.annotation} " if beside.annotation else ""
    start = f"{annotation}{'public ' * beside.is_public}"
    test = f"fun {name}() {{ {body} }}; " if beside.is_kotlin else f"void {name}() {{ {body}; }} "
    return f"{source[: beside.start]}{start}{test}{source[beside.start :]}", title


def _neighbours(source: str, code: str) -> Iterator[_Neighbour]:
    """Nested classes are left alone, since they are often the input of another test."""
    depth, header_start, is_run = 0, 0, False
    is_old = not re.search(r"@[\w.]*Test\b", code) and bool(re.search(r"\bextends\b", code))
    for mark in _MARK.finditer(code):
        if mark[0] == "{":
            if depth == 0:
                is_run = not _NOT_RUN.search(code, header_start, mark.start())
            depth += 1
        elif mark[0] == "}":
            depth -= 1
            # An annotation's array is no class.
            if depth == 0 and not re.compile(r"\s*[,)]").match(code, mark.end()):
                header_start = mark.end()
        elif depth == 1 and is_run and (mark["annotation"] or is_old):
            method = _METHOD.search(code, mark.start(), mark.end() + 2000)
            # Another annotation before it would pass to the new test.
            if method and code[max(mark.start() - 2000, 0) : mark.start()].rstrip()[-1:] in (
                *"{};",
            ):
                annotation = mark["annotation"] or ""
                yield _Neighbour(
                    mark.start(),
                    source[slice(*method.span("name"))].strip("`"),
                    _JUPITER_TEST if re.search(r"\wTest", annotation) else annotation,
                    is_kotlin=method["kind"] == "fun",
                    is_public=bool(re.search(r"\bpublic\b", code[mark.start() : method.start()])),
                )


def _title(names: list[str], chance: random.Random, source: str, taken: Container[str]) -> str:
    """Made of the neighbours' words, and joined as one of them is. JUnit 3 needs its first word."""
    model = chance.choice(names)
    first: str = (re.findall(r"^test|[A-Za-z][a-z]*", model) or ["test"])[0]
    words = [w.lower() for name in names for w in re.findall(r"[A-Za-z][a-z]+", name)] or ["works"]
    joint = next((joint for joint in " _" if joint in model), "")
    more = (word if joint else word.capitalize() for word in chance.choices(words, k=2))
    # A test of that name in another file would be taken for this one.
    title = joint.join([first, *more, str(chance.randrange(100, 10_000))])
    while title in source or title in taken:
        title += str(chance.randrange(10))
    return title


def _assertion(code: str, beside: _Neighbour) -> str:
    """The file's own way to compare, unless a method of the class might hide that import."""
    inherits = re.search(r"\bextends\b|\bclass\s+\w+[^{\n]*:", code)
    for name, packages, call in (
        ("assertEquals", r"org\.junit|org\.testng|kotlin\.test", "assertEquals({}, {})"),
        ("assertThat", r"org\.assertj\.core\.api\.Assertions", "assertThat({}).isEqualTo({})"),
    ):
        imports = re.findall(rf"\bimport\s+(?:static\s+)?([\w.]+)\.{name}\b(?! as )", code)
        declares = re.search(rf"[\w>][ \t]+{name}\s*\(", code)
        if len(imports) == 1 and re.match(packages, imports[0]) and not (inherits or declares):
            return call
    return f'throw {"" if beside.is_kotlin else "new "}AssertionError("expected {{}} but was {{}}")'
