"""Rust, as the rest of the code sees it."""

from verifier.languages.language import Language
from verifier.patch.paths import any_of, names

_SUFFIXES = names(".rs")

RUST = Language(
    name="Rust",
    suffixes=_SUFFIXES,
    test_names=any_of(""),
    test_settings=any_of(""),
    lint_settings=any_of("clippy.toml .clippy.toml"),
    manifests=any_of("cargo.toml"),
    lock_files=any_of("cargo.lock"),
    project_files={any_of("cargo.toml"): _SUFFIXES},
    grammars={".rs": "tree_sitter_rust:language"},
)
