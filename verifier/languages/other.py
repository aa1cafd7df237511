"""The languages of which only file names are known. Their checks come from the policy file."""

from verifier.languages.language import AskParser, Language
from verifier.patch.paths import any_of, names

SHELL_SUFFIXES = names(".sh .bash .zsh .fish .ps1 .bat .cmd")
COMPILED_SUFFIXES = names(".c .h .cc .cpp .cxx .hh .hpp .pyx .pxd .pxi .rs .f .f90 .cu")


def _parse_shell(suffix: str, ask: AskParser) -> str | None:
    return ask("bash -n") if suffix in (".sh", ".bash") else None


OTHER = Language(
    name="other",
    suffixes=SHELL_SUFFIXES
    | names(""".pyx .pxd .vue .svelte .astro .go .rs .c .h .cc .cpp .cxx .hh .hpp .java .kt .kts
    .scala .groovy .clj .cs .fs .swift .m .mm .rb .php .pl .pm .lua .r .jl .dart .ex .exs .erl .hs
    .ml .zig .nim .sql .sol"""),
    test_names=any_of("""*_test.go *_test.rb *_spec.rb *_test.exs *_test.c *_test.cc *_test.cpp
    *_test.dart *.bats *.snap"""),
    test_settings=any_of(".rspec phpunit.xml*"),
    lint_settings=any_of(".golangci.*"),
    manifests=any_of("""cargo.toml go.mod gemfile *.gemspec composer.json pom.xml build.gradle
    build.gradle.kts libs.versions.toml *.csproj mix.exs pubspec.yaml package.swift podfile
    .gitmodules"""),
    lock_files=any_of("""cargo.lock go.sum gemfile.lock composer.lock mix.lock pubspec.lock
    gradle.lockfile packages.lock.json package.resolved podfile.lock flake.lock"""),
    parse_in_container=_parse_shell,
)
