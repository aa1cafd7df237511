"""Tells the model whether a file that it wrote parses. Nothing here runs the file."""

from agent.tools.base import Context
from verifier.languages.registry import language_of
from verifier.languages.syntax import find_problem
from verifier.patch.paths import suffix_of

_NOT_FOUND = 127


def syntax_error(path: str, data: bytes, context: Context) -> str | None:
    """What is wrong with the file, or None if it parses or nothing here can parse it."""
    language, problem = language_of(path), find_problem(path, data)
    if language.parse and problem is None:
        return None
    ours = problem and problem.message + (f" (line {problem.line})" if problem.line else "")

    def ask(command: str) -> str | None:
        result = context.workspace().run(command, timeout=30, max_output=2000, stdin=data)
        if result.exit_code == _NOT_FOUND:
            return ours
        return result.output.strip() if result.exit_code and not result.cause else None

    # The project's parser may be newer than ours, so it has the last word on code.
    if language.parse_in_container and suffix_of(path) in language.suffixes:
        return language.parse_in_container(suffix_of(path), ask)
    return ours
