from tests.support.cli import proofpatch

__all__ = ["proofpatch"]
