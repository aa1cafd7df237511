"""Tells apart, in a pom.xml, what decides how tests run and what decides what is installed."""

import json
import re
from collections.abc import Iterator, Mapping
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from verifier.languages.jvm.maven.pom import parse
from verifier.languages.language import Job, SharedFile
from verifier.patch.paths import names

# From the root down: each element's tag, and what tells it from its siblings.
Path = tuple[tuple[str, str], ...]

_KEYS = {"plugin": "artifactId", "profile": "id"}
_PLUGINS: Mapping[Job, str] = {
    "test": "maven-(surefire|failsafe)-plugin",
    "lint": ".*(checkstyle|pmd|spotless|formatter|fmt|license|rat|animal-sniffer)-(maven-)?plugin",
}
_PROPERTIES: Mapping[Job, str] = {
    "test": r"skip(Tests|ITs|Exec)?|maven\.test\..*|(surefire|failsafe)\.(?!.*[vV]ersion).*|argLine"
    r"|(it\.)?test|groups|excludedGroups|testFailureIgnore|forkCount|failIfNoTests",
    "lint": r"(checkstyle|pmd|cpd|spotless|formatter|fmt|license|rat|animal\.sniffer)\..*skip.*",
}
_ABOUT_TESTS = names("testSourceDirectory testResources testIncludes testExcludes")
_METADATA = names("""name description url version inceptionYear organization licenses developers
    contributors mailingLists scm issueManagement ciManagement distributionManagement reporting""")
_MAX_DEPTH = 8


def read_sections(text: str) -> dict[str, object]:
    """Each is named by its job and its place. No version is among them: set-up fetched only one."""
    root = parse(text)
    found = () if root is None else _sections(root)
    return {f"{job} {json.dumps(path)}": _canonical(element) for job, path, _, element in found}


def write_sections(sections: Mapping[str, object], like: str) -> bytes:
    if (root := parse(like)) is None:
        return like.encode()
    for _, _, parent, element in list(_sections(root)):
        parent.remove(element)
    for name, text in sections.items():
        *folders, (tag, _) = json.loads(name.partition(" ")[2])
        parent = root
        for step in folders:
            parent = _child(parent, *step)
        parent[:] = [*(e for e in parent if e.tag != tag), ElementTree.fromstring(str(text))]
    root.attrib = {name: value for name, value in root.attrib.items() if "{" not in name}
    # The comment above the root is the licence, which a plugin may insist on.
    header = "".join(re.findall(r"(?s)<!--.*?-->\s*", like.partition("<project")[0]))
    return f"{header}{ElementTree.tostring(root, 'unicode')}\n".encode()


def read_dependencies(content: bytes) -> object:
    """All but the metadata and the settings of checks, since any plugin's may name an artifact."""
    if (root := parse(content.decode("utf-8-sig", "replace") or "<project/>")) is None:
        raise ValueError("not XML")
    for _, _, parent, element in list(_sections(root)):
        parent.remove(element)
    # A module that takes its version from its parent is released with it.
    is_released_together = root.find("version") is None and root.find("groupId") is None
    for parent in root.findall("parent") if is_released_together else ():
        parent[:] = [each for each in parent if each.tag != "version"]
    for properties in root.findall("properties"):
        properties[:] = [e for e in properties if e.tag != "project.build.outputTimestamp"]
    kept = (each for each in root if each.tag not in _METADATA)
    return [_canonical(each) for each in kept if len(each) or (each.text or "").strip()]


POM = SharedFile(read_sections, {"test": "test .*", "lint": "lint .*"}, write_sections)


def _sections(root: Element) -> Iterator[tuple[Job, Path, Element, Element]]:
    """Each with its job, its place and its parent."""
    found = list(_settings(root, ()))
    yield from found
    # A property that only the tests' settings use is one of them, whatever it is called.
    taken = {id(element) for *_, element in found}
    in_tests = " ".join(" ".join(e.itertext()) for job, *_, e in found if job == "test")
    everywhere = " ".join(root.itertext())
    for parent in root.findall("properties"):
        for each in parent:
            use = f"${{{each.tag}}}"
            # The modules below may choose a dependency by it.
            if "version" in each.tag.lower():
                continue
            if id(each) not in taken and 0 < in_tests.count(use) == everywhere.count(use):
                yield "test", (("properties", ""), (each.tag, "")), parent, each


def _settings(parent: Element, path: Path) -> Iterator[tuple[Job, Path, Element, Element]]:
    for element in parent:
        place = (*path, (element.tag, _key(element)))
        if job := _job_of(parent, element):
            yield job, place, parent, element
        elif len(place) < _MAX_DEPTH and element.tag not in ("executions", "reporting"):
            yield from _settings(element, place)


def _job_of(parent: Element, element: Element) -> Job | None:
    if parent.tag == "properties":
        return next((job for job, p in _PROPERTIES.items() if re.fullmatch(p, element.tag)), None)
    if parent.tag == "plugin" and element.tag in ("configuration", "executions"):
        return next((job for job, p in _PLUGINS.items() if re.fullmatch(p, _key(parent))), None)
    return "test" if element.tag in _ABOUT_TESTS else None


def _key(element: Element) -> str:
    return element.findtext(_KEYS[element.tag], "").strip() if element.tag in _KEYS else ""


def _child(parent: Element, tag: str, key: str) -> Element:
    """It is made if it is not there."""
    child = next((each for each in parent if (each.tag, _key(each)) == (tag, key)), None)
    if child is None:
        child = ElementTree.SubElement(parent, tag)
        if tag in _KEYS:
            ElementTree.SubElement(child, _KEYS[tag]).text = key
    return child


def _canonical(element: Element) -> str:
    try:
        return ElementTree.canonicalize(ElementTree.tostring(element, "unicode"), strip_text=True)
    except RecursionError:
        return f"<{element.tag}/>"
