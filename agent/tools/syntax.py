"""Tells the model whether a file that it wrote parses. Nothing here runs the file."""

from agent.tools.base import Context
from verifier.languages.language import NO_PARSER
from verifier.languages.registry import language_of
from verifier.languages.syntax import find_problem


def syntax_error(path: str, data: bytes, context: Context) -> str | None:
    """What is wrong with the file, or None if it parses or nothing here can parse it."""
    language, problem = language_of(path), find_problem(path, data)
    if language.parse and problem is None:
        return None
    ours = problem and problem.message + (f" (line {problem.line})" if problem.line else "")
    if not (command := language.parse_command(path)):
        return ours
    # The project's parser may be newer than ours, so it has the last word on code.
    result = context.workspace().run(command, timeout=30, max_output=2000, stdin=data)
    if result.exit_code == NO_PARSER:
        return ours
    return result.output.strip() if result.exit_code and not result.cause else None
