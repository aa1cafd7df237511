"""The connection to the engine through the Docker SDK, and translation of its errors."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import docker
from docker.errors import APIError, DockerException, InvalidConfigFile, NotFound

from sandbox.errors import EngineUnavailable, EngineUnfit, SandboxError


class EngineClient:
    """Connects on first use, to the engine that DOCKER_HOST and related variables name."""

    @cached_property
    def _api(self) -> Any:
        try:
            api: Any = docker.from_env(timeout=600, max_pool_size=32).api
        except (InvalidConfigFile, ValueError) as error:
            raise EngineUnfit(
                f"Docker's client configuration cannot be read: {error}.",
                "Mend DOCKER_HOST or ~/.docker/config.json. DOCKER_CONFIG may name another.",
            ) from error
        # For a build, the SDK would run every credential helper, and has no option against it.
        api._set_auth_headers = lambda _headers: None
        return api

    @cached_property
    def info(self) -> Mapping[str, Any]:
        with translate_errors():
            return dict(self._api.info())

    def product(self) -> str:
        with translate_errors():
            parts = self._api.version().get("Components") or ()
        return "Podman" if any("Podman" in part["Name"] for part in parts) else "Docker"

    def has_bridge(self) -> bool:
        # Podman lists its default network by this name, but its filter knows it by another.
        with translate_errors():
            return any(net["Name"] == "bridge" for net in self._api.networks())


def translate_error(error: APIError) -> SandboxError:
    if isinstance(error, NotFound):
        # Someone else removed one of our images or containers. A retry creates it again.
        return EngineUnavailable(f"Docker lost something: {error.explanation}")
    kind = SandboxError if error.is_client_error() else EngineUnavailable
    return kind(f"Docker refused: {error.explanation}")


@contextmanager
def translate_errors() -> Iterator[None]:
    try:
        yield
    except APIError as error:
        raise translate_error(error) from error
    except (DockerException, OSError) as error:
        raise EngineUnavailable(
            "No Docker engine answers. Start one, or point DOCKER_HOST at one."
        ) from error
