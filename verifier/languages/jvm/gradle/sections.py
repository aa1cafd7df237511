"""Tells apart, in a build script, what decides how tests run and what decides what is installed."""

import json
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from verifier.languages.jvm.gradle.layout import MARKERS
from verifier.languages.jvm.lexing import code_only, without_comments
from verifier.languages.language import SharedFile

# The blocks around a statement: each one's header, and how many with that header came before it.
Place = tuple[tuple[str, int], ...]

_ABOUT_TESTS = re.compile(
    r"(\w+\.){0,3}(test|jvmTest|testTask|compileTest(Java|Kotlin|Groovy))\s*[{.]"
    r"|(\w+\.){0,3}withType\s*[(<]\s*[\w.]*\bTest\b"
    r"""|(\w+\.){0,3}(named|getByName|tasks)(<\w+>)?\s*[(\[]\s*['"]test['"]"""
    r"|val test\b.* by (tasks\.)?(getting|existing)|gradle\.startParameter\.excludedTaskNames"
)
# A test suite's block names its dependencies too. Only its task's settings are taken.
_INSTALLS = re.compile(r"\b(dependencies\s*\{|use(JUnitJupiter|Spock|KotlinTest)\b)")
_METADATA = re.compile(r"(?m)^\s*(project\.)?(version|VERSION_NAME|description)\s*=.*")
_GOES_ON = re.compile(r"\s*(\??\.|\{|else\b)")
_MAX_DEPTH = 8


@dataclass
class _Outline:
    # The start and end of each statement about tests.
    tests: dict[Place, list[tuple[int, int]]] = field(default_factory=lambda: defaultdict(list))
    # Where each block's closing brace is.
    ends: dict[Place, int] = field(default_factory=dict)


def read_sections(text: str) -> dict[str, object]:
    """For each block that has statements about tests, those statements."""
    return {
        f"test {json.dumps(place)}": "\n".join(text[start:end] for start, end in spans)
        for place, spans in _outline(text).tests.items()
    }


def write_sections(sections: Mapping[str, object], like: str) -> bytes:
    outline, own = _outline(like), read_sections(like)
    edits: list[tuple[int, int, str]] = []
    for name in {**own, **sections}:
        if own.get(name) == (text := str(sections.get(name, ""))):
            continue
        place: Place = tuple(map(tuple, json.loads(name.partition(" ")[2])))
        if spans := outline.tests.get(place):
            # At the last, where all that they may refer to has been defined.
            edits += [*((*span, "") for span in spans[:-1]), (*spans[-1], text)]
            continue
        while place not in outline.ends:
            place, text = place[:-1], f"{place[-1][0]} {{\n{text}\n}}"
        edits.append((outline.ends[place], outline.ends[place], f"\n{text}\n"))
    for start, end, text in sorted(edits, reverse=True):
        like = f"{like[:start]}{text}{like[end:]}"
    return like.encode()


def dependency_reader(path: str) -> Callable[[bytes], object] | None:
    if path.endswith((".gradle", ".gradle.kts")):
        return _read_script
    return _read_properties if posixpath.basename(path) == "gradle.properties" else None


def _read_script(content: bytes) -> object:
    """A script is a program, so all counts but the tests' settings and the project's version."""
    code = without_comments(write_sections({}, content.decode("utf-8-sig")).decode())
    top_level = (code[start:end] for start, end, _ in _statements(code_only(code), 0, len(code)))
    return [text.split() for text in top_level if not _METADATA.fullmatch(text)]


def _read_properties(content: bytes) -> object:
    return re.sub(r"(?m)^\s*#.*", "", _METADATA.sub("", content.decode("latin-1"))).split()


def _outline(text: str) -> _Outline:
    code, outline = code_only(text), _Outline()

    def visit(first: int, last: int, place: Place) -> None:
        outline.ends[place] = last
        seen: Counter[str] = Counter()
        for start, end, blocks in _statements(code, first, last):
            if _ABOUT_TESTS.match(text, start, end) and not _INSTALLS.search(code, start, end):
                outline.tests[place].append((start, end))
                continue
            after = start
            for opening, closing in blocks if len(place) < _MAX_DEPTH else ():
                header = " ".join(without_comments(text[after:opening]).split())
                if header != "dependencies":
                    visit(opening + 1, closing, (*place, (header, seen[header])))
                seen[header] += 1
                after = closing + 1

    visit(0, len(text), ())
    return outline


def _statements(
    code: str, first: int, last: int
) -> Iterator[tuple[int, int, list[tuple[int, int]]]]:
    """Each one's start and end, and the braces of its blocks. `code` is from `code_only`."""
    depth, opening, start, end, previous = 0, 0, None, first, ""
    blocks: list[tuple[int, int]] = []
    for token in re.compile(r"->|\w+|\S|\n|$").finditer(code, first, last):
        word = token[0]
        goes_on = previous in (*",.=+&|",) or (word == "\n" and _GOES_ON.match(code, end, last))
        if not word or (depth == 0 and (word in (";", "->") or (word == "\n" and not goes_on))):
            if start is not None:
                yield start, end, blocks
            start, blocks = None, []
        elif word != "\n":
            start, end, previous = token.start() if start is None else start, token.end(), word
            opening = token.start() if depth == 0 else opening
            depth = max(depth + (word in "([{") - (word in ")]}"), 0)
            if depth == 0 and word == "}":
                blocks.append((opening, token.start()))


SHARED_FILES = dict.fromkeys(
    MARKERS, SharedFile(read_sections, {"test": "(?s)test .*"}, write_sections)
)
