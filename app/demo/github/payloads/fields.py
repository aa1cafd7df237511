"""Helpers that fill in the many required fields that Proofpatch never reads."""

import zlib
from datetime import datetime

from app.demo.github.state import Json

EPOCH = "2020-01-01T00:00:00Z"


def timestamp(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def ids(number: int) -> Json:
    return {"id": number, "node_id": f"N_{number}"}


def links(url: str, names: str) -> Json:
    return {"url": url} | {f"{name}_url": f"{url}/{name}" for name in names.split()}


def each(names: str, value: object) -> Json:
    return dict.fromkeys(names.split(), value)


def id_of(name: str) -> int:
    return zlib.crc32(name.encode())
