"""Starts the engine's containers, and says why one was refused or lost."""

import atexit
import socket
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from importlib.resources import files
from typing import Any

from docker.errors import APIError, NotFound

from sandbox.abandoned import NEVER_STARTED_SECONDS, PROCESS_LABEL, has_ended, this_process
from sandbox.channel import Channel
from sandbox.creation import Creations, new_name
from sandbox.engine_client import translate_error, translate_errors
from sandbox.engine_options import EngineOptions, dropped_limit, missing_protection
from sandbox.errors import ContainerLost, EngineUnavailable, SandboxError, SetupFailed
from sandbox.image_store import ImageStore
from sandbox.profile import Profile

_START_SECONDS = 600
_EXIT_SECONDS = 5


class _Refused(Exception):
    """The engine would not start a container with these options. The message is the engine's."""


@dataclass(frozen=True)
class Container:
    id: str
    channel: Channel


class Engine(ImageStore):
    def __init__(self, runtime: str | None = None) -> None:
        self._runtime = runtime
        self._options = EngineOptions()
        self._creations = Creations(self.remove)
        atexit.register(self._remove_what_is_left)

    def commit(self, container: Container, name: str, labels: Mapping[str, str]) -> str:
        repository, _, tag = name.partition(":")
        # Or whoever starts the image would inherit it, and be swept up when we have ended.
        labels = {**labels, PROCESS_LABEL: ""}
        with translate_errors():
            made = self._api.commit(container.id, repository, tag, conf={"Labels": labels})
        return "sha256:" + str(made["Id"]).removeprefix("sha256:")  # Podman leaves it off

    def containers(self, labels: Mapping[str, str]) -> dict[str, Mapping[str, str]]:
        """Find the containers that have these labels, and return all their labels by id."""
        wanted = [f"{name}={value}" for name, value in labels.items()]
        with translate_errors():
            found = self._api.containers(all=True, filters={"label": wanted})
        return {container["Id"]: container["Labels"] for container in found}

    def remove(self, container: str) -> bool:
        """Remove a container by id or name, and return whether there was one."""
        # The engine refuses when it is removing the container already.
        with translate_errors(), suppress(APIError):
            try:
                self._api.remove_container(container, force=True, v=True)
            except NotFound:
                return False
        return True

    def remove_abandoned(self, label: str, owner: str) -> None:
        """Remove the owner's containers whose process has ended, and any that never started."""
        with translate_errors():
            found = self._api.containers(all=True, filters={"label": [label]})
        for container in found:
            labels = container["Labels"]
            orphaned = labels[label] == owner and has_ended(labels.get(PROCESS_LABEL, ""))
            if orphaned or self._never_started(container):
                self.remove(container["Id"])

    @contextmanager
    def start(
        self, image: str, profile: Profile, labels: Mapping[str, str], cancelled: threading.Event
    ) -> Iterator[Container]:
        with ExitStack() as stack:
            while True:
                options = self._options
                try:
                    running = self._running(image, profile, options, labels, cancelled)
                    container = stack.enter_context(running)
                    break
                except _Refused as refusal:
                    spare_cpus = self.info["NCPU"] - profile.limits.cpus
                    self._options = adapted = options.adapted_to(str(refusal), spare_cpus)
                    if adapted == options:
                        raise _explain_refusal(refusal) from refusal
            yield container

    @contextmanager
    def _running(
        self,
        image: str,
        profile: Profile,
        options: EngineOptions,
        labels: Mapping[str, str],
        cancelled: threading.Event,
    ) -> Iterator[Container]:
        name = new_name()
        try:
            with translate_errors(), _refusals():
                host_config = self._host_config(profile, options)
                request = partial(self._create, name, image, profile, labels, host_config)
                container_id = self._creations.create(name, request)
            with translate_errors():
                granted = self._api.inspect_container(container_id)["HostConfig"]
                if error_text := dropped_limit(host_config, granted):
                    raise _Refused(error_text)
            # Podman prepares the container on attaching, and Docker on starting.
            with translate_errors(), _refusals():
                streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
                attached = self._api.attach_socket(container_id, streams)
            with _socket_of(attached) as connection:
                with translate_errors(), _refusals():
                    self._api.start(container_id)
                channel = Channel(
                    connection,
                    cancelled,
                    interrupt=lambda: self._interrupt(container_id),
                    explain_loss=lambda: self._explain_loss(container_id),
                )
                if (error_text := channel.wait_until_ready(_START_SECONDS)) is not None:
                    raise _Refused(error_text)
                try:
                    yield Container(container_id, channel)
                finally:
                    # While it is attached. After that the engine would be removing it too.
                    self._creations.discard(name)
        finally:
            self._creations.discard(name)

    def _host_config(self, profile: Profile, options: EngineOptions) -> Any:
        limits = profile.limits
        return self._api.create_host_config(
            # With stdin closed the supervisor exits, so a container does not outlive our process.
            auto_remove=True,
            network_mode=profile.network,
            extra_hosts=dict.fromkeys(profile.hosts, "127.0.0.1") or None,
            sysctls=options.sysctls(profile),
            read_only=profile.read_only,
            cap_drop=list(profile.dropped_capabilities),
            security_opt=["no-new-privileges"],
            tmpfs=options.tmpfs(profile),
            mem_limit=f"{limits.memory_mb}m",
            memswap_limit=f"{limits.memory_mb}m",
            nano_cpus=options.nano_cpus(profile, self.info["NCPU"]),
            pids_limit=limits.processes,
            ulimits=[{"Name": "core", "Soft": 0, "Hard": 0}],
            log_config={"type": "none"},
            runtime=self._runtime,
        )

    def _create(
        self, name: str, image: str, profile: Profile, labels: Mapping[str, str], host_config: Any
    ) -> str:
        created = self._api.create_container(
            image,
            name=name,
            entrypoint=["/bin/sh", "-c"],
            command=[files("sandbox").joinpath("supervisor.sh").read_text()],
            user=profile.user,
            working_dir="/",
            hostname="localhost" if profile.network in ("none", "bridge") else None,
            stdin_open=True,
            stop_signal="SIGKILL",  # Podman would wait ten seconds on a SIGTERM before removing it
            labels={**labels, PROCESS_LABEL: this_process()},
            healthcheck={"test": ["NONE"]},
            host_config=host_config,
            use_config_proxy=False,  # a proxy URL may hold a password
        )
        return str(created["Id"])

    def _remove_what_is_left(self) -> None:
        """At exit: the containers of background threads, and of a clean-up that was cut short."""
        if not self._creations.close(_EXIT_SECONDS):
            return
        with suppress(SandboxError, KeyboardInterrupt), translate_errors():
            self._api.timeout = _EXIT_SECONDS  # an engine that hangs must not hold up the exit
            for container in self.containers({PROCESS_LABEL: this_process()}):
                self.remove(container)

    def _never_started(self, container: Mapping[str, Any]) -> bool:
        if container["State"] != "created":
            return False
        # By the engine's own clock, which may differ from ours.
        now = datetime.fromisoformat(self.info["SystemTime"]).timestamp()
        return bool(now - container["Created"] > NEVER_STARTED_SECONDS)

    def _interrupt(self, container: str) -> None:
        """Kill the running command. Should this fail, the command's own timeout still holds."""
        with suppress(SandboxError), translate_errors():
            kill = self._api.exec_create(container, ["/bin/sh", "-c", "kill -9 -1"])
            self._api.exec_start(kill, detach=True)

    def _explain_loss(self, container: str) -> SandboxError:
        with translate_errors():
            events = self._api.events(
                since=1, until=int(time.time()) + 2, filters={"container": container}, decode=True
            )
            seen = {event.get("Action"): event["Actor"]["Attributes"] for event in events}
        # Podman reports no kill, but nothing in a container can send its first process a SIGKILL.
        killed = seen.get("die", {}).get("exitCode") == "137" and self.product() == "Podman"
        if killed or "kill" in seen or "die" not in seen:
            return EngineUnavailable("Docker stopped the container.")
        if "oom" in seen:
            return ContainerLost("The container ran out of memory.")
        return ContainerLost("A command brought the container down.")


def _explain_refusal(refusal: _Refused) -> SandboxError:
    error_text = str(refusal)
    if unfit := missing_protection(error_text):
        return unfit
    if "/bin/sh" in error_text and "no such file" in error_text.lower():
        return SetupFailed("The image has no /bin/sh.")
    if "/bin/sh" in error_text or not isinstance(refusal.__cause__, APIError):
        return SetupFailed(f"The image's /bin/sh could not start: {error_text}")
    return translate_error(refusal.__cause__)


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except APIError as error:
        raise _Refused(error.explanation) from error


@contextmanager
def _socket_of(attached: Any) -> Iterator[socket.socket]:
    """Yield the raw socket. The SDK wraps a plain connection in a file, but not a TLS one."""
    connection = getattr(attached, "_sock", attached)
    try:
        yield connection
    finally:
        attached._response.close()
        connection.close()
