"""Finds, pulls, builds and removes the engine's images."""

import io
import time
import warnings
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from docker.auth import load_config
from docker.errors import APIError

from sandbox.engine_client import EngineClient, translate_errors
from sandbox.errors import SetupFailed
from sandbox.images import Image, marked_at, use_mark
from sandbox.references import Reference, id_in, unambiguous


class ImageStore(EngineClient):
    def image(self, name: str) -> Image | None:
        """Return the image with exactly this name or id. An engine also matches similar ones."""
        with translate_errors():
            try:
                found = self._api.inspect_image(unambiguous(name))
            except APIError as error:
                if error.is_client_error():
                    return None
                raise
        names = tuple(found["RepoTags"] or ())
        if digits := id_in(name):
            is_meant = found["Id"].startswith(f"sha256:{digits}")
        else:
            spellings = (*names, *(found.get("RepoDigests") or ()))
            is_meant = any(map(Reference.of(name).is_stored_as, spellings))
        if not is_meant:
            return None
        stamps = (found.get("Created"), (found.get("Metadata") or {}).get("LastTagTime"))
        times = [datetime.fromisoformat(stamp).timestamp() for stamp in stamps if stamp]
        times += filter(None, map(marked_at, names))
        config = found["Config"] or {}
        return Image(found["Id"], names, config.get("Labels") or {}, max(times, default=0), config)

    def images(self, label: str) -> list[Image]:
        with translate_errors():
            ids = self._api.images(filters={"label": label}, quiet=True)
        return [image for image in map(self.image, ids) if image]

    def pull(self, name: str) -> Image:
        """Pull an image. The user's login is looked up only if a pull without one fails."""
        cause = self._pull(name, login={})
        if cause:
            try:
                login = _login_for(Reference.of(name).registry)
            except Exception as error:  # a credential helper is a program, and can fail anyhow
                cause += (
                    f" No login could be tried, since Docker's credential helper failed: {error}"
                )
            else:
                cause = self._pull(name, login) if login else cause
        if image := self.image(name):
            return image
        raise SetupFailed(f"The image {name} could not be pulled: {cause or 'unknown cause'}")

    def _pull(self, name: str, login: Mapping[str, str]) -> str | None:
        """Try a pull. Return the error message, or None on success."""
        with translate_errors():
            try:
                events = list(self._api.pull(name, stream=True, decode=True, auth_config=login))
            except APIError as error:
                return str(error.explanation)
        return next((str(event["error"]) for event in events if "error" in event), None)

    def build(self, context: bytes, on_line: Callable[[str], None], **options: Any) -> None:
        """Build an image. The build gets no registry logins, so pull its base images first."""
        with translate_errors():
            for event in self._api.build(
                fileobj=io.BytesIO(context),
                custom_context=True,
                forcerm=True,
                decode=True,
                **options,
            ):
                if "error" in event:
                    raise SetupFailed(event["error"])
                for line in event.get("stream", "").splitlines():
                    on_line(line)

    def mark_used(self, image: Image) -> None:
        """Tag the image as used today, which updates its `tagged_at`."""
        with translate_errors():
            self._api.tag(image.id, *use_mark(image.id, time.time()).split(":"))
        self._drop_old_marks(image)

    def remove_image(self, image: str) -> bool:
        """Remove an image. Return False if a container uses it, or it was marked as used today."""
        if found := self.image(image):
            self._drop_old_marks(found)
        # Without force, an engine keeps an image that has a second name.
        return self._remove_image(image)

    def _drop_old_marks(self, image: Image) -> None:
        today = marked_at(use_mark(image.id, time.time())) or 0
        for name in image.names:
            if (day := marked_at(name)) and day < today:
                self._remove_image(name)

    def _remove_image(self, name: str) -> bool:
        with translate_errors():
            try:
                self._api.remove_image(name)
            except APIError:
                return False
        return True


def _login_for(registry: str) -> Mapping[str, str] | None:
    """Return the user's login for a registry, running only that registry's credential helper."""
    # The SDK warns of a missing helper, and then raises the same message.
    with warnings.catch_warnings(action="ignore"):
        login: Mapping[str, str] | None = load_config().resolve_authconfig(registry)
    return login
