"""Rust, as the rest of the code sees it."""

from pathlib import Path

from verifier.languages.language import BuiltInTests, InlineTests, Language
from verifier.languages.runner import FULL, Probe, Runner
from verifier.languages.rust import inline, settings, syntax
from verifier.languages.rust.planting import plant
from verifier.languages.rust.probe.cargo import RUNNER
from verifier.languages.rust.toolchain import DETECTOR
from verifier.patch.paths import any_of, names

_SUFFIXES = names(".rs")

RUST = Language(
    name="Rust",
    suffixes=_SUFFIXES,
    # A `test.rs` or a `hit_test.rs` is as often the product. Its `mod` declaration tells.
    test_names=any_of("tests.rs *_tests.rs"),
    test_settings=any_of("cargo.toml nextest.toml"),
    lint_settings=any_of("clippy.toml .clippy.toml"),
    manifests=any_of("cargo.toml rust-toolchain rust-toolchain.toml"),
    lock_files=any_of("cargo.lock"),
    project_files={any_of("cargo.toml"): _SUFFIXES},
    shared_files=settings.SHARED_FILES,
    is_package_list=settings.is_cargo_config,
    is_compiled=True,
    binding_tools=r"maturin|setuptools[-_]rust|\bnapi\b|\bneon\b|wasm-pack",
    detector=DETECTOR,
    runners=(Runner(RUNNER, FULL, compiles=".rs"),),
    probe=Probe(
        Path(__file__).with_name("probe"), stands_in_for={"cargo": RUNNER}, plant_in_source=plant
    ),
    inline_tests=InlineTests(
        inline.is_inline,
        inline.splice,
        BuiltInTests(inline.holds_tests, inline.separate, inline.modules_for_tests),
    ),
    edited_tests=inline.edited_tests,
    prune=syntax.prune,
    grammars=syntax.READER.grammars,
    parse_command=lambda _: syntax.PARSE_COMMAND,
    same_code=syntax.READER.same_code,
    is_code_hunk=syntax.READER.is_code_hunk,
    changed_code=syntax.READER.changed_code,
    dependency_reader=settings.dependency_reader,
)
