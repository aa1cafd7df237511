"""Resource limits for a container, and size limits for what is read out of it."""

from dataclasses import dataclass

MB = 1024 * 1024

MAX_OUTPUT_BYTES = 64 * MB
MAX_SNAPSHOT_BYTES = 50 * MB
MAX_SNAPSHOT_FILES = 5_000
# What the verifier accepts of a change: in one file, and in all.
MAX_CHANGED_FILE_BYTES = 10_000_000
MAX_CHANGED_BYTES = 50_000_000
CONTAINERS_PER_WORKER = 64


@dataclass(frozen=True)
class Limits:
    cpus: float = 2
    memory_mb: int = 4096
    processes: int = 1024
    # For the files of a checkout. They, git's own and /tmp are held in memory, out of `memory_mb`.
    workspace_mb: int = 2048
    setup_seconds: int = 1800
