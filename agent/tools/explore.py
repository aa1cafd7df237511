"""Tools that list and search a repository."""

import posixpath
import re
from collections.abc import Iterator
from itertools import islice, product
from shlex import quote

from agent.overview import overview
from agent.tools.base import ROOT, Context, Observation, SandboxTool, ToolError, capped
from agent.tools.commands import execute


class Overview(SandboxTool):
    """The project's languages, layout, manifests, entry points and tests."""

    tool_name = "overview"

    def run(self, context: Context) -> Observation:
        return Observation(capped(overview(context.repository, context.checkout.test_command)))


class ListFiles(SandboxTool):
    """List a directory, find files below it by glob, or show a file's size, mode and lines."""

    tool_name = "list_files"
    path: str = "."
    glob: str = ""

    def paths(self) -> list[str]:
        return [self.path]

    def run(self, context: Context) -> Observation:
        path = _argument(self.path, context)
        if self.glob:
            listing = f"{_GIT} ls-files -co --exclude-standard {_pathspecs('', self.glob)}"
            return execute(context, f"cd {path} && {listing}", if_silent=_NO_MATCHES)
        return execute(
            context,
            f"if [ -d {path} ]; then ls -Ap {path}; "
            f"else stat -c '%N: %F, %s bytes, %A' {path} && echo $(wc -l <{path}) lines; fi",
        )


class Search(SandboxTool):
    """Search file contents by regular expression."""

    tool_name = "search"
    pattern: str
    path: str = "."
    glob: str = ""
    context: int = 0
    """Lines to show around each match."""

    def paths(self) -> list[str]:
        return [self.path]

    def run(self, context: Context) -> Observation:
        found = self._search(context, "")
        if found.status == "error" and (literal := self._search(context, "-F")).status == "ok":
            note = "[It failed as a regular expression, so it was taken literally.]"
            return Observation(f"{note}\n{literal.output}")
        return found

    def _search(self, context: Context, mode: str) -> Observation:
        path = _argument(self.path, context)
        around = f"-C {self.context}" if self.context > 0 else ""
        options = f"{mode} --heading -n {around} -e {quote(self.pattern)}"
        glob = f"-g {quote(self.glob)}" if self.glob else ""
        # Sorted, so that the same search gives the same result, and a loop shows as one.
        ripgrep = f"rg -H --sort path --hidden -M 300 --max-columns-preview {glob} -g '!.git'"
        pathspecs = _pathspecs(_relative(self.path, context), self.glob) if self.glob else path
        # Not every git is built with Perl's expressions, which are the nearest to ripgrep's.
        dialect = "$(git grep -qP -e x -- .git 2>/dev/null; [ $? -lt 2 ] && echo -P || echo -E)"
        found = execute(
            context,
            f"if command -v rg >/dev/null; then {ripgrep} {options} {path}; "
            f"else {_GIT} grep -I --break --untracked {dialect} {options} -- {pathspecs}; fi; "
            "status=$?; [ $status = 1 ] || exit $status",
            if_silent=_NO_MATCHES,
        )
        return Observation(re.sub(r"(?m)^\./", "", found.output), found.status)


class ReadSkill(SandboxTool):
    """Read one of the repository's skills."""

    tool_name = "read_skill"
    name: str

    def run(self, context: Context) -> Observation:
        skills = {skill.name: skill for skill in context.repository.skills}
        if self.name not in skills:
            raise ToolError(f"There is no such skill. There are: {', '.join(skills)}.")
        skill = skills[self.name]
        return Observation(f"{skill.path}:\n{capped(skill.text)}", read=(skill.path,))


_GIT = "git -c core.quotePath=false"
_NO_MATCHES = "[No matches.]"
_MAX_GLOBS = 100


def _relative(path: str, context: Context) -> str:
    located = context.locate(path)
    if located.startswith("/"):
        return located
    return posixpath.relpath(f"{ROOT}/{located}", f"{ROOT}/{context.checkout.workdir}")


def _argument(path: str, context: Context) -> str:
    """The path as a shell word that no command takes for an option."""
    relative = _relative(path, context)
    return quote(f"./{relative}" if relative.startswith("-") else relative)


def _pathspecs(directory: str, glob: str) -> str:
    """A glob as shell words for git. One without a slash matches at any depth."""
    below = posixpath.join(directory, "" if "/" in glob else "**")
    globs = islice(_without_braces(glob), _MAX_GLOBS)
    return " ".join(quote(f":(glob){posixpath.join(below, each)}") for each in globs)


def _without_braces(glob: str) -> Iterator[str]:
    """Expand a glob such as `*.{js,ts}`, with which git would silently match nothing."""
    parts = re.split(r"\{([^{}]*,[^{}]*)\}", glob)
    choices = [part.split(",") if index % 2 else [part] for index, part in enumerate(parts)]
    return map("".join, product(*choices))
