"""Detects how a Go module is installed and checked."""

import re
import shlex
from pathlib import Path

from sandbox.layers.programs import GO_STANDARD_CACHE
from sandbox.recipe import BUILD_CACHE, TOOLS
from verifier.evidence.document import CheckName
from verifier.languages.files import Files
from verifier.languages.formatter import Formatter
from verifier.languages.go.modules import members, workspace_of
from verifier.languages.go.runners import GO_TEST
from verifier.languages.go.runtime import RUNTIME
from verifier.languages.job import Job, option_values
from verifier.languages.toolchain import Context, Detector, Toolchain
from verifier.policy import VerifierPolicy

_TOOLS = re.compile(r"(?<![\w.-])(go (test|vet|build|run|tool|generate)|gotestsum|gofmt)\b")
_CACHE = f"{BUILD_CACHE}/go"
# A dependency's path is part of its key in the build cache, so it must be the same everywhere.
_MODULES = f"{TOOLS}/go-modules"
# Tests behind such a tag want more than a sandbox has.
_NEEDS_MORE = re.compile(r"(?i)integ|e2e|end.?to|accept|functional|system|slow|live|docker|network")
# The variables of a job that the warm cache has to be built with too.
_BUILD_VARIABLES = ("CGO_ENABLED", "GOEXPERIMENT")


def _is_used(files: Files, policy: VerifierPolicy) -> bool:
    return "go.mod" in files or "go.work" in files or bool(_TOOLS.search(policy.checks.test or ""))


def _detect(files: Files, context: Context) -> Toolchain:
    policy, job = context.policy, context.job
    is_module = "go.mod" in files
    # Go refuses a module that lies below a workspace and is not part of it.
    alone = "GOWORK=off " if files.nearest("go.work") and not workspace_of(files) else ""
    tags, safe = _flags_in(job)
    checks: dict[CheckName, str] = {
        "test": f"{alone}go test{tags}{safe} ./...",
        "lint": f"{alone}go vet{tags} ./...",
        "build": f"{alone}go build{tags} -o /dev/null ./...",
    }
    flags = _build_flags(policy.checks.test) if policy.checks.test else tags
    install = (f"{alone}fetch-go-modules{flags}", f"{alone}warm-go-cache{flags}")
    # A policy's own image or steps have put the modules, and perhaps a newer Go, where Go would.
    is_ours = policy.environment.setup is None and not policy.environment.image
    given = job.test.env if job.test else {}
    env = {n: given[n] for n in _BUILD_VARIABLES if re.fullmatch(r"[\w,]+", given.get(n, ""))}
    # go.mod is half a lock file: it lists the indirect dependencies too.
    locks = {"go.mod": f"{alone}go mod tidy", "go.sum": f"{alone}go mod download"}
    return Toolchain(
        scripts=_scripts(),
        bootstrap=(f"{alone}prepare-go",),
        install=install if is_module or "go.work" in files else (),
        env={"GOMODCACHE": _MODULES, "GOTOOLCHAIN": "local", **env} if is_ours else {},
        run_env={"GOCACHE": _CACHE, "GOPROXY": "off"},
        checks=checks if is_module else {},
        formatter=_formatter(files) if is_module else None,
        locks=locks if is_module else {},
        runners=(GO_TEST.name,),
        from_job=(("test flags", f"{tags}{safe}".strip()),) if tags or safe else (),
    )


DETECTOR = Detector(
    tools=_TOOLS,
    is_used=_is_used,
    detect=_detect,
    runtime=RUNTIME,
    runs_tests=re.compile(
        r"(\S*/)?((rich)?go test|gotestsum|ginkgo|go (tool|run) \S*(gotestsum|ginkgo))\b"
        r"|(make|just|task|mage|go run)\b.*(test|cover|\bcheck\b|\bci\b)"
    ),
    markers=("go.mod", "go.work"),
    members=members,
)


def _flags_in(job: Job) -> tuple[str, str]:
    """The build tags of the job's test command, and its safe flags, ready to be appended."""
    if not (job.test and _TOOLS.search(job.test.text)):
        return "", ""
    words = job.test.words
    listed = (re.findall(r"[\w.]+", value) for value in option_values(words, "-tags", "--tags"))
    tags = ",".join(tag for each in listed for tag in each if not _NEEDS_MORE.search(tag))
    short = " -short" if {"-short", "--short"} & {*words} else ""
    # Packages that share a database or a port are tested one at a time.
    serial = " -p=1" if "1" in option_values(words, "-p") else ""
    return f" -tags={tags}" if tags else "", short + serial


def _build_flags(command: str) -> str:
    """Those of a policy's command that decide what is compiled."""
    found = re.findall(
        r"""(?<!\S)--?(race|trimpath|tags[= ](?:[\w.,]+|["'][\w., ]+["']))(?!\S)""", command
    )
    flags = (re.sub(r"^tags.", "tags=", re.sub("[\"']", "", flag)) for flag in found)
    return "".join(f" {shlex.quote('-' + flag)}" for flag in dict.fromkeys(flags))


def _formatter(files: Files) -> Formatter:
    sieve = "grep -zvE '/(vendor|testdata)/'"
    return Formatter("gofmt -w", files.workdir, files.path("go.mod"), frozenset([".go"]), sieve)


def _scripts() -> dict[str, str]:
    paths = sorted(Path(__file__).with_name("scripts").iterdir())
    texts = {path.name: path.read_text(encoding="utf-8") for path in paths}
    return {
        name: text.replace("@CACHE@", _CACHE).replace("@STANDARD_CACHE@", GO_STANDARD_CACHE)
        for name, text in texts.items()
    }
