"""What git holds in place of a Git LFS file."""

import re
from dataclasses import dataclass

_POINTER = re.compile(rb"version \S+\noid sha256:([0-9a-f]{64})\nsize (\d{1,15})\n")


@dataclass(frozen=True)
class Pointer:
    oid: str
    size: int

    @classmethod
    def parse(cls, data: bytes) -> "Pointer | None":
        found = _POINTER.fullmatch(data)
        return cls(found[1].decode(), int(found[2])) if found else None
