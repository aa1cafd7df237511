import os
import subprocess
import uuid
from dataclasses import replace

import pytest

from tests.support.engines import engine_rule

__all__ = ["engine_rule"]


@pytest.fixture
def fresh(sandboxes):
    """Sandboxes that share no image with any other test, and leave none."""
    scoped = replace(sandboxes, scope=uuid.uuid4().hex, owner=uuid.uuid4().hex)
    yield scoped
    engine = scoped.docker.engine
    for image in engine.images(f"dev.proofpatch.environment={scoped.owner}"):
        for name in image.names:
            engine.remove_image(name)


@pytest.fixture
def derive(fresh):
    """Builds an image on another, or only names it anew, and returns its name."""
    made = []

    def derive(image, step=None):
        made.append(name := f"proofpatch-test-{uuid.uuid4().hex}")
        # A cache lookup reads each child of the image, and fails if another test removes one.
        build = ["build", "--quiet", "--no-cache", "--network=none", "--tag", name, "-"]
        subprocess.run(
            ["docker", *(build if step else ["tag", image, name])],
            input=f"FROM {image}\n{step}".encode(),
            env={**os.environ, "DOCKER_BUILDKIT": "0"},
            check=True,
        )
        return name

    yield derive
    for name in made:
        fresh.docker.engine.remove_image(name)
