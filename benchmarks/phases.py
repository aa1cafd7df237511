"""The part of a verification that no benchmark holds against a bare run of the tests."""

from verifier.evidence.document import CHECKS


def other_checks_seconds(evidence):
    return sum(evidence.phases.get(name, 0) for name in CHECKS if name != "test")
