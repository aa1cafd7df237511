"""The default image: Python, Node, git, ripgrep and a C compiler. It is built on first use."""

import hashlib
import io
import tarfile
from collections import deque
from collections.abc import Callable
from importlib.resources import files
from typing import TYPE_CHECKING

from sandbox.clone import add_files
from sandbox.errors import SetupFailed
from sandbox.images import Image
from sandbox.references import Reference
from sandbox.registries import Registries

if TYPE_CHECKING:
    from sandbox.engine import Engine

RUNNER = "proofpatch-runner"
REGISTRY_BASE = "node:22-bookworm-slim"
# Where no image registry answers, script/setup makes this from Debian's packages.
LOCAL_BASE = "proofpatch-base"

_VERSION_LABEL = "dev.proofpatch.runner"


def is_runner(name: str) -> bool:
    return Reference.of(name) == Reference.of(RUNNER)


def current_runner(engine: "Engine") -> Image | None:
    """Return the runner image, unless another release built it. An operator's own always counts."""
    image = engine.image(RUNNER)
    return image if image and image.labels.get(_VERSION_LABEL) in (None, _version()) else None


def build_runner(
    engine: "Engine", network: str, registries: Registries, progress: Callable[[str], None]
) -> None:
    progress(f"Building the {RUNNER} image. This happens once and takes a few minutes.")
    context = io.BytesIO()
    with tarfile.open(fileobj=context, mode="w") as archive:
        add_files(archive, {"Dockerfile": _dockerfile(), "ca.pem": registries.ca_bundle})
    log: deque[str] = deque(maxlen=40)

    def on_line(line: str) -> None:
        log.append(line)
        if line.startswith(("Step ", "Fetched ")):
            progress(f"  {line[:76]}")

    base = LOCAL_BASE if engine.image(LOCAL_BASE) else REGISTRY_BASE
    try:
        if not engine.image(base):
            engine.pull(base)
        engine.build(
            context.getvalue(),
            on_line,
            tag=RUNNER,
            network_mode=network,
            buildargs={"BASE": base, **registries.proxies},
            labels={_VERSION_LABEL: _version()},
        )
    except SetupFailed as error:
        raise SetupFailed(
            f"The {RUNNER} image could not be built: {error}", registries.redact("\n".join(log))
        ) from error


def _dockerfile() -> bytes:
    return files("sandbox.runner").joinpath("Dockerfile").read_bytes()


def _version() -> str:
    return hashlib.sha256(_dockerfile()).hexdigest()[:12]
