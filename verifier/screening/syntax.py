"""Whether a patch leaves a file unparsable or with conflict markers. Nothing is executed."""

import posixpath
import re

from sandbox.checkpoint import SYMLINK
from verifier.languages.file_kinds import is_code, is_manifest, is_test
from verifier.languages.language import MAX_PARSED_BYTES, SyntaxProblem
from verifier.languages.registry import language_of
from verifier.languages.syntax import YAML_SUFFIXES, find_problem, parser_for
from verifier.patch.diff import FileDiff
from verifier.patch.paths import suffix_of

_DATA_FOLDER = re.compile(
    r"(^|/)_*(fixtures?|test[-_]?data|test[-_]?cases|corpus|snapshots|templates?)_*/|\{\{"
)
_TEST_INPUT = re.compile(r"/(data|cases|resources|inputs?|samples)/")
_JSON_WITH_COMMENTS = re.compile(
    r"(^|/)([tj]sconfig[^/]*|\.[^/]*|deno|biome|turbo)\.json$|(^|/)\.(vscode|devcontainer)/"
)
_CONFLICT_MARKER = re.compile(r"(<{7}|>{7})( |$)")


def syntax_error(file: FileDiff) -> SyntaxProblem | None:
    """An error that the patch is to blame for: the base's version, if there is one, parsed."""
    if not (parser_for(file.path) and must_parse(file)) or file.new_content is None:
        return None
    problem = _problem(file.path, file.new_content)
    if problem is None or not problem.certain:
        return None
    old = file.old_content
    return None if old is not None and _problem(file.path, old) else problem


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


def must_parse(file: FileDiff) -> bool:
    path, size = file.path, max(entry.size for entry in (file.old, file.new) if entry)
    if file.new_mode == SYMLINK or size > MAX_PARSED_BYTES:
        return False
    if _DATA_FOLDER.search(path) or (is_test(path) and not _is_test_module(path)):
        return False
    if suffix_of(path) == ".json" and _JSON_WITH_COMMENTS.search(path):
        return False
    # A new data file may be a template or a dialect. An earlier version that parsed rules that out.
    return is_code(path) or not suffix_of(path) or file.old is not None or is_manifest(path)


def _is_test_module(path: str) -> bool:
    """Named as a test, and not merely kept with them, where broken code may be a test's input."""
    return is_code(path) and is_test(posixpath.basename(path)) and not _TEST_INPUT.search(path)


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
