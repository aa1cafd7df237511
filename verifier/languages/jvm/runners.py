"""The JVM's build tools as test runners, and the probe that stands in for them."""

from pathlib import Path

from verifier.languages.jvm import planting
from verifier.languages.runner import FULL, Probe, Runner

MAVEN = Runner("Maven", FULL)
GRADLE = Runner("Gradle", FULL)
RUNNERS = (MAVEN, GRADLE)

PROBE = Probe(
    sources=Path(__file__).with_name("probe"),
    stands_in_for={"mvn": MAVEN.name, "gradle": GRADLE.name},
    plant_in_source=planting.plant,
)
