"""Detects a JVM project, and hands it to its build tool."""

import re
from dataclasses import replace
from pathlib import Path

from verifier.languages.files import Files
from verifier.languages.jvm.gradle import toolchain as gradle
from verifier.languages.jvm.maven import toolchain as maven
from verifier.languages.jvm.runtime import RUNTIME
from verifier.languages.toolchain import Context, Detector, Toolchain
from verifier.policy import VerifierPolicy

# Where a project has the files of both, and no command names one, the earlier builds it.
_BUILD_TOOLS = (maven, gradle)
_TOOLS = re.compile("|".join(tool.TOOLS.pattern for tool in _BUILD_TOOLS))
_NETWORK = "java-network"
_HAS_PYTHON = "python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null"


def _is_used(files: Files, policy: VerifierPolicy) -> bool:
    is_named = bool(_TOOLS.search(policy.checks.test or ""))
    return is_named or any(tool.is_used(files) for tool in _BUILD_TOOLS)


def _detect(files: Files, context: Context) -> Toolchain:
    policy, in_job = context.policy, context.job.test.text if context.job.test else ""
    tool = max(
        _BUILD_TOOLS,
        key=lambda tool: (
            bool(tool.TOOLS.search(policy.checks.test or "")),
            tool.is_used(files),
            bool(tool.TOOLS.search(in_job)),
        ),
    )
    chain = tool.detect(files, context)
    script = (Path(__file__).parent / "scripts" / "java_network.py").read_text(encoding="utf-8")
    chain = replace(
        chain, scripts={_NETWORK: script, **chain.scripts}, bootstrap=(_NETWORK, *chain.bootstrap)
    )
    return _if_there_is_python(chain) if policy.environment.image else chain


def _if_there_is_python(chain: Toolchain) -> Toolchain:
    """Our scripts need it, and an image that the policy names may do without both."""

    def guarded(steps: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(f"if {_HAS_PYTHON}; then {step}; fi" for step in steps)

    return replace(
        chain,
        bootstrap=guarded(chain.bootstrap),
        install=guarded(chain.install),
        install_runner=guarded(chain.install_runner),
    )


DETECTOR = Detector(
    tools=_TOOLS,
    is_used=_is_used,
    detect=_detect,
    runtime=RUNTIME,
    runs_tests=re.compile(
        r"(?!.*(skipTests|test\.skip)(?!=false)|.*-x :?test\b)(\S*/)?"
        # Maven with only options runs the pom's default goal.
        r"(mvnw?(?!.* (-v|--version)$)( -\S+)*$"
        r"|mvnw?\b.* (test|package|verify|install)( |$)"
        r"|gradlew?\b.*[ :](\w*[tT]est|check|build)( |$))"
    ),
    markers=("pom.xml", *gradle.MARKERS),
    members=lambda files: maven.members(files) or gradle.members(files),
)
