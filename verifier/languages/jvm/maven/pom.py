"""Reads a project's pom.xml files, as far as that can be done without their remote parents."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from verifier.languages.files import Files
from verifier.languages.language import MAX_PARSED_BYTES

NAME = "pom.xml"
_MAX_MODULES = 500
_REFERENCE = re.compile(r"\$\{([^${}]{1,200})\}")


class Pom(NamedTuple):
    # From the project's folder.
    name: str
    root: Element
    # Its own, over those of the pom that lists it.
    properties: Mapping[str, str]

    def values(self, path: str) -> list[str]:
        """The text of each element at an ElementTree path, with its properties filled in."""
        return [self._expand((each.text or "").strip()) for each in self.root.iterfind(path)]

    def _expand(self, text: str) -> str:
        for _ in range(5):
            text = _REFERENCE.sub(lambda m: self.properties.get(m[1], m[0])[:200], text[:200])
        return text


def parse(text: str) -> Element | None:
    """Tags are given without their namespace. None if this is no XML."""
    # Maven knows HTML's entities too, which turn up in people's names.
    text = re.sub(r"&(?!(?:amp|lt|gt|quot|apos);)(?=\w+;)", "&amp;", text.lstrip())
    try:
        root = ElementTree.fromstring(text) if len(text) < MAX_PARSED_BYTES else None
    except (ElementTree.ParseError, ValueError):
        return None
    for element in () if root is None else root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


def reactor(files: Files) -> list[Pom]:
    """The project's pom, and then those of its modules, in any profile."""
    found: dict[str, Pom] = {}
    waiting: list[tuple[str, Mapping[str, str]]] = [(NAME, {})]
    while waiting and len(found) < _MAX_MODULES:
        name, inherited = waiting.pop(0)
        if name in found or name not in files or (root := parse(files.text(name))) is None:
            continue
        own = {each.tag: (each.text or "").strip() for each in root.iterfind("properties/*")}
        found[name] = pom = Pom(name, root, {**inherited, **own})
        waiting += [(module, pom.properties) for module in _modules(pom)]
    return list(found.values())


def _modules(pom: Pom) -> Iterator[str]:
    for module in pom.values(".//modules/module"):
        path = posixpath.join(posixpath.dirname(pom.name), module)
        yield posixpath.normpath(path if path.endswith(".xml") else f"{path}/{NAME}")
