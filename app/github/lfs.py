"""Downloads a repository's Git LFS files through the batch API."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import httpx

from app.github.connection import TIMEOUT

_MEDIA_TYPE = "application/vnd.git-lfs+json"
_BATCH = 100  # the most that GitHub takes in one request
_SECONDS = 300


def download_lfs(
    clone_url: str, token: str, sizes: Mapping[str, int], check_in: Callable[[], None]
) -> Iterator[tuple[str, Iterator[bytes]]]:
    """Yield each object's id and content. One that fails is left out, or ends early.

    `check_in` is called often, and may raise to stop the download.
    """
    deadline = time.monotonic() + _SECONDS

    def content(client: httpx.Client, action: Any) -> Iterator[bytes]:
        with suppress(httpx.HTTPError, httpx.InvalidURL, KeyError, TypeError):
            # The address is signed, or comes with its own headers. Our token is not sent to it.
            address, headers = httpx.URL(action["href"]), action.get("header")
            if address.scheme not in ("https", httpx.URL(clone_url).scheme):
                return
            with client.stream("GET", address, headers=headers, follow_redirects=True) as response:
                for chunk in response.raise_for_status().iter_bytes():
                    check_in()
                    if time.monotonic() > deadline:
                        return
                    yield chunk

    objects = [{"oid": oid, "size": size} for oid, size in sizes.items()]
    with httpx.Client(timeout=TIMEOUT, headers={"User-Agent": "Proofpatch"}) as client:
        for start in range(0, len(objects), _BATCH):
            actions = _ask(client, clone_url, token, objects[start : start + _BATCH])
            for oid in actions.keys() & sizes.keys():
                check_in()
                if time.monotonic() > deadline:
                    return
                yield oid, content(client, actions[oid])


def _ask(client: httpx.Client, clone_url: str, token: str, objects: object) -> dict[str, Any]:
    """Return how to download each object that the repository has."""
    try:
        response = client.post(
            f"{clone_url.removesuffix('.git')}.git/info/lfs/objects/batch",
            json={"operation": "download", "transfers": ["basic"], "objects": objects},
            headers={"Accept": _MEDIA_TYPE, "Content-Type": _MEDIA_TYPE},
            auth=("x-access-token", token),
        )
        answers = response.raise_for_status().json()["objects"]
        return {each["oid"]: each["actions"]["download"] for each in answers if "actions" in each}
    except (httpx.HTTPError, ValueError, KeyError, TypeError):
        return {}
