"""Go's test runner, and the probe that stands in for it."""

from pathlib import Path

from verifier.languages.go import planting
from verifier.languages.runner import FULL, Probe, Runner

GO_TEST = Runner("go test", FULL, command=r"go test\b", compiles=".go")
PROBE = Probe(
    sources=Path(__file__).with_name("probe"),
    stands_in_for={"go": GO_TEST.name},
    plant_in_source=planting.plant,
)
