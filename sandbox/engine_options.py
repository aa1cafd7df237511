"""When an engine refuses a container option, picks an equally safe one or says what to fix."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from sandbox.errors import EngineUnfit
from sandbox.profile import Profile

# Older engines leave a container without ::1, though its /etc/hosts names that as localhost.
_IPV6_LOOPBACK = {"net.ipv6.conf.lo.disable_ipv6": "0"}
# Docker's error messages, then crun's and runc's, which Podman passes on.
_NO_CONTROLLER = {
    "cpu": re.compile(r"NanoCPUs can not be set|controller `cpu`|\bcpu\.(max|cfs_\w+)\b"),
    "memory": re.compile(r"controller `memory`|\bmemory\.max\b.*no such file"),
    "pids": re.compile(r"controller `pids`|\bpids\.max\b.*no such file"),
}
# Where an engine reports the limit that each controller enforces.
_LIMIT_FIELDS = {"memory": "Memory", "pids": "PidsLimit", "cpu": "NanoCpus"}
_EXEC_DENIED = re.compile(r"\bexec\b.*operation not permitted", re.IGNORECASE)


@dataclass(frozen=True)
class EngineOptions:
    """The container options that differ between engines. The defaults suit Docker."""

    sets_ipv6: bool = True
    tmpfs_takes_uid: bool = True
    has_cpu_controller: bool = True

    def adapted_to(self, error_text: str, spare_cpus: float) -> "EngineOptions":
        """Return the options to try after this error, or the same ones if there are no others."""
        if "disable_ipv6" in error_text:  # the kernel has no IPv6, or the runtime will not set it
            return replace(self, sets_ipv6=False)
        if re.search(r"mount option.*\b[ug]id=", error_text):
            return replace(self, tmpfs_takes_uid=False)
        if _NO_CONTROLLER["cpu"].search(error_text) and spare_cpus <= 0:
            return replace(self, has_cpu_controller=False)
        return self

    def sysctls(self, profile: Profile) -> dict[str, str]:
        return _IPV6_LOOPBACK if self.sets_ipv6 and profile.network == "none" else {}

    def tmpfs(self, profile: Profile) -> dict[str, str]:
        """Return the tmpfs mounts, owned by the container's user. Podman spells that `U`."""
        uid, _, gid = profile.user.partition(":")
        owner = f"uid={uid},gid={gid}" if self.tmpfs_takes_uid else "U"
        return {path: f"{options},{owner}" for path, options in profile.tmpfs.items()}

    def nano_cpus(self, profile: Profile, machine_cpus: int) -> int | None:
        """Return the CPU limit, or None if it is all the CPUs and there is no cpu controller."""
        if not self.has_cpu_controller and profile.limits.cpus >= machine_cpus:
            return None
        return int(min(profile.limits.cpus, machine_cpus) * 1e9)


def dropped_limit(asked: Mapping[str, Any], granted: Mapping[str, Any]) -> str | None:
    """Return an error, worded like crun's, if the engine silently dropped one of the limits."""
    for controller, field in _LIMIT_FIELDS.items():
        if asked.get(field) and (granted.get(field) or 0) <= 0:
            return f"the controller `{controller}` is not available"
    return None


def missing_protection(error_text: str) -> EngineUnfit | None:
    for controller, words in _NO_CONTROLLER.items():
        if words.search(error_text):
            return _no_controller(controller)
    if _EXEC_DENIED.search(error_text):
        return EngineUnfit(
            "The engine cannot start a container with no-new-privileges, which every sandbox "
            "needs. AppArmor denies that to Docker from Ubuntu's snap.",
            "Replace the snap with Docker from apt: the docker.io or docker-ce package.",
        )
    return None


def _no_controller(controller: str) -> EngineUnfit:
    do_without = " Or give up the limit: set PROOFPATCH_CONTAINER_CPUS to the machine's CPU count."
    return EngineUnfit(
        f"The engine cannot limit a container, because it has no {controller} cgroup controller.",
        "For a rootless engine, use cgroup v2, set `Delegate=cpu memory pids` in systemd's "
        f"user@.service and log in again. Otherwise enable {controller} cgroups in the kernel."
        + (do_without if controller == "cpu" else ""),
    )
