import os
import subprocess
import tomllib

import pytest

from verifier.screening.dependencies import changes_dependencies, stale_locks

PACKAGE = '[package]\nname = "a"\n'
TESTED = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn a() {}\n}\n"
CRATE = {"Cargo.toml": PACKAGE, "src/lib.rs": TESTED}


def workflow(*steps, head=""):
    listed = "".join(f"      - {step}\n" for step in steps)
    return {".github/workflows/ci.yml": f"{head}jobs:\n  test:\n    steps:\n{listed}"}


def on(version):
    return workflow(f"uses: dtolnay/rust-toolchain@{version}", "run: cargo test")


@pytest.mark.parametrize(
    ("files", "versions", "unstable"),
    [
        ({"Cargo.toml": f'{PACKAGE}rust-version = "1.63"'}, ("1.96",), False),
        ({"Cargo.toml": f'{PACKAGE}rust-version = "1.98"'}, ("1.98",), False),
        ({"rust-toolchain.toml": '[toolchain]\nchannel = "1.75.0"'}, ("1.75.0", "1.75"), False),
        ({"rust-toolchain": "nightly-2025-03-01\n"}, ("1.87",), True),
        ({**on("1.80.1"), "Cargo.lock": ""}, ("1.80",), False),
        (on("1.80.1"), ("1.96",), False),
        (on("nightly"), ("1.96",), True),
    ],
)
def test_the_toolchain_is_the_declared_one(project, files, versions, unstable):
    recipe = project(CRATE | files).recipe
    assert [(each.name, each.versions) for each in recipe.runtimes] == [("rust", versions)]
    assert ("RUSTC_BOOTSTRAP" in recipe.env) == unstable


def test_a_workspace_is_one_project_with_the_features_of_its_job(projects):
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["crates/*"]\nexclude = ["tool"]',
        **{f"{at}/{name}": text for at in ("crates/a", "tool") for name, text in CRATE.items()},
        "fuzz/Cargo.toml": PACKAGE,
        "fuzz/target.rs": "fn main() {}",
        **workflow(
            "run: cargo test --workspace --exclude web",
            "run: cargo test --features 'json yaml'",
            "run: cargo +nightly test --all-features",
            head="env:\n  RUSTFLAGS: -Dwarnings --cfg loose\n  RUSTC_WRAPPER: sccache\n",
        ),
    }
    root, tool = projects(files)
    assert root.test_command == "cargo test --workspace --exclude web --features json,yaml"
    assert (tool.path, tool.test_command) == ("tool", "cargo test")
    assert root.recipe.env["RUSTFLAGS"] == "--cfg loose"
    assert root.recipe.run_env == {"CARGO_NET_OFFLINE": "true"}

    (own,) = projects(CRATE, environment={"setup": ["cargo build"]})
    assert "CARGO_TARGET_DIR" not in own.recipe.env


def test_only_what_is_installed_counts_as_a_dependency(diff_of):
    base = {"Cargo.toml": PACKAGE, "Cargo.lock": ""}
    settings = {"Cargo.toml": f'{PACKAGE}version = "2.0.0"', ".cargo/config.toml": "[alias]\nt='x'"}
    assert changes_dependencies(diff_of(base, settings)) == []
    added = diff_of(base, {"Cargo.toml": f'{PACKAGE}[dev-dependencies]\nitoa = "1"'})
    assert [warning.path for warning in stale_locks(added, ["Cargo.lock"])] == ["Cargo.toml"]
    moved = {".cargo/config.toml": "[source.crates-io]\nreplace-with = 'other'"}
    assert changes_dependencies(diff_of(base, moved)) == [".cargo/config.toml"]


def test_registries_are_kept_for_offline_use_without_their_logins(project, tmp_path):
    script = project(CRATE).recipe.scripts["with-crate-registries"]
    env = {
        "PATH": os.environ["PATH"],
        "CARGO_HOME": str(tmp_path / "cargo"),
        "CARGO_MIRROR_URL": "https://me:p%40ss@mirror.example/index",
        "CARGO_REGISTRIES_OUR_OWN_INDEX": "https://me:secret@git.example/index",
    }
    command = ["sh", "-c", script, "sh", "printenv", "CARGO_REGISTRIES_PROOFPATCH_TOKEN"]
    for _ in range(2):
        assert subprocess.check_output(command, env=env) == b"Basic bWU6cEBzcw==\n"
    own = {"index": "https://git.example/index"}
    assert tomllib.loads((tmp_path / "cargo/config.toml").read_text()) == {
        "source": {"crates-io": {"replace-with": "proofpatch"}},
        "registries": {
            "proofpatch": {"index": "sparse+https://mirror.example/index/"},
            "our_own": own,
            "our-own": own,
        },
    }
