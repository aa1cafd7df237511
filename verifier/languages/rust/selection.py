"""Which packages and features are built, going by the manifest and by the job that tests them."""

import re
from collections.abc import Iterator

from verifier.languages.files import Files, table
from verifier.languages.job import Command, Job, option_values

RUNS_TESTS = re.compile(
    r"(?!.*\s--(target[ =]|no-run))cargo (\+\S+ )?(-\S+ )*"
    r"(test|t|nextest run|llvm-cov|tarpaulin|(hack|all-features)( \S+)* test)( |$)"
)
# Such a command tests some other part, or needs another compiler.
_FOR_PART = re.compile(r"\s(\+(?!stable)|-Z|-p\b|--(package|manifest-path|target|bench|example))")
_NAME = re.compile(r"\w[\w+./-]*")


def packages(files: Files, job: Job) -> list[str]:
    manifest = files.toml("Cargo.toml")
    if "workspace" not in manifest or "default-members" in table(manifest, "workspace"):
        return []
    excluded = (
        name for each in _tests(files, job) for name in option_values(each.words, "--exclude")
    )
    names = dict.fromkeys(filter(_NAME.fullmatch, excluded))
    return ["--workspace", *(word for name in names for word in ("--exclude", name))]


def features(files: Files, job: Job) -> list[str]:
    """The widest set that the job tests together. Two sets may not go together."""
    found = [_features(files, command) for command in _tests(files, job)]
    return max(found, key=_breadth, default=[])


def conditions(job: Job) -> list[str]:
    """The job's `--cfg` flags. Its others deny warnings, or need a linker or a nightly compiler."""
    flags = (job.test.env if job.test else job.env).get("RUSTFLAGS", "")
    return re.findall(r"--cfg[ =](\w+)(?!\S)", flags)


def _tests(files: Files, job: Job) -> Iterator[Command]:
    for command in job.commands:
        text = command.text.partition(" -- ")[0]
        if (
            command.directory == files.workdir
            and RUNS_TESTS.match(text)
            and not _FOR_PART.search(text)
        ):
            yield command


def _features(files: Files, command: Command) -> list[str]:
    words = command.words
    if "--all-features" in words:
        return ["--all-features"]
    names = _listed(words, "--features", "-F")
    if "--each-feature" in words or "--feature-powerset" in words:
        skipped = _listed(words, "--exclude-features", "--skip")
        if re.search(r"--(depth|exclude-all|mutually|include-features)", command.text):
            return []
        if not skipped:
            return ["--all-features"]
        declared = (
            table(files.toml("Cargo.toml"), "features") if "--each-feature" not in words else {}
        )
        names += [name for name in declared if name not in skipped and _NAME.fullmatch(name)]
    if not names:
        return []
    bare = ["--no-default-features"] * ("--no-default-features" in words)
    return [*bare, "--features", ",".join(dict.fromkeys(names))]


def _breadth(flags: list[str]) -> tuple[bool, bool, int]:
    return "--all-features" in flags, "--no-default-features" not in flags, str(flags).count(",")


def _listed(words: tuple[str, ...], *options: str) -> list[str]:
    return [name for value in option_values(words, *options) for name in _NAME.findall(value)]
