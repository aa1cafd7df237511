"""Whether a patch leaves a file unparsable or with conflict markers. Nothing is executed."""

import ast
import json
import re
import threading
import tomllib
import warnings
from collections.abc import Callable
from typing import NamedTuple

from sandbox.checkpoint import SYMLINK
from verifier.patch import paths
from verifier.patch.diff import FileDiff

# A syntax tree takes about a hundred times the memory of its text. Larger files are generated.
MAX_PARSED_BYTES = 2_000_000
_MAX_YAML_DEPTH = 200

# Warning filters are process-wide, and older parsers keep their recursion depth there too.
_PARSER_LOCK = threading.Lock()

# The project may run on a newer Python than we do. What these match is left to its own tests.
_NEWER_SYNTAX = re.compile(
    r"""(^|[:;])\s*type\s+\w+\s*[=\[]      # 3.12: type aliases
      | \b(def|class)\s+\w+\s*\[           # 3.12: type parameters
      | (?<!\w)(?i:[ft]r?|r[ft])["']       # 3.12: nested quotes in f-strings; 3.14: t-strings
      | ^\s*except\b[^:]*,                 # 3.14: several exceptions without brackets
      | ^\s*lazy\s+(import|from)\s         # 3.15: lazy imports
    """,
    re.VERBOSE | re.MULTILINE,
)
_NEWER_MESSAGES = ("f-string", "unpacking cannot be used in", "multiple exception types")
_PLAIN_F_STRING = re.compile(r"""\bf(["'])(?!\1\1)(?:(?!\1)[^{}]|\{(?:(?!\1)[^{}\\#])*\})*\1""")

_DATA_FOLDER = re.compile(
    r"(^|/)_*(fixtures?|test[-_]?data|test[-_]?cases|corpus|snapshots|templates?)_*/|\{\{"
)
_TEST_MODULE = re.compile(
    r"(?!.*/(data|cases|resources|inputs?|samples)/).*(^|/)(test_[^/]*|[^/]*_test|conftest)\.py"
)
_JSON_WITH_COMMENTS = re.compile(
    r"(^|/)([tj]sconfig[^/]*|\.[^/]*|deno|biome|turbo)\.json$|(^|/)\.(vscode|devcontainer)/"
)
_CONFLICT_MARKER = re.compile(r"(<{7}|>{7})( |$)")


class Problem(NamedTuple):
    message: str
    line: int | None


def parse_python(source: bytes | None) -> ast.Module | None:
    """The module's tree, or None if this interpreter cannot read it."""
    if source and len(source) > MAX_PARSED_BYTES:
        return None
    try:
        return _parse_python(source or b"")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def syntax_error(file: FileDiff) -> Problem | None:
    """An error that the patch is to blame for: the base's version, if there is one, parsed."""
    check = _checker(file)
    if check is None or file.new_content is None or file.new_mode == SYMLINK:
        return None
    if max(entry.size for entry in (file.old, file.new) if entry) > MAX_PARSED_BYTES:
        return None
    try:
        problem = check(file.new_content)
        if problem is None or file.old_content is None:
            return problem
        if check is _python_error:
            return problem if _compiles(file.old_content) else None
        return None if check(file.old_content) else problem
    except (RecursionError, MemoryError):
        return None


def conflict_marker(file: FileDiff) -> int | None:
    """The first added line that a merge left behind, as opposed to one that quotes a merge."""
    marked = [line.number for line in file.added if _CONFLICT_MARKER.match(line.text)]
    if not marked or _DATA_FOLDER.search(file.path):
        return None
    if paths.is_test(file.path) and not paths.is_code(file.path):
        return None
    suffix = paths.suffix_of(file.path)
    if suffix in paths.PYTHON_SUFFIXES and paths.is_test(file.path):
        return None if parse_python(file.new_content) else marked[0]
    if suffix in (".md", ".mdx", ".markdown"):
        fenced = _fenced_lines(file.new_content or b"")
        return next((number for number in marked if number not in fenced), None)
    return marked[0]


def _checker(file: FileDiff) -> Callable[[bytes], Problem | None] | None:
    path, suffix = file.path, paths.suffix_of(file.path)
    if _DATA_FOLDER.search(path) or (paths.is_test(path) and not _TEST_MODULE.fullmatch(path)):
        return None
    if suffix in paths.PYTHON_SUFFIXES:
        return _python_error
    # Only an earlier version shows that a data file is plain, not a template or a dialect.
    if file.old is None and not paths.is_manifest(path):
        return None
    if suffix == ".json" and not _JSON_WITH_COMMENTS.search(path):
        return _json_error
    return {".toml": _toml_error, ".yml": _yaml_error, ".yaml": _yaml_error}.get(suffix)


def _parse_python(source: bytes) -> ast.Module:
    with _PARSER_LOCK, warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


def _compile(source: bytes) -> None:
    """The compiler finds what the parser lets by, such as a `return` outside any function."""
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    with _PARSER_LOCK, warnings.catch_warnings(action="ignore"):
        compile(source, "<patch>", "exec", flags, dont_inherit=True)


def _compiles(source: bytes) -> bool:
    try:
        _compile(source)
    except (SyntaxError, ValueError):
        return False
    return True


def _python_error(source: bytes) -> Problem | None:
    try:
        _compile(source)
    except SyntaxError as error:
        return None if _may_be_newer(error, source) else Problem(error.msg, error.lineno or None)
    except ValueError as error:
        return Problem(str(error), None)
    return None


def _may_be_newer(error: SyntaxError, source: bytes) -> bool:
    if any(message in error.msg for message in _NEWER_MESSAGES):
        return True
    first = error.lineno or 1
    lines = source.splitlines()[first - 1 : max(first, error.end_lineno or 0)]
    text = b"\n".join(line[:2000] for line in lines).decode("utf-8", "replace")
    return bool(_NEWER_SYNTAX.search(_PLAIN_F_STRING.sub('""', text)))


def _json_error(source: bytes) -> Problem | None:
    try:
        json.loads(source, parse_int=str)
    except json.JSONDecodeError as error:
        return Problem(error.msg, error.lineno)
    except UnicodeDecodeError:
        return Problem("it is not UTF-8", None)
    return None


def _toml_error(source: bytes) -> Problem | None:
    try:
        tomllib.loads(source.decode("utf-8-sig"))
    except UnicodeDecodeError:
        return Problem("it is not UTF-8", None)
    except ValueError as error:
        where = re.search(r" \(at line (\d+), column \d+\)", str(error))
        if where is None:
            return Problem(str(error), None)
        return Problem(str(error)[: where.start()], int(where[1]))
    return None


def _yaml_error(source: bytes) -> Problem | None:
    import yaml

    if b"{{" in source or b"{%" in source:
        return None
    depth = 0
    try:
        # Events only: tags are not resolved and aliases are not expanded.
        for event in yaml.parse(source, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_YAML_DEPTH:  # the parser's time grows with its square
                return None
    except yaml.MarkedYAMLError as error:
        return Problem(
            str(error.problem), error.problem_mark.line + 1 if error.problem_mark else None
        )
    except yaml.YAMLError:
        return Problem("it holds bytes that YAML does not allow", None)
    return None


def _fenced_lines(markdown: bytes) -> set[int]:
    fenced, inside = set(), False
    for number, line in enumerate(markdown.split(b"\n"), 1):
        if line.lstrip().startswith((b"```", b"~~~")):
            inside = not inside
        elif inside:
            fenced.add(number)
    return fenced
