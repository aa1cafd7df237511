"""Names and labels of our own images, their last use, and which images a policy may name."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from sandbox.errors import SetupFailed
from sandbox.footprint import Footprint
from sandbox.references import Reference, is_allowed, is_well_formed

ENVIRONMENTS = "proofpatch-env"
# A label stays with an image under any name or id, and passes to the images built from it.
ENVIRONMENT_LABEL = "dev.proofpatch.environment"
VERSIONS_LABEL = "dev.proofpatch.versions"
GENERATED_LABEL = "dev.proofpatch.generated"

_USE_MARKS = "proofpatch-used"
_USE_MARK = re.compile(rf"(?:.*/)?{_USE_MARKS}:[0-9a-f]+-(\d{{4}}-\d\d-\d\d)")


@dataclass(frozen=True)
class Image:
    id: str
    names: tuple[str, ...]
    labels: Mapping[str, str]
    # When it was made or last given a name, whichever is later.
    tagged_at: float
    # Its entrypoint, variables, ports and volumes, as the engine reports them.
    config: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)

    @property
    def versions(self) -> dict[str, str]:
        """The exact versions of the runtimes or the server in one of our own images."""
        return dict(json.loads(self.labels.get(VERSIONS_LABEL, "{}")))

    @property
    def generated(self) -> Footprint:
        """What set-up left in the workspace, which every container gets a copy of."""
        return Footprint(**json.loads(self.labels.get(GENERATED_LABEL, "{}")))


def use_mark(image_id: str, moment: float) -> str:
    """Return a tag that records the day of an image's use, visible to every process.

    Giving an image its old name again would not do: the containerd store ignores that, and
    Podman keeps no time for a name.
    """
    day = datetime.fromtimestamp(moment, UTC).date()
    return f"{_USE_MARKS}:{image_id.removeprefix('sha256:')[:32]}-{day}"


def marked_at(name: str) -> float | None:
    """Return the start of the day that a use mark records, or None for any other name."""
    found = _USE_MARK.fullmatch(name)
    return datetime.fromisoformat(found[1]).replace(tzinfo=UTC).timestamp() if found else None


def check_name(name: str, allowed: tuple[str, ...]) -> None:
    """Refuse what a policy may not name, before the engine or a registry is asked for it."""
    if not is_well_formed(name):
        raise SetupFailed(f"{name!r} is not an image's name. One looks like python:3.13-slim.")
    if Reference.of(name).basename in (ENVIRONMENTS, _USE_MARKS):
        raise _belongs_to_a_repository(name)
    if not is_allowed(name, allowed):
        raise SetupFailed(
            f"The image {name} is not allowed here. "
            "The operator can add it to PROOFPATCH_ALLOWED_IMAGES."
        )


def check_origin(name: str, image: Image) -> None:
    if ENVIRONMENT_LABEL in image.labels:
        raise _belongs_to_a_repository(name)


def _belongs_to_a_repository(name: str) -> SetupFailed:
    return SetupFailed(
        f"The image {name} is, or was made from, an environment that Proofpatch set up for one "
        "repository, so no policy may start from it. Name an ordinary image in environment.image."
    )
