"""The JVM's build tools as test runners, and the probe that stands in for them."""

from collections.abc import Collection
from pathlib import Path

from verifier.languages.jvm import planting
from verifier.languages.runner import FULL, Probe, Runner

MAVEN = Runner("Maven", FULL)
GRADLE = Runner("Gradle", FULL)
RUNNERS = (MAVEN, GRADLE)


def _variable(directory: str, command: str, runners: Collection[str]) -> str:
    """Leads Gradle's wrapper to the probe. See probe/wrapper/bin/java."""
    if GRADLE.name not in runners or "gradlew" not in command:
        return ""
    home = f"{directory}/shims/{__package__.replace('.', '/')}/probe/wrapper"
    return f'PROOFPATCH_JAVA_HOME="$JAVA_HOME" JAVA_HOME={home}'


PROBE = Probe(
    sources=Path(__file__).with_name("probe"),
    variable=_variable,
    stands_in_for={"mvn": MAVEN.name, "gradle": GRADLE.name},
    plant_in_source=planting.plant,
)
