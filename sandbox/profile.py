"""The kinds of container, and how each is confined."""

from collections.abc import Mapping
from dataclasses import dataclass

from sandbox.footprint import Footprint
from sandbox.limits import Limits
from sandbox.recipe import BUILD_CACHE, WORKSPACE, Member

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
    # Names that resolve to the loopback.
    hosts: tuple[str, ...] = ()


def hardened(
    limits: Limits, hosts: tuple[str, ...] = (), clone: Footprint | None = None
) -> Profile:
    """Return the profile for the agent and the verifier: no root, no network, a read-only disk."""
    sizes = {
        WORKSPACE: clone.mount_mb(limits) if clone else limits.workspace_mb,
        BUILD_CACHE: limits.workspace_mb,
        "/tmp": limits.workspace_mb // 2,
        HOME: limits.workspace_mb // 2,
        STATE: 256,
    }
    return Profile(f"{UID}:{UID}", "none", True, ("ALL",), _tmpfs(sizes), limits, hosts)


def for_service(limits: Limits, member: Member, workspace: str) -> Profile:
    """Return the profile for a service: as confined as the workspace, whose loopback it joins."""
    sizes = {**dict.fromkeys(member.writable, limits.workspace_mb), STATE: 256}
    user, network = f"{member.uid}:{member.uid}", f"container:{workspace}"
    return Profile(user, network, True, ("ALL",), _tmpfs(sizes), limits)


def for_setup(limits: Limits, network: str) -> Profile:
    """Return the profile for install steps, which need root, a writable disk and the network."""
    return Profile("0:0", network, False, ("NET_RAW", "MKNOD"), {STATE: "rw,size=256m"}, limits)


def _tmpfs(sizes: Mapping[str, int]) -> dict[str, str]:
    return {path: f"rw,exec,nosuid,nodev,size={size}m,mode=755" for path, size in sizes.items()}
