"""Checks the engine, the runner image, a sandbox's confinement, and set-up's network."""

import threading
from collections.abc import Iterator, Mapping
from functools import partial

from app.doctor.check import Check, CheckFailed, attempt, skipped
from app.settings import PREFIX, Settings
from sandbox.engine import Engine
from sandbox.limits import MB, Limits
from sandbox.profile import Profile, hardened
from sandbox.recipe import Recipe
from sandbox.runner import RUNNER, current_runner
from sandbox.sandboxes import OWNER_LABEL
from sandbox.shell import Shell

NAMES = ("engine", "image", "isolation", "setup_network")

# One fact a line, as seen from inside. The limits' paths are cgroup v2's, then v1's.
_LOOK_AROUND = """
echo "user $(id -u)"
sed -n 's/^\\(CapBnd\\|NoNewPrivs\\|Seccomp\\):[[:space:]]*/\\1 /p' /proc/self/status
while read -r _ place _ options _; do
  [ "$place" != / ] || echo "root ${options%%,*}"
done </proc/mounts
echo "routes $(sed 1d /proc/net/route | wc -l)"
cd /sys/fs/cgroup
echo "memory $(cat memory.max memory/memory.limit_in_bytes 2>/dev/null)"
echo "processes $(cat pids.max pids/pids.max 2>/dev/null)"
"""


def check_containers(settings: Settings) -> Iterator[Check]:
    engine = Engine(settings.container_runtime)
    cure = "Install and start Docker, and let this user use it. DOCKER_HOST may name a remote one."
    yield (reached := attempt("engine", partial(_engine, engine), cure))
    if reached.result != "passed":
        yield from (skipped(name, "engine") for name in NAMES[1:])
        return
    yield (image := attempt("image", partial(_image, engine), cure))
    if image.result == "passed":
        cure = f"Check {PREFIX}CONTAINER_RUNTIME and the container limits, and see Docker's log."
        yield attempt("isolation", partial(_isolation, engine, settings), cure)
    else:
        yield skipped("isolation", "image")
    yield attempt("setup_network", partial(_setup_network, engine, settings), "See Docker's log.")


def look_inside(engine: Engine, profile: Profile) -> dict[str, str]:
    with engine.start(RUNNER, profile, {OWNER_LABEL: "doctor"}, threading.Event()) as container:
        lines = Shell(container.channel, Recipe()).script(_LOOK_AROUND).decode().splitlines()
    return {name: value for name, _, value in (line.partition(" ") for line in lines)}


def missing_protections(seen: Mapping[str, str], limits: Limits, *, own_kernel: bool) -> list[str]:
    """The protections that a sandbox lacks. gVisor and the like apply some from outside it."""

    def within(name: str, limit: int) -> bool:
        return own_kernel or (seen.get(name, "").isdigit() and int(seen[name]) <= limit)

    holds = {
        "runs as root": seen.get("user", "0") != "0",
        "has capabilities": int(seen.get("CapBnd", "1"), 16) == 0,
        "can gain privileges": seen.get("NoNewPrivs", "1" if own_kernel else "") == "1",
        "has no system call filter": own_kernel or seen.get("Seccomp") == "2",
        "can write to its root": seen.get("root") == "ro",
        "has a network": seen.get("routes") == "0",
        "has no memory limit": within("memory", limits.memory_mb * MB),
        "has no process limit": within("processes", limits.processes),
    }
    return [gap for gap, held in holds.items() if not held]


def _engine(engine: Engine) -> str:
    info = engine.info
    size = f"{info['NCPU']} CPUs, {info['MemTotal'] // MB:,} MB"
    return f"{engine.product()} {info['ServerVersion']}, {size}."


def _image(engine: Engine) -> str:
    if image := current_runner(engine):
        return f"{RUNNER} is {image.id.removeprefix('sha256:')[:12]}."
    raise CheckFailed(
        f"The {RUNNER} image is missing, or an older release built it.",
        "Run `proofpatch demo` once, which builds it. So would the first run, in a few minutes.",
    )


def _isolation(engine: Engine, settings: Settings) -> str:
    runtime = settings.container_runtime or engine.info.get("DefaultRuntime", "")
    own_kernel = runtime.startswith(("runsc", "kata"))
    seen = look_inside(engine, hardened(settings.limits))
    if found := missing_protections(seen, settings.limits, own_kernel=own_kernel):
        raise CheckFailed(
            f"A sandbox {', '.join(found)}.",
            "Use an engine with seccomp and the memory and pids cgroups. "
            "`docker info` warns of what this one lacks.",
        )
    rest = f"limits are left to {runtime}" if own_kernel else "memory and processes limited"
    return f"Seen from inside: not root, no capabilities, no network, read-only root; {rest}."


def _setup_network(engine: Engine, settings: Settings) -> str:
    if engine.has_bridge():
        return "Dependencies are installed over Docker's bridge network."
    if settings.setup_host_network:
        return "Dependencies are installed over the host's network, as the settings allow."
    raise CheckFailed(
        "The engine has no bridge network, so the server cannot install dependencies.",
        f"Start Docker with its default bridge, or set {PREFIX}SETUP_HOST_NETWORK=true.",
    )
