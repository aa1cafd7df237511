"""Tools that run code in the container."""

import shlex
from dataclasses import replace

from pydantic import Field

from agent.checkout import Checkout
from agent.tools.base import (
    MAX_OUTPUT,
    Context,
    Observation,
    SandboxTool,
    Texts,
    ToolError,
    readable,
)
from agent.tools.named_tests.run import run_named
from agent.tools.syntax import syntax_error

DEFAULT_TIMEOUT = 120

# Linux refuses an argument over 128 KiB, and quoting can make a script several times longer.
_MAX_INLINE_SCRIPT = 8000
# The snippet gets a real __main__, where pickle and type hints look for the classes it defines.
_PYTHON = """\
import ast, linecache, sys, traceback, types
source = sys.stdin.buffer.read().decode()
linecache.cache["<snippet>"] = (len(source), None, source.splitlines(True), "<snippet>")
tree = ast.parse(source)
last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
sys.modules["__main__"] = types.ModuleType("__main__")
names = vars(sys.modules["__main__"])
try:
    exec(compile(tree, "<snippet>", "exec"), names)
    if last: sys.displayhook(eval(compile(ast.Expression(last.value), "<snippet>", "eval"), names))
except Exception as error:
    traceback.print_exception(type(error), error, error.__traceback__.tb_next)
    sys.exit(1)
"""
# Bytecode is checked by size and whole seconds, so after a quick edit it can be stale.
_ENVIRONMENT = {"GIT_EDITOR": "true", "PYTHONDONTWRITEBYTECODE": "1"}
_CAUSES = {
    "memory": "The command ran out of memory.",
    "processes": "The command reached the limit on processes.",
    "output": "The command was killed for printing too much.",
    "disk": "The disk is full. Delete what you do not need.",
}


def execute(
    context: Context,
    command: str,
    *,
    stdin: str = "",
    timeout: float = 0,
    if_silent: str = "[No output.]",
) -> Observation:
    timeout = min(timeout if timeout > 0 else DEFAULT_TIMEOUT, context.timeout)
    result = context.workspace().run(
        command, timeout=timeout, max_output=MAX_OUTPUT, stdin=stdin.encode(), env=_ENVIRONMENT
    )
    output = readable(result.output).rstrip()
    if result.cause == "timeout":
        ending = f"The command was killed after {timeout:g} seconds."
    elif result.cause:
        ending = _CAUSES[result.cause]
    elif result.exit_code:
        ending = f"Exit status {result.exit_code}."
    else:
        return Observation(output or if_silent)
    return Observation(f"{output}\n[{ending}]".lstrip("\n"), "error")


class Shell(SandboxTool):
    """Run a command in a fresh shell: no `cd`, variable or background process carries over."""

    tool_name = "shell"
    command: str
    timeout: float = 0
    """Seconds, if it needs over 120."""

    def shell_command(self, checkout: Checkout) -> str:
        return self.command

    def run(self, context: Context) -> Observation:
        inline = len(self.command) <= _MAX_INLINE_SCRIPT
        script = shlex.quote(self.command if inline else 'eval "$(cat)"')
        command = f"shell=sh; command -v bash >/dev/null && shell=bash; exec $shell -c -- {script}"
        stdin = "" if inline else self.command
        return replace(execute(context, command, stdin=stdin, timeout=self.timeout), replay=True)


class RunTests(SandboxTool):
    """Run the project's tests."""

    tool_name = "run_tests"
    tests: Texts = Field(default_factory=list)
    """Files, folders, test ids or titles. Default: all."""

    def shell_command(self, checkout: Checkout) -> str:
        # The names are not run as arguments. They are here so that rules for paths see them.
        return f"{checkout.test_command} {shlex.join(self.tests)}".rstrip()

    def run(self, context: Context) -> Observation:
        def run_script(script: str, timeout: float) -> Observation:
            return Shell(command=script, timeout=timeout).run(context)

        if self.tests:
            return run_named(context, self.tests, run_script)
        return run_script(self.shell_command(context.checkout), context.timeout)


class Python(SandboxTool):
    """Run a Python snippet in a fresh interpreter. A last expression's value is printed."""

    tool_name = "python"
    code: str

    def shell_command(self, checkout: Checkout) -> str:
        return "python"

    def run(self, context: Context) -> Observation:
        if error := syntax_error("script.py", self.code.encode(), context):
            raise ToolError(f"The snippet does not parse, so it was not run. {error}")
        command = f"python3 -u -c {shlex.quote(_PYTHON)}"
        return replace(execute(context, command, stdin=self.code), replay=True)
