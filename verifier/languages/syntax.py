"""Whether a file parses, by its language's parser or as JSON, TOML or YAML. Nothing is run."""

import json
import re
import tomllib
from collections.abc import Callable

from verifier.languages.language import SyntaxProblem
from verifier.languages.registry import language_of
from verifier.patch.paths import suffix_of

YAML_SUFFIXES = (".yml", ".yaml")
_MAX_YAML_DEPTH = 200


def parser_for(path: str) -> Callable[[bytes], SyntaxProblem | None] | None:
    data = {".json": _json_error, ".toml": _toml_error, **dict.fromkeys(YAML_SUFFIXES, _yaml_error)}
    return language_of(path).parse or data.get(suffix_of(path))


def find_problem(path: str, content: bytes) -> SyntaxProblem | None:
    """None if the file parses, or if we have no parser for it."""
    try:
        return parse(content) if (parse := parser_for(path)) else None
    except (RecursionError, MemoryError):
        return SyntaxProblem("it is nested too deeply to parse", certain=False)


def _json_error(source: bytes) -> SyntaxProblem | None:
    try:
        json.loads(source, parse_int=str)
    except json.JSONDecodeError as error:
        return SyntaxProblem(error.msg, error.lineno)
    except UnicodeDecodeError:
        return SyntaxProblem("it is not UTF-8")
    return None


def _toml_error(source: bytes) -> SyntaxProblem | None:
    try:
        tomllib.loads(source.decode("utf-8-sig"))
    except UnicodeDecodeError:
        return SyntaxProblem("it is not UTF-8")
    except ValueError as error:
        where = re.search(r" \(at line (\d+), column \d+\)", str(error))
        if where is None:
            return SyntaxProblem(str(error))
        return SyntaxProblem(str(error)[: where.start()], int(where[1]))
    return None


def _yaml_error(source: bytes) -> SyntaxProblem | None:
    import yaml

    depth = 0
    try:
        # Events only: tags are not resolved and aliases are not expanded.
        for event in yaml.parse(source, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_YAML_DEPTH:  # the parser's time grows with its square
                return None
    except yaml.MarkedYAMLError as error:
        return SyntaxProblem(
            str(error.problem), error.problem_mark.line + 1 if error.problem_mark else None
        )
    except yaml.YAMLError:
        return SyntaxProblem("it holds bytes that YAML does not allow")
    return None
