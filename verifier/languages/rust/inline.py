"""The tests that live in Rust source: `#[cfg(test)]` items, `#[test]` functions and doctests."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

from verifier.languages.rust.items import Item, read_items
from verifier.languages.syntax_tree import Node
from verifier.patch.diff import FileDiff

# A span of the text, and what takes its place.
_Edit = tuple[int, int, bytes]

_TEST_FUNCTION = re.compile(rb"(?m)^[ \t]*#\[(\w+::)*(test|rstest|test_case)[(\]]")
_DOCTEST = re.compile(rb"(?m)^[ \t]*//[/!] ?```(rust|no_run|should_panic|compile_fail)?\s*$")
_MAY_HOLD_TESTS = re.compile(rb"test|```|~~~|//[/!] {5}|doc *=|#\[(bench|quickcheck)")
_DECLARES_A_FILE = re.compile(rb"\bmod\s+[\w#]+\s*;")
_INCLUDED_DOCUMENT = re.compile(rb'(?:doc\s*=\s*include_str|doctest)!\(\s*"([^"]+)"')
_MARKER = re.compile(rb"(?m)^[ \t]*(?://[/!]|/\*[*!]|\*(?= |$))? ?")
_FENCE = re.compile(rb"\s*(```|~~~)")


def is_inline(file: str, function: str) -> bool:
    """A target with `harness = false` is one test, and wholly a test."""
    return function != f"{file}::main"


def holds_tests(source: bytes) -> bool:
    return bool(_TEST_FUNCTION.search(source) or _DOCTEST.search(source))


def splice(source: bytes, donor: bytes) -> bytes:
    """`source`, with the donor's test items and doctests in place of its own."""
    if not (_MAY_HOLD_TESTS.search(source) or _MAY_HOLD_TESTS.search(donor)):
        return source
    ours, theirs = read_items(source), read_items(donor)
    if not (ours and theirs):
        return source
    pieces, at = [], 0
    for start, end, text in sorted(_edits(ours, theirs, source, donor), key=lambda edit: edit[:2]):
        pieces += [source[at:start], text]
        at = max(at, end)
    return b"".join([*pieces, source[at:]])


@lru_cache(maxsize=64)
def separate(source: bytes) -> tuple[bytes, bytes]:
    """The text with its tests blanked out, and the text with all else blanked out."""
    if not (_MAY_HOLD_TESTS.search(source) and (file := read_items(source))):
        return source, _blank(source)
    product, tests = bytearray(source), bytearray(_blank(source))
    for item in file.walk():
        spans = [(item.start, item.end)] if item.is_test else _example_lines(item.docs)
        for start, end in spans:
            tests[start:end] = source[start:end]
            product[start:end] = _blank(source[start:end])
    return bytes(product), bytes(tests)


def modules_for_tests(path: str, source: bytes) -> list[str]:
    """What this file loads only for tests: modules, documents with doctests, and perhaps itself."""
    folder = posixpath.dirname(path)
    included = (os.fsdecode(name) for name in _INCLUDED_DOCUMENT.findall(source))
    found = [posixpath.normpath(posixpath.join(folder, name)) for name in included]
    may = (b"test" in source and _DECLARES_A_FILE.search(source)) or b"#![cfg(" in source
    if not (may and (file := read_items(source))):
        return found
    if any(child.is_test and not child.body for child in file.children):
        found.append(path)
    is_root = posixpath.basename(path) in ("lib.rs", "main.rs", "mod.rs")
    return [*found, *_modules(file, folder if is_root else path.removesuffix(".rs"), folder)]


def edited_tests(file: FileDiff) -> set[str]:
    old, new = (
        dict(_functions(read_items(t or b""))) for t in (file.old_content, file.new_content)
    )
    edited = [name for name, text in new.items() if old.get(name, text) != text]
    # A test's name starts with its module's, which is some ending of the file's path.
    parts = file.path.removesuffix(".rs").removesuffix("/mod").split("/")
    modules = [parts[start:] for start in range(len(parts) + 1)]
    return {"::".join([file.path, *module, name]) for name in edited for module in modules}


def _functions(item: Item | None, prefix: str = "") -> Iterator[tuple[str, list[str]]]:
    for child in item.children if item else ():
        kind, _, name = child.name.partition(" ")
        if kind == "mod":
            yield from _functions(child, f"{prefix}{name}::")
        elif kind == "fn" and child.is_test:
            words = (n for node in child.body for n in node.walk(_is_comment) if not n.children)
            yield prefix + name, [*child.attributes, *(n.text for n in words if not _is_comment(n))]


