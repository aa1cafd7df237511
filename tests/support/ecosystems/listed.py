"""The ecosystems, by the names that the benchmark takes."""

from tests.support.ecosystems import cargo, go, gradle, maven

ECOSYSTEMS = {
    "go": go.ECOSYSTEM,
    "cargo": cargo.ECOSYSTEM,
    "maven": maven.ECOSYSTEM,
    "gradle": gradle.ECOSYSTEM,
}
