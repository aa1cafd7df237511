from tests.support.cli import proofpatch
from tests.support.shell_project import scripted

__all__ = ["proofpatch", "scripted"]
