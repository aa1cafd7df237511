"""Parses Python with our own interpreter, which may be older than the project's."""

import ast
import re
import shlex
import threading
import warnings

from verifier.languages.language import MAX_PARSED_BYTES, SyntaxProblem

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

_PARSE_PYTHON = """\
import ast, sys
try: ast.parse(sys.stdin.buffer.read())
except (SyntaxError, ValueError) as error:
    said = "%s: %s" % (type(error).__name__, str(error).replace("<unknown>, ", ""))
    sys.exit(said + "\\n" + (getattr(error, "text", None) or "")[:200])
"""


def parse_python(source: bytes | None) -> ast.Module | None:
    """The module's tree, or None if this interpreter cannot read it."""
    if source and len(source) > MAX_PARSED_BYTES:
        return None
    try:
        with _PARSER_LOCK, warnings.catch_warnings(action="ignore"):
            return ast.parse(source or b"")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def parse_both(old: bytes | None, new: bytes | None) -> tuple[ast.Module, ast.Module] | None:
    return (one, other) if (one := parse_python(old)) and (other := parse_python(new)) else None


def find_problem(source: bytes) -> SyntaxProblem | None:
    """Compiles it, to find what the parser lets by, such as a `return` outside any function."""
    try:
        with _PARSER_LOCK, warnings.catch_warnings(action="ignore"):
            compile(source, "<patch>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except SyntaxError as error:
        return SyntaxProblem(error.msg, error.lineno or None, not _may_be_newer(error, source))
    except ValueError as error:
        return SyntaxProblem(str(error))
    return None


def parse_command(_path: str) -> str:
    return f"python3 -I -W ignore -c {shlex.quote(_PARSE_PYTHON)}"


def _may_be_newer(error: SyntaxError, source: bytes) -> bool:
    if any(message in error.msg for message in _NEWER_MESSAGES):
        return True
    first = error.lineno or 1
    lines = source.splitlines()[first - 1 : max(first, error.end_lineno or 0)]
    text = b"\n".join(line[:2000] for line in lines).decode("utf-8", "replace")
    return bool(_NEWER_SYNTAX.search(_PLAIN_F_STRING.sub('""', text)))
