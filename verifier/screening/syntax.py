"""Whether a patch leaves a file unparsable or with conflict markers. Nothing is executed."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from sandbox.checkpoint import SYMLINK
from verifier.languages.file_kinds import is_code, is_manifest, is_test
from verifier.languages.grammars import Parsed, parse_all
from verifier.languages.language import MAX_PARSED_BYTES, SyntaxProblem
from verifier.languages.registry import language_of
from verifier.languages.syntax import YAML_SUFFIXES, find_problem, parser_for
from verifier.languages.words import flat, words_by_line
from verifier.patch.diff import FileDiff
from verifier.patch.paths import names, suffix_of

_DATA_FOLDER = re.compile(
    r"(^|/)_*(fixtures?|test[-_]?data|test[-_]?cases|corpus|snapshots|templates?)_*/|\{\{"
)
_TEST_INPUT = re.compile(r"/(data|cases|resources|inputs?|samples)/")
_SHEBANG = re.compile(rb"#!.*[/ ](bash|sh|python|node|ruby)[\d.]*(\s|$)")
_SCRIPT_SUFFIXES = {b"bash": ".sh", b"sh": ".sh", b"python": ".py", b"node": ".js", b"ruby": ".rb"}
# Macros make sound code look broken to a grammar, and conditions can leave brackets unpaired.
_PREPROCESSED = names(".c .h .cc .cpp .cxx .hh .hpp")
_CONDITIONAL = re.compile(rb"(?m)^[ \t]*#[ \t]*(else|elif|if)")
_JSON_WITH_COMMENTS = re.compile(
    r"(^|/)([tj]sconfig[^/]*|\.[^/]*|deno|biome|turbo)\.json$|(^|/)\.(vscode|devcontainer)/"
)
_CONFLICT_MARKER = re.compile(r"(<{7}|>{7})( |$)")


class Suspect(NamedTuple):
    """A file that a grammar cannot parse, which may yet be sound in a newer dialect."""

    path: str
    # The path, with a suffix that names its language.
    name: str
    line: int | None
    # Whether its brackets do not pair up, which no dialect allows.
    unpaired: bool


def syntax_error(file: FileDiff) -> SyntaxProblem | None:
    """An error that the patch is to blame for: the base's version, if there is one, parsed."""
    if not (parser_for(file.path) and _must_parse(file)) or file.new_content is None:
        return None
    problem = _problem(file.path, file.new_content)
    if problem is None or not problem.certain:
        return None
    old = file.old_content
    return None if old is not None and _problem(file.path, old) else problem


def suspected_errors(files: Iterable[FileDiff]) -> list[Suspect]:
    """The files in which a grammar finds an error that the base's version did not have."""
    asked = [(file, grammar) for file in files if (grammar := _grammar_for(file))]
    texts = [(g, text or b"") for f, g in asked for text in (f.old_content, f.new_content)]
    parsed = parse_all(texts)
    pairs = zip(asked, parsed[::2], parsed[1::2], strict=True)
    return [found for (file, _), old, new in pairs if (found := _suspect(file, old, new))]


def _grammar_for(file: FileDiff) -> str | None:
    if file.new_content is None or file.binary or not _must_parse(file):
        return None
    name = _as_named(file)
    language = language_of(name)
    if language.parse and not find_problem(name, file.new_content):
        return None
    return language.grammars.get(suffix_of(name))


def _suspect(file: FileDiff, old: Parsed | None, new: Parsed | None) -> Suspect | None:
    name = _as_named(file)
    if old is None:
        return None
    if new is None:
        return Suspect(file.path, name, None, unpaired=False)
    # A grammar that has lost its way may read a string as code, so a plain count must agree.
    unpaired = bool(new.open_brackets and not old.open_brackets and _open_brackets(name, file))
    if suffix_of(name) in _PREPROCESSED:
        if not unpaired:
            return None
        unpaired = not _CONDITIONAL.search(file.new_content or b"")
    elif new.errors <= old.errors and not unpaired:
        return None
    return Suspect(file.path, name, new.first_error_line, unpaired and not old.errors)


def _open_brackets(name: str, file: FileDiff) -> int:
    words = Counter(flat(words_by_line(name, file.new_content or b"")))
    return sum(words[bracket] for bracket in "([{") - sum(words[bracket] for bracket in ")]}")


def conflict_marker(file: FileDiff) -> int | None:
    """The first added line that a merge left behind, as opposed to one that quotes a merge."""
    marked = [line.number for line in file.added if _CONFLICT_MARKER.match(line.text)]
    if not marked or _DATA_FOLDER.search(file.path):
        return None
    if is_test(file.path) and not is_code(file.path):
        return None
    if language_of(file.path).parse and is_test(file.path):
        # If it parses, the marker is inside a string.
        content = file.new_content or b""
        unparsed = len(content) > MAX_PARSED_BYTES or find_problem(file.path, content)
        return marked[0] if unparsed else None
    if suffix_of(file.path) in (".md", ".mdx", ".markdown"):
        fenced = _fenced_lines(file.new_content or b"")
        return next((number for number in marked if number not in fenced), None)
    return marked[0]


def _must_parse(file: FileDiff) -> bool:
    path, size = file.path, max(entry.size for entry in (file.old, file.new) if entry)
    if file.new_mode == SYMLINK or size > MAX_PARSED_BYTES:
        return False
    if _DATA_FOLDER.search(path) or (is_test(path) and not _is_test_module(path)):
        return False
    if suffix_of(path) == ".json" and _JSON_WITH_COMMENTS.search(path):
        return False
    # A new data file may be a template or a dialect. An earlier version that parsed rules that out.
    return is_code(_as_named(file)) or file.old is not None or is_manifest(path)


def _is_test_module(path: str) -> bool:
    """Named as a test, and not merely kept with them, where broken code may be a test's input."""
    return is_code(path) and is_test(posixpath.basename(path)) and not _TEST_INPUT.search(path)


def _as_named(file: FileDiff) -> str:
    """A script with no suffix is given the one that its first line implies."""
    found = None if suffix_of(file.path) else _SHEBANG.match(file.new_content or b"")
    return file.path + _SCRIPT_SUFFIXES[found[1]] if found else file.path


def _problem(path: str, content: bytes) -> SyntaxProblem | None:
    is_template = suffix_of(path) in YAML_SUFFIXES and (b"{{" in content or b"{%" in content)
    return None if is_template else find_problem(path, content)


def _fenced_lines(markdown: bytes) -> set[int]:
    fenced, inside = set(), False
    for number, line in enumerate(markdown.split(b"\n"), 1):
        if line.lstrip().startswith((b"```", b"~~~")):
            inside = not inside
        elif inside:
            fenced.add(number)
    return fenced
