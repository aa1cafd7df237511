"""Detects how a Cargo project is installed and checked."""

import re
import shlex
from pathlib import Path

from sandbox.recipe import BUILD_CACHE
from verifier.languages.files import Files, table
from verifier.languages.formatter import Formatter, first_of
from verifier.languages.rust import selection
from verifier.languages.rust.probe.cargo import RUNNER
from verifier.languages.rust.runtime import RUNTIME, pinned_channel
from verifier.languages.rust.workspace import members
from verifier.languages.toolchain import Context, Detector, Toolchain
from verifier.policy import VerifierPolicy

_TOOLS = re.compile(r"\b(cargo|rustc)\b")
_SCRIPTS = {
    "with-crate-registries": "registries.sh",
    "fetch-crates": "fetch.sh",
    "warm-cargo-cache": "warm_cache.py",
}
# Debug information and incremental data would take most of a container's time and memory.
_LEAN = {
    "CARGO_INCREMENTAL": "0",
    "CARGO_PROFILE_DEV_DEBUG": "0",
    "CARGO_PROFILE_TEST_DEBUG": "0",
}
# Cargo compiles a dependency again if its path differs, as the home folder's does after set-up.
_CACHED = {"CARGO_HOME": f"{BUILD_CACHE}/cargo", "CARGO_TARGET_DIR": f"{BUILD_CACHE}/target"}
# The Debian packages that these crates' build scripts look for.
_NEEDS = {
    r"openssl(-sys)?|native-tls|reqwest|git2|curl|ssh2": ("pkg-config", "libssl-dev"),
    r"pkg-config|system-deps": ("pkg-config",),
    r"bindgen|rocksdb": ("libclang-dev",),
    r"cmake": ("cmake",),
    r"prost-build|tonic(-prost)?-build": ("protobuf-compiler", "libprotobuf-dev"),
    r"(libsqlite3-sys|rusqlite)": ("pkg-config", "libsqlite3-dev"),
    r"pq-sys": ("libpq-dev",),
    r"alsa(-sys)?": ("libasound2-dev",),
    r"libudev-sys": ("libudev-dev",),
    r"libdbus-sys": ("libdbus-1-dev",),
}


def _is_used(files: Files, policy: VerifierPolicy) -> bool:
    return "Cargo.toml" in files or bool(_TOOLS.search(policy.checks.test or ""))


def _detect(files: Files, context: Context) -> Toolchain:
    if "Cargo.toml" not in files:
        return Toolchain(runners=(RUNNER,))
    job, environment = context.job, context.policy.environment
    features = selection.features(files, job)
    flags = shlex.join([*selection.packages(files, job), *features])
    # A policy's own image or steps may have put crates, or a build, where Cargo usually does.
    is_ours = not environment.image and environment.setup is None
    env = {**_LEAN, **_CACHED} if is_ours else {}
    if "nightly" in (pinned_channel(files)[1] or job.versions.get("rust", "")):
        env["RUSTC_BOOTSTRAP"] = "1"  # lets a stable compiler accept unstable features
    if conditions := selection.conditions(job):
        env |= dict.fromkeys(
            ("RUSTFLAGS", "RUSTDOCFLAGS"), " ".join(f"--cfg {c}" for c in conditions)
        )
    warm = [f"warm-cargo-cache {flags}".strip()] if is_ours else []
    lock = files.nearest("Cargo.lock")
    return Toolchain(
        scripts={name: _text(file) for name, file in _SCRIPTS.items()},
        bootstrap=("with-crate-registries true",),
        install=("with-crate-registries fetch-crates", *warm),
        env=env,
        run_env={"CARGO_NET_OFFLINE": "true"},
        checks={
            "test": f"cargo test {flags}".strip(),
            # Its warnings differ from one release to the next, and CI may use another than ours.
            "lint": " ".join(
                f"cargo clippy -q --message-format short {flags} -- -A warnings".split()
            ),
            "build": f"cargo build -q --message-format short {flags}".strip(),
        },
        formatter=_formatter(files),
        locks={lock: "with-crate-registries cargo update --workspace"} if lock else {},
        runners=(RUNNER,),
        system_packages=_libraries(files),
        from_job=(("features", shlex.join(features)),) if features else (),
    )


def _text(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _libraries(files: Files) -> tuple[str, ...]:
    manifests = [name for name in files.names if name.rpartition("/")[2] == "Cargo.toml"][:100]
    text = "\n".join(map(files.text, [*manifests, files.nearest("Cargo.lock") or "Cargo.lock"]))
    names = set(re.findall(r'(?m)^(?:name = "|\[[\w.-]*dependencies\.)?([\w-]+)', text))
    used = (libs for crates, libs in _NEEDS.items() if any(re.fullmatch(crates, n) for n in names))
    return tuple(dict.fromkeys(name for libs in used for name in libs))


def _formatter(files: Files) -> Formatter | None:
    """Only where the project shows that it uses rustfmt, or whole files would be rewritten."""
    root = files.at(".")
    workflows = (name for name in root.names if name.startswith(".github/workflows/"))
    calling = (n for n in workflows if re.search(r"cargo (\+\S+ )?fmt|rustfmt", root.text(n)))
    settings = first_of(files, "rustfmt.toml .rustfmt.toml")
    if not (source := files.path(settings) if settings else next(calling, None)):
        return None
    manifests = [files.toml("../" * up + "Cargo.toml") for up in range(files.depth + 1)]
    manifests += [root.at(member.path).toml("Cargo.toml") for member in members(files)]
    tables = (
        table(m, *keys) for m in manifests for keys in (["package"], ["workspace", "package"])
    )
    editions = (str(each.get("edition")) for each in tables)
    edition = next((each for each in editions if re.fullmatch(r"20\d\d", each)), "2015")
    # It would otherwise go on into each module that a file declares.
    command = f"rustfmt --edition {edition} --config skip_children=true"
    return Formatter(command, files.workdir, source, frozenset([".rs"]))


DETECTOR = Detector(
    tools=_TOOLS,
    is_used=_is_used,
    detect=_detect,
    runtime=RUNTIME,
    runs_tests=selection.RUNS_TESTS,
    markers=("Cargo.toml",),
    members=members,
)
