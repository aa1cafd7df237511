"""The parts of Cargo's files that decide how tests run, what is linted and what is installed."""

import posixpath
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import tomlkit

from verifier.languages.files import parse_toml, table, value_at
from verifier.languages.language import SharedFile

_SWITCHES = ("test", "doctest", "harness")
_WHOLE = ("test", "package.autotests", "profile.test", "lints", "workspace.lints")
_DEPENDENCY_KEYS = """dependencies dev-dependencies dev_dependencies build-dependencies
    build_dependencies target patch replace package.resolver package.links workspace.resolver
    workspace.dependencies workspace.members workspace.exclude"""
_SOURCE_KEYS = "source registries registry patch paths net http"
_CONFIG = re.compile(r"(^|/)\.cargo/config(\.toml)?$")
# Joins the keys that lead to a setting. A target's name may hold dots.
_STEP = "\0"


def is_cargo_config(path: str) -> bool:
    return bool(_CONFIG.search(path))


def dependency_reader(path: str) -> Callable[[bytes], object] | None:
    if is_cargo_config(path):
        return lambda data: _values(data, _SOURCE_KEYS)
    return _dependencies if posixpath.basename(path) == "Cargo.toml" else None


def _values(data: bytes, keys: str) -> list[object]:
    document = tomllib.loads(data.decode("utf-8-sig"))
    return [value_at(document, key) for key in keys.split()]


def _dependencies(data: bytes) -> object:
    """A feature matters here if it switches on a dependency, or one of a dependency's features."""
    features = table(parse_toml(data.decode("utf-8-sig")), "features").values()
    enabled = {str(f) for each in features if isinstance(each, list) for f in each}
    return _values(data, _DEPENDENCY_KEYS), sorted(f for f in enabled if "/" in f or ":" in f)


def _places_in_manifest(document: Mapping[str, Any]) -> Iterator[tuple[str, ...]]:
    yield from (tuple(keys.split(".")) for keys in _WHOLE)
    yield from (("lib", switch) for switch in _SWITCHES)
    for kind in ("bin", "example", "bench"):
        for name in _targets(document, kind):
            yield from ((kind, name, switch) for switch in _SWITCHES[: 1 if kind == "bench" else 3])


def _places_in_config(document: Mapping[str, Any]) -> Iterator[tuple[str, ...]]:
    yield from (("target", name, "runner") for name in table(document, "target"))
    yield from (("env", name) for name in table(document, "env") if name.startswith("RUST_TEST"))


def _targets(document: Mapping[str, Any], kind: str) -> dict[str, Any]:
    listed = document.get(kind)
    return {str(table(t).get("name")): t for t in listed} if isinstance(listed, list) else {}


def _holder(document: Any, keys: tuple[str, ...], *, create: bool = False) -> Any:
    """The table that has the last of these keys. A target that is not there is not invented."""
    if keys[0] in ("bin", "example", "bench"):
        return _targets(document, keys[0]).get(keys[1], {})
    for key in keys[:-1]:
        # A bare [package] or [workspace] would change what kind of manifest it is.
        if create and key not in document and key not in ("package", "workspace"):
            document[key] = {}
        document = document.get(key) if isinstance(document.get(key), Mapping) else {}
    return document


def _shared(places: Callable[[Mapping[str, Any]], Iterator[tuple[str, ...]]]) -> SharedFile:
    def read(text: str) -> dict[str, object]:
        document = parse_toml(text)
        found = ((keys, table(_holder(document, keys)).get(keys[-1])) for keys in places(document))
        return {_STEP.join(keys): value for keys, value in found if value is not None}

    def write(sections: Mapping[str, object], like: str) -> bytes:
        if not (document := parse_toml(like)):
            return like.encode()
        for name in {*read(like), *sections}:
            keys = tuple(name.split(_STEP))
            if name in sections:
                _holder(document, keys, create=True)[keys[-1]] = sections[name]
            else:
                del _holder(document, keys)[keys[-1]]
        # An empty [lib] says that there is a library, whose file the tree may lack.
        return tomlkit.dumps({k: v for k, v in document.items() if (k, v) != ("lib", {})}).encode()

    lints = f"(workspace{_STEP})?lints"
    return SharedFile(read, {"test": f"(?s)(?!{lints}$).*", "lint": lints}, write)


SHARED_FILES = {
    "Cargo.toml": _shared(_places_in_manifest),
    **dict.fromkeys(("config.toml", "config"), _shared(_places_in_config)),
}
