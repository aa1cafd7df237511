"""Adds a test that must fail to a Rust file, on the line of one of its own tests."""

import random
import re
from collections.abc import Container, Iterator

# Comments and literals, in which a test may be only quoted.
_QUOTED = re.compile(
    r"""(?s)//[^\n]*|/\*.*?\*/|\b[bc]?r(#*)".*?"\1|"(?:\\.|[^"\\])*+"|'(?:\\.[^']{0,8}|[^\\'])'"""
)
_MARKS = re.compile(r"[{}()\[\];]|#\[test\](?=\s*(?:#\[[^\]]*\]\s*)*fn\s+\w+\s*\(\s*\))")
_MODULE = re.compile(r"(?:^|[\s\]])mod\s+\w+\s*$")
_CONDITION = re.compile(r"cfg\((?!test\))")
_NAMES = re.compile(r"#\[test\]\s*fn\s+([a-z][a-z0-9_]*)")


def plant(source: str, chance: random.Random, taken: Container[str]) -> tuple[str, str] | None:
    """The file with one more test, and that test's name; None if it has no plain test."""
    if "#[test]" not in source:
        return None
    code = _QUOTED.sub(lambda found: " " * len(found[0]), source)
    if not (sites := list(_sites(code))):
        return None
    _, at = min(sites)
    words = [w for name in _NAMES.findall(code) for w in name.split("_") if w[:1].isalpha()]
    words = words or ["works"]
    # A test of that name in another file would be taken for this one.
    title = "_".join([*chance.choices(words, k=3), str(chance.randrange(100, 10_000))])
    while title in source or title in taken:
        title += "_" + chance.choice(words)
    # A module may have its own assert_eq!, which would then take these numbers amiss.
    shadowed = re.search(r"macro_rules!\s*assert_eq\b", code)
    actual = chance.randrange(100)
    expected = actual + chance.randrange(1, 10)
    check = f"assert!({actual} == {expected})" if shadowed else f"assert_eq!({actual}, {expected})"
    return f"{source[:at]}#[test] fn {title}() {{ {check}; }} {source[at:]}", title


def _sites(code: str) -> Iterator[tuple[bool, int]]:
    """Each place just before a test and its attributes, with whether a `cfg` may leave it out."""
    headers: list[str] = []
    start = 0
    for mark in _MARKS.finditer(code):
        if mark[0] in "{([":
            headers.append(code[start : mark.start()][-400:] if mark[0] == "{" else "")
        elif mark[0] in "})]":
            del headers[-1:]
        elif mark[0] != ";" and all(map(_MODULE.search, headers)):
            lead = code[start : mark.start()]
            if not lead.strip():
                yield any(map(_CONDITION.search, headers)), mark.start()
            elif "#!" not in lead:
                yield any(map(_CONDITION.search, headers)), start
        if mark[0] in "{};":
            start = mark.end()
