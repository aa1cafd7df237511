"""The `Language` type: everything that the rest of the code may ask about a language."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from verifier.languages.runner import Probe, Runner
from verifier.languages.toolchain import Detector
from verifier.patch.changed_code import ChangedCode
from verifier.patch.diff import DiffHunk, FileDiff

# A syntax tree takes about a hundred times the memory of its text. Larger files are generated.
MAX_PARSED_BYTES = 2_000_000

Job = Literal["test", "lint", "build"]
# The exit status of a `parse_command` that finds no parser to ask, as of any missing program.
NO_PARSER = 127


class SyntaxProblem(NamedTuple):
    message: str
    line: int | None = None
    # False if the project's own parser may be newer than ours, or ours gave up.
    certain: bool = True


class Position(NamedTuple):
    """Both count from 1. A column of 0 stands for the start of the line's text."""

    line: int
    column: int = 0


@dataclass(frozen=True)
class SharedFile:
    """A settings file with several jobs, such as pyproject.toml."""

    read_sections: Callable[[str], Mapping[str, object]]
    # For each job, a regular expression for the names of the sections that configure it.
    sections: Mapping[Job, str]
    # Writes sections in the layout of a given text. Without it, the whole file is replaced.
    write_sections: Callable[[Mapping[str, object], str], bytes] | None = None


@dataclass(frozen=True)
class BuiltInTests:
    """For a language whose own test command runs the tests in any source file."""

    # Whether a source seems to have any. It is asked of every file, so it parses none.
    holds_tests: Callable[[bytes], bool]
    # Returns a source without its tests, and its tests alone. Each line keeps its number.
    separate: Callable[[bytes], tuple[bytes, bytes]]
    # Takes a source's path and content. Returns the files and folders that it loads only for tests.
    modules: Callable[[str, bytes], Collection[str]]


@dataclass(frozen=True)
class InlineTests:
    """Tests that live in source files, such as doctests."""

    # Takes a reported test's file and function.
    is_inline: Callable[[str, str], bool]
    # Returns the first source with the second's tests in place of its own.
    splice: Callable[[bytes, bytes], bytes]
    built_in: BuiltInTests | None = None


@dataclass(frozen=True)
class Language:
    """Where a function returns None, the caller falls back on a method that suits any language."""

    name: str
    suffixes: frozenset[str]

    # Which files are which. Each is a regular expression for a whole file name in lower case.
    test_names: str
    test_settings: str
    lint_settings: str
    manifests: str
    lock_files: str
    # The manifests that mark a project's folder, each with the suffixes of that project's source.
    project_files: Mapping[str, frozenset[str]] = field(default_factory=dict)
    shared_files: Mapping[str, SharedFile] = field(default_factory=dict)
    # A plain list of packages is a manifest wherever it is, even among the tests.
    is_package_list: Callable[[str], bool] = lambda _: False
    # Whether code under docker/ or ansible/ is more likely a package than part of a deployment.
    has_packages_named_after_tools: bool = False
    # Whether its build tool chooses the files to compile, so that tests may never meet some.
    is_compiled: bool = False
    # False for source that the usual test command may well not compile.
    is_usually_built: Callable[[str], bool] = lambda _: True
    # Finds, in another language's manifest, a tool that builds this one into that project.
    binding_tools: str | None = None
    # Whether a test is named by its class, which is that of its file.
    names_files_after_classes: bool = False

    # How a project is installed and its tests are run.
    detector: Detector | None = None
    runners: tuple[Runner, ...] = ()
    probe: Probe | None = None

    # Telling tests from source, beyond file names.
    inline_tests: InlineTests | None = None
    # Whether a source file's content defines the test with this id, which a runner placed in it.
    defines_test: Callable[[bytes, str], bool] = lambda *_: True
    # The part of the test runner that a file at this path would be loaded in place of.
    shadowed_runner: Callable[[str], str | None] = lambda _: None
    # The test functions whose code a change to a test file alters.
    edited_tests: Callable[[FileDiff], set[str]] = lambda _: set()
    # Takes a test file's old and new content, and the project's modules that no old test imports.
    # Returns whether the new version only adds tests, of a kind that cannot affect any other.
    only_adds_tests: Callable[[bytes, bytes, Collection[str]], bool] = lambda *_: False
    # Takes a test file's path and content. Returns it without the declarations at these errors.
    prune: Callable[[str, bytes, Collection[Position]], bytes] = lambda _, source, __: source

    # Reading code without running it.
    parse: Callable[[bytes], SyntaxProblem | None] | None = None
    # For each suffix, its tree-sitter grammar as "module:function". A grammar may lag its language.
    grammars: Mapping[str, str] = field(default_factory=dict)
    # Takes any file's path and content. Returns the suffix and text of code embedded in it.
    embedded_code: Callable[[str, bytes], tuple[str, bytes] | None] = lambda *_: None
    # Takes a path. Returns a command for the project's container that asks the project's own
    # parser about its standard input, and fails with that parser's message.
    parse_command: Callable[[str], str | None] = lambda _: None
    # Whether a file's two versions differ only in comments and layout.
    same_code: Callable[[FileDiff], bool | None] = lambda _: None
    # Whether a hunk alters more than comments and layout. It may not read the whole file each time.
    is_code_hunk: Callable[[FileDiff, DiffHunk], bool | None] = lambda *_: None
    # Takes all of a patch's source files in this language, and leaves out any that it cannot read.
    changed_code: Callable[[Sequence[FileDiff]], list[ChangedCode]] = lambda _: []
    # The kinds of call that a change adds: subprocess, eval, network or deserialisation.
    new_calls: Callable[[FileDiff], set[str] | None] = lambda _: None
    removed_names: Callable[[FileDiff], set[str] | None] = lambda _: None
    # Strings that the language itself gives a meaning. Comparing with one names no input.
    own_strings: frozenset[str] = frozenset()
    # Whether `"a" in b` may look inside a string, and not only for a key.
    in_finds_text: bool = True
    # For a manifest's path, a function that returns the part of it that decides what is installed.
    dependency_reader: Callable[[str], Callable[[bytes], object] | None] = lambda _: None
