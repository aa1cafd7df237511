"""What one file's change does that a reviewer would want to know, read without running it."""

import re
from collections import Counter
from collections.abc import Iterator

from verifier.languages.file_kinds import is_test
from verifier.languages.registry import language_of
from verifier.patch.diff import FileDiff
from verifier.patch.paths import suffix_of

# For files that their language cannot parse for us. A leading dot would make it some method.
_CALLS_IN_TEXT = {
    "subprocess": r"child_process|\b(exec|execFile|spawn)Sync\(|\bexeca\(|\bexec\.Command"
    r"|\bCommand::new\(|\bProcessBuilder\(|getRuntime\(\)\.exec\(|(?<![.\w])(system|popen"
    r"|shell_exec|execFile)\(|\bsubprocess\.\w+\(|\bos\.(system|popen)\(",
    "eval": r"(?<![.\w])(eval|exec)\(|\bnew Function\(|\bvm\.runIn\w+\(",
    "network": r"(?<![.\w])fetch\(|\baxios[.(]|\bhttps?\.(request|get|Get|Post|NewRequest)\w*\("
    r"|\bnew (WebSocket|XMLHttpRequest)\b|\bnet\.(connect|createConnection|Dial)\w*\("
    r"|\breqwest::|\bTcpStream::|\bNet::HTTP|\burlopen\(|\b(requests|httpx)\.(get|post)\(",
    "deserialisation": r"\bunserialize\(|\bv8\.deserialize\(|\bObjectInputStream\("
    r"|\bMarshal\.load|\bBinaryFormatter\b|\b(pickle|marshal)\.loads?\(",
}
_COMMENT_LINE = re.compile(r"(?m)^[ \t]*(//|#|/?\*).*$")

_EXPORTED = re.compile(
    r"""^export[ ](?:(?:default|declare|async|abstract)[ ])*
          (?:function\*?|class|const|let|var|interface|type|enum)[ ]+([\w$]+)
      | ^(?:module\.)?exports\.([\w$]+)[ ]*=
      | ^(?:func[ ](?:\([^)\n]*\)[ ])?|type[ ])([A-Z]\w*)
      | ^[ ]*pub[ ](?:async[ ])?(?:fn|struct|enum|trait|const)[ ](\w+)
    """,
    re.VERBOSE | re.MULTILINE,
)
_EXPORT_LIST = re.compile(r"(?m)^(?:export (?:type )?|module\.exports = )\{([^{}]{0,5000})\}")

_TEST_CASE = re.compile(
    r"\bdef test|(?<![.\w])(it|test)(\.\w+)?\(|\bfunc Test|#\[(\w+::)*(rs)?test\b"
    r"|@(Parameterized|Repeated)?Test\b"
)
_ASSERTION = re.compile(
    r"\bassert|\bexpect\(|\.raises\(|\.should\b|\bs?t\.(\w*[eE]qual|ok|is|throws|Error|Fatal)"
    r"|\brequire\.[A-Z]"
)
_SWITCHED_OFF = re.compile(
    r"\.(skip|skipif|skipIf|skipUnless|skipTest|xfail|only|todo|Skip(f|Now)?)\b|@skip|\bSkipTest\b"
    r"|\bexpectedFailure\b|\bimportorskip\("
    r"|(?<![.\w])x(it|describe|test)\(|\bskip: *true|#\[ignore|@(Disabled|Ignore)\b"
    r"|#\[cfg_attr\(.{0,500}\bignore\b|```\w*,? ?(ignore|no_run)\b"
    r"|@Test\(.{0,500}\benabled *= *false"
)

# What makes a site's generator, or a reader's browser, run part of a page.
_RUNNING_FENCE = re.compile(
    r"\{(code-cell|eval-rst|raw|python|r|julia|bash)\b|.*\bexec=[\"']?(on|true|yes|1)\b"
)
_RUNNING_MARKDOWN = re.compile(r"(?i: {0,3}<script\b)|import .*[\"'];?\s*$|export const \w+ =")
_RUNNING_DIRECTIVE = re.compile(
    r"(?m)^[ \t]*\.\. +(raw|exec|exec_code|plot|ipython|jupyter-execute|testcode|testsetup"
    r"|program-output|command-output)::"
)
_FENCE = re.compile(r"\s*(`{3,}+|~{3,}+)([^`]*)")


