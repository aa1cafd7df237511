"""Works out which files and tests a name stands for."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

from agent.tools.base import locate
from verifier.languages.file_kinds import is_code, is_test
from verifier.languages.registry import language_of

# Between a file, a class or group, and a test, as the runners print them.
_SEPARATOR = "::| > | › "
_LOOSELY = dict.fromkeys(("::", " > ", " › "), f"({_SEPARATOR}| )") | {
    " ": " ([>›] )?",
    ".": r"(\.|::)",
    "/": "(/| > )",
}
# How unittest prints a test. Before Python 3.11 the brackets end at the class.
_AS_PRINTED = re.compile(r"(test\w*) \((\w+\.[\w.]+?)(?:\.\1)?\)")
# As the JVM's tools take a test: a class, with or without its package, and perhaps a method.
_CLASS = re.compile(r"((?:[a-z]\w*\.)*[A-Z]\w*)(?:[#.$](\w[\w#.$]*)(?:\(\))?)?")
_DOTTED = re.compile(r"(\w+(?:\.\w+)*)(\[.*\])?")


@dataclass(frozen=True)
class Name:
    given: str
    # From the repository's root. None stands for any file, and is not the same as none.
    files: frozenset[str] | None
    # The test, class or group within those files. Empty for all of their tests.
    title: str = ""

    @property
    def words(self) -> str:
        """A regular expression for the title, however it is joined. Python and Node both run it."""
        pieces = re.split(rf"({_SEPARATOR}| |[./])", self.title)
        return "".join(_LOOSELY.get(piece) or re.escape(piece) for piece in pieces)

    @property
    def pattern(self) -> str:
        """Matches what follows the file in the id of each test that is meant."""
        return rf"(^|{_SEPARATOR}){self.words}($|{_SEPARATOR}|\[| \[\d+\]$)" if self.title else ""

    def covers(self, path: str) -> bool:
        """Whether its tests may be in this file or folder."""
        return self.files is None or path in self.files or any(_below(path, self.files))

    def matches(self, test_id: str) -> bool:
        file, _, rest = test_id.partition("::")
        return (self.files is None or file in self.files) and bool(re.search(self.pattern, rest))


@dataclass(frozen=True)
class Tree:
    """The workspace as it is now, with whatever the model has just written."""

    paths: Collection[str]
    workdir: str
    # Returns the test files that hold a text.
    holding: Callable[[str], Collection[str]]

    def resolve(self, given: str) -> list[Name]:
        words = given.split()
        # Several paths in one string, as on a command line.
        if len(words) > 1 and not self._at(given):
            heads = [word.partition("::")[0] for word in words]
            if all(re.search("[./]", head) and self._at(head) for head in heads):
                return [self._resolve(word) for word in words]
        return [self._resolve(given)]

    def _resolve(self, given: str) -> Name:
        text = f"{shown[2]}.{shown[1]}" if (shown := _AS_PRINTED.fullmatch(given)) else given
        head, title, *_ = [*re.split(_SEPARATOR, text, maxsplit=1), ""]
        files = self._at(head)
        # A group of tests is often called after the folder of source that it tests.
        if files and ("/" in head or head in self.paths or any(map(is_test, files))):
            return Name(given, files, title)
        if found := self._in_module(given, text) or self._in_class(given, text):
            return found
        if files and is_code(head):
            return Name(given, files, title)
        if self._is_meant_as_path(head):
            return Name(given, frozenset())
        return Name(given, self._files_with(text), text)

    def _at(self, path: str) -> frozenset[str]:
        """The files at a path from the working directory, from the root, or else from anywhere."""
        if not path:
            return frozenset()
        path = path.removesuffix("/...")  # Go's way to say "and all below"
        for place in (locate(path, self.workdir), locate(path, "")):
            if place in self.paths:
                return frozenset([place])
            inside = list(_below(place, self.paths))
            if not inside and "*" in place:
                inside = [each for each in self.paths if _fits(each, place)]
            if inside:
                return frozenset([p for p in inside if is_test(p) or is_code(p)] or inside)
        # The test command may change folder, and its runner then prints paths from there.
        ending = f"/{posixpath.normpath(path)}"
        found = (p for p in self.paths if p.endswith(ending) or ("/" in path and f"{ending}/" in p))
        return frozenset(filter(is_test, found))

    def _in_module(self, given: str, text: str) -> Name | None:
        """Reads `tests.test_a.Class.test_b`, from the longest start of it that is a module."""
        if not (dotted := _DOTTED.fullmatch(text)):
            return None
        parts = dotted[1].split(".")
        if len(parts) == 1 and self.holding(f" {parts[0]}("):
            return None  # a test that has the name of a module
        for length in range(len(parts), 0, -1):
            path, title = "/".join(parts[:length]), ".".join(parts[length:]) + (dotted[2] or "")
            for place in (f"{path}.py", f"{path}/__init__.py" if title else f"./{path}"):
                if files := frozenset(filter(is_test, self._at(place))):
                    return Name(given, files, title)
        return None

    def _in_class(self, given: str, text: str) -> Name | None:
        if not (named := _CLASS.fullmatch(text)):
            return None
        ending = f"/{named[1].replace('.', '/')}"
        files = frozenset(
            path
            for path in self.paths
            if posixpath.splitext(path)[0].endswith(ending) and is_test(path)
            if language_of(path).names_files_after_classes
        )
        return Name(given, files, re.split("[#.$]", named[2] or "")[-1]) if files else None

    def _is_meant_as_path(self, head: str) -> bool:
        if re.search(r"[\s\[]", head):
            return False
        folder = posixpath.dirname(head.rstrip("/")).strip("/")
        return is_code(head) or head.endswith("/") or bool(folder and self._at(folder))

    def _files_with(self, title: str) -> frozenset[str] | None:
        """Where to look for a bare title, if that spares a runner from loading every file."""
        found = self.holding(re.split(_SEPARATOR, title)[-1])
        return frozenset(found) if found and all(map(selects_by_pattern, found)) else None


def selects_by_pattern(path: str) -> bool:
    probe = language_of(path).probe
    return bool(probe and probe.selects_by_pattern)


def _below(folder: str, paths: Iterable[str]) -> Iterator[str]:
    return (path for path in paths if folder in ("", ".") or path.startswith(f"{folder}/"))


def _fits(path: str, glob: str) -> bool:
    return fnmatchcase(path, glob.replace("**/", "*"))