def _is_comment(node: Node) -> bool:
    return node.type.endswith("comment")


def _modules(item: Item, folder: str, beside: str, *, for_tests: bool = False) -> Iterator[str]:
    for child in item.children:
        kind, _, name = child.name.partition(" ")
        inner, is_test = posixpath.join(folder, name.removeprefix("r#")), for_tests or child.is_test
        given = re.search(r'#\[path="([^"]+)"', "".join(child.attributes))
        if kind != "mod":
            yield from _modules(child, folder, beside, for_tests=is_test)
        elif child.opening is not None:
            yield from _modules(child, inner, inner, for_tests=is_test)
        elif is_test and given:
            yield posixpath.normpath(posixpath.join(beside, given[1]))
        elif is_test and not any(c.name == child.name and not c.is_test for c in item.children):
            yield from (f"{inner}.rs", inner)


def _edits(ours: Item, theirs: Item, source: bytes, donor: bytes) -> Iterator[_Edit]:
    own, given = _by_key(ours), _by_key(theirs)
    for key, item in own.items():
        if item.is_test and key not in given:
            yield item.start, item.end, b""
        elif not item.body and key not in given:
            yield from _doc_edits(item, Item(), item.start, donor)
    # A new item follows the one that it followed in the donor, since macros are scoped by order.
    first = ours.children[0] if ours.children else None
    after = first.end if first and not first.body else ours.opening or 0
    for key, other in given.items():
        text = donor[other.start : other.end]
        if (mine := own.get(key)) is None:
            if other.is_test:
                yield (after, after, b"\n" + text + b"\n") if other.body else (0, 0, text + b"\n")
            elif not other.body:
                yield from _doc_edits(Item(), other, ours.opening or 0, donor)
            continue
        after = mine.end
        if not mine.is_test:
            yield from _doc_edits(mine, other, mine.start, donor)
            if mine.opening is not None:
                yield from _edits(mine, other, source, donor)
        elif text != source[mine.start : mine.end]:
            yield mine.start, mine.end, text


def _by_key(parent: Item) -> dict[tuple[bool, str, int], Item]:
    """Items may share a name, as two `impl` blocks do, or a test's double and the real thing."""
    counts: Counter[tuple[bool, str]] = Counter()
    found = {}
    for item in parent.children:
        counts[item.is_test, item.name] += 1
        found[item.is_test, item.name, counts[item.is_test, item.name]] = item
    return found


def _doc_edits(ours: Item, theirs: Item, start: int, donor: bytes) -> Iterator[_Edit]:
    if _examples(ours.docs) == _examples(theirs.docs):
        return
    text = b"".join(donor[each[0].start : each[-1].end].rstrip() + b"\n" for each in theirs.docs)
    # An item that is left with no documentation may break `#![deny(missing_docs)]`.
    empty = b'#[doc = "."]\n' if ours.body else b'#![doc = "."]\n'
    yield start, start, text or empty
    yield from ((each[0].start, each[-1].end, b"") for each in ours.docs)


def _examples(docs: Sequence[Sequence[Node]]) -> list[bytes]:
    return [docs[0][0].source[start:end].strip() for start, end in _example_lines(docs)]


def _example_lines(docs: Sequence[Sequence[Node]]) -> Iterator[tuple[int, int]]:
    """The spans of the code in documentation, without the comments' markers."""
    is_fenced, may_be_indented = False, True
    for each in docs:
        at, text = each[0].start, each[0].source[each[0].start : each[-1].end]
        if text.startswith(b"#"):
            # What an attribute adds may be a whole document, or a part of an example.
            if is_fenced or re.search(rb"```|include_str", text):
                yield at, at + len(text)
            continue
        for line in text.splitlines(keepends=True):
            code = _MARKER.sub(b"", line, count=1)
            is_fence = bool(_FENCE.match(code))
            is_indented = may_be_indented and code.startswith(b"    ")
            if is_fenced or is_fence or is_indented:
                yield at + len(line) - len(code), at + len(line)
            is_fenced ^= is_fence
            may_be_indented = is_indented or not code.strip()
            at += len(line)


def _blank(text: bytes) -> bytes:
    return re.sub(rb"[^\n]", b" ", text)
