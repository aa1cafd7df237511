"""The two kinds of container, and how each is confined."""

from collections.abc import Mapping
from dataclasses import dataclass

from sandbox.limits import Limits
from sandbox.recipe import WORKSPACE

UID = 10001
HOME = "/home/sandbox"
# Our own files inside a container: never part of a tree or an image.
STATE = "/run/proofpatch"


@dataclass(frozen=True)
class Profile:
    user: str
    network: str
    read_only: bool
    dropped_capabilities: tuple[str, ...]
    # Mount options by path. `EngineOptions.tmpfs` adds the option that makes `user` the owner.
    tmpfs: Mapping[str, str]
    limits: Limits


def hardened(limits: Limits) -> Profile:
    """Return the profile for the agent and the verifier: no root, no network, a read-only disk."""
    sizes = {
        WORKSPACE: limits.workspace_mb,
        "/tmp": limits.workspace_mb // 2,
        HOME: limits.workspace_mb // 2,
        STATE: 256,
    }
    tmpfs = {path: f"rw,exec,nosuid,nodev,size={size}m,mode=755" for path, size in sizes.items()}
    return Profile(f"{UID}:{UID}", "none", True, ("ALL",), tmpfs, limits)


def for_setup(limits: Limits, network: str) -> Profile:
    """Return the profile for install steps, which need root, a writable disk and the network."""
    return Profile("0:0", network, False, ("NET_RAW", "MKNOD"), {STATE: "rw,size=256m"}, limits)
