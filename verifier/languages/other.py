"""The languages that we can only name and parse. Their checks come from the policy file."""

from verifier.languages.language import Language
from verifier.patch.paths import any_of, names, suffix_of

SHELL_SUFFIXES = names(".sh .bash .zsh .fish .ps1 .bat .cmd")
COMPILED_SUFFIXES = names(".c .h .cc .cpp .cxx .hh .hpp .pyx .pxd .pxi .rs .f .f90 .cu")

_GRAMMARS = {
    "tree_sitter_bash:language": ".sh .bash",
    "tree_sitter_c:language": ".c",
    "tree_sitter_c_sharp:language": ".cs",
    "tree_sitter_cpp:language": ".h .cc .cpp .cxx .hh .hpp",
    "tree_sitter_elixir:language": ".ex .exs",
    "tree_sitter_lua:language": ".lua",
    "tree_sitter_php:language_php": ".php",
    "tree_sitter_ruby:language": ".rb",
    "tree_sitter_swift:language": ".swift",
}
_PROJECT_FILES = {
    "build.sbt": ".java .kt .scala .groovy",
    "gemfile *.gemspec": ".rb",
    "composer.json": ".php",
    "*.csproj *.fsproj": ".cs .fs",
    "mix.exs": ".ex .exs",
    "pubspec.yaml": ".dart",
    "package.swift": ".swift",
    "cmakelists.txt meson.build": ".c .h .cc .cpp .cxx .hh .hpp",
}
_PARSE_COMMANDS = {
    ".sh": "bash -O extglob -n",
    ".bash": "bash -O extglob -n",
    ".rb": "ruby -c",
    ".php": "php -l",
}

OTHER = Language(
    name="other",
    suffixes=SHELL_SUFFIXES
    | names(""".pyx .pxd .vue .svelte .astro .c .h .cc .cpp .cxx .hh .hpp .clj .cs .fs .swift .m
    .mm .rb .php .pl .pm .lua .r .jl .dart .ex .exs .erl .hs .ml .zig .nim .sql .sol .proto
    .thrift"""),
    test_names=any_of("""*_test.rb *_spec.rb *_test.exs *_test.c *_test.cc *_test.cpp
    *_test.dart *.bats *.snap"""),
    test_settings=any_of(".rspec phpunit.xml*"),
    lint_settings=any_of(".rubocop.yml .clang-tidy"),
    manifests=any_of("""gemfile *.gemspec composer.json *.csproj mix.exs pubspec.yaml
    package.swift podfile .gitmodules"""),
    lock_files=any_of("""gemfile.lock composer.lock mix.lock pubspec.lock
    packages.lock.json package.resolved podfile.lock flake.lock"""),
    project_files={any_of(files): names(suffixes) for files, suffixes in _PROJECT_FILES.items()},
    grammars={suffix: name for name, suffixes in _GRAMMARS.items() for suffix in names(suffixes)},
    parse_command=lambda path: _PARSE_COMMANDS.get(suffix_of(path)),
)
