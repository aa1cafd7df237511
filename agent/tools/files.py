"""Tools that read and write one file."""

import posixpath

from pydantic import Field

from agent.tools import text
from agent.tools.base import Context, Observation, SandboxTool, ToolError
from agent.tools.syntax import syntax_error
from sandbox.errors import Cancelled, ContainerLost, EngineUnavailable, SandboxError, TooLarge

MAX_FILE_BYTES = 5_000_000
DEFAULT_LINES = 250


class FileTool(SandboxTool):
    path: str = Field(min_length=1, max_length=4000)

    def paths(self) -> list[str]:
        return [self.path]

    def _read(self, context: Context) -> bytes | None:
        try:
            return context.workspace().read(context.locate(self.path), limit=MAX_FILE_BYTES)
        except TooLarge:
            raise ToolError(
                f"{self.path} is over {MAX_FILE_BYTES:,} bytes. Use the shell."
            ) from None

    def _read_existing(self, context: Context) -> bytes:
        data = self._read(context)
        if data is None:
            raise ToolError(f"There is no file {self.path}.{self._hint(context)}")
        return data

    def _hint(self, context: Context) -> str:
        path, files = context.locate(self.path), context.repository.files
        if any(file.startswith(f"{path}/") for file in files):
            return " It is a directory: use list_files."
        name = f"/{posixpath.basename(path)}"
        alike = [file for file in files if f"/{file}".endswith(name) and file != path]
        alike.sort(key=lambda file: not file.endswith(path))
        shown = [
            posixpath.relpath(f"/{file}", f"/{context.checkout.workdir}") for file in alike[:3]
        ]
        return f" With that name: {', '.join(shown)}." if shown else ""

    def _write(self, context: Context, data: bytes, output: str) -> Observation:
        path = context.locate(self.path)
        workspace = context.workspace()
        try:
            workspace.write(path, data)
        except (EngineUnavailable, Cancelled, ContainerLost):
            raise
        except SandboxError as error:
            # A write that failed half-way has changed the file too.
            return Observation(f"Could not write {self.path}: {error}", "error", replay=True)
        return Observation(output, wrote=(path,), replay=True)


class ReadFile(FileTool):
    """Read numbered lines of a file; by default, 250 of them."""

    tool_name = "read_file"
    start: int = 1
    end: int = 0

    def run(self, context: Context) -> Observation:
        content, _ = text.decode(self.path, self._read_existing(context))
        output = excerpt(content, self.start, self.end)
        return Observation(output, read=(context.locate(self.path),))


def excerpt(content: str, start: int, end: int) -> str:
    lines = text.lines_of(content)
    start = max(start, 1)
    if start > len(lines):
        return f"[The file has {len(lines):,} lines.]"
    if end < start:
        end = len(lines) if end < 0 else start + DEFAULT_LINES - 1
    shown = text.numbered(lines, start, end)
    if end < len(lines) and shown.rpartition("\n")[2].startswith(f"{end}\t"):
        shown += f"\n[The file has {len(lines):,} lines.]"
    return shown


class CreateFile(FileTool):
    """Write a new file, with its directories."""

    tool_name = "create_file"
    content: str
    overwrite: bool = False

    def run(self, context: Context) -> Observation:
        if not self.overwrite and self._read(context) is not None:
            raise ToolError(f"{self.path} exists. Edit it with `replace`, or set `overwrite`.")
        data = self.content.encode()
        # Only a warning: a test's fixture may be broken on purpose.
        error = syntax_error(self.path, data, context)
        warning = f" It does not parse: {error}" if error else ""
        return self._write(context, data, f"Wrote {self.path}.{warning}")


class Replace(FileTool):
    """Replace exact text, which must occur once unless `all` is set."""

    tool_name = "replace"
    old: str = Field(min_length=1)
    new: str
    all: bool = False

    def run(self, context: Context) -> Observation:
        before = self._read_existing(context)
        content, encoding = text.decode(self.path, before)
        content, places = text.replaced(content, self.old, self.new, everywhere=self.all)
        after = text.encode(self.path, content, encoding)
        if after == before:
            raise ToolError("`old` and `new` are the same.")
        error = syntax_error(self.path, after, context)
        if error and not syntax_error(self.path, before, context):
            raise ToolError(f"Nothing was changed, because the edit breaks the syntax. {error}")
        if len(places) > 1:
            return self._write(context, after, f"Replaced {len(places)} occurrences.")
        last = places[0] + self.new.count("\n")
        shown = text.numbered(text.lines_of(content), places[0] - 2, min(last + 2, places[0] + 30))
        return self._write(context, after, f"Replaced:\n{shown}")