def new_calls(file: FileDiff) -> list[str]:
    """The kinds of far-reaching call that the file now makes and did not, or makes more often."""
    if not file.added:
        return []
    if (kinds := language_of(file.path).new_calls(file)) is None:
        before, after = (Counter(_calls_in_text(text)) for text in _texts(file))
        kinds = {kind for kind, _ in after - before}
    return sorted(kinds)


def removed_names(file: FileDiff) -> list[str]:
    """Public names that the file no longer provides."""
    if not file.removed:
        return []
    if (gone := language_of(file.path).removed_names(file)) is None:
        old_text, new_text = _texts(file)
        gone = set(_exported(old_text)) - set(_exported(new_text))
    return sorted(name for name in gone if not re.search(r"(^|\.)_", name))


def weakens_tests(file: FileDiff) -> bool:
    """An existing test file has fewer tests or assertions, or more that are switched off."""
    if file.old is None:
        return False
    return not is_test(file.path) or has_weaker_tests(file)


def has_weaker_tests(file: FileDiff) -> bool:
    old, new = (_COMMENT_LINE.sub(_keep_attribute, text) for text in _texts(file))

    def growth(pattern: re.Pattern[str]) -> int:
        return len(pattern.findall(new)) - len(pattern.findall(old))

    return growth(_TEST_CASE) < 0 or growth(_ASSERTION) < 0 or growth(_SWITCHED_OFF) > 0


def adds_tests(file: FileDiff) -> bool:
    """A file that is named as a test, and not just kept with them, has a new test case."""
    named = is_test(file.path.rpartition("/")[2])
    return named and any(_TEST_CASE.search(line.text) for line in file.added)


def holds_tests(text: str) -> bool:
    return any(map(_TEST_CASE.search, text.splitlines()))


def embeds_code(file: FileDiff) -> bool:
    """A document holds code that is run when it is built or viewed, and not only shown."""
    suffix = suffix_of(file.path)
    if suffix in (".md", ".markdown"):
        return any(map(_markdown_runs, _texts(file)))
    if suffix == ".svg":
        return any("<script" in text for text in _texts(file))
    return suffix in (".rst", ".txt") and any(map(_RUNNING_DIRECTIVE.search, _texts(file)))


def _markdown_runs(text: str) -> bool:
    opening = ""
    for line in text.splitlines():
        fence = _FENCE.fullmatch(line)
        if opening:
            if fence and fence[1].startswith(opening) and not fence[2].strip():
                opening = ""
        elif fence:
            if _RUNNING_FENCE.match(fence[2].strip()):
                return True
            opening = fence[1]
        elif _RUNNING_MARKDOWN.match(line):
            return True
    return False


def _keep_attribute(comment: re.Match[str]) -> str:
    return comment[0] if comment[0].lstrip().startswith("#[") else ""


def _texts(file: FileDiff) -> tuple[str, str]:
    old, new = file.old_content or b"", file.new_content or b""
    return old.decode("utf-8", "replace"), new.decode("utf-8", "replace")


def _calls_in_text(text: str) -> Iterator[tuple[str, str]]:
    code = _COMMENT_LINE.sub("", text)
    for kind, pattern in _CALLS_IN_TEXT.items():
        for match in re.finditer(pattern, code):
            yield kind, match[0]


def _exported(text: str) -> Iterator[str]:
    for match in _EXPORTED.finditer(text):
        yield next(filter(None, match.groups()))
    for match in _EXPORT_LIST.finditer(text):
        for item in match[1].split(","):
            if words := re.findall(r"[\w$]+", item.partition(":")[0]):
                yield words[-1]
