"""Finds a repository's projects, and which of its packages each one depends on."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from verifier.languages.file_kinds import is_test
from verifier.languages.files import Files
from verifier.languages.registry import DETECTORS, built_in_tests, language_of
from verifier.patch.paths import is_inside, names

# A manifest in one of these describes an illustration or somebody else's code.
SIDE_FOLDERS = names("""doc docs example examples sample samples demo demos benchmark benchmarks
    node_modules vendor third_party template templates playground playgrounds e2e""")
_MAX_DEPTH = 4
_MAX_PROJECTS = 150
_NEIGHBOUR = re.compile(
    r"""(?<![\w./])\.\.?/[\w./-]+|(?<=path = ["'])[\w./-]+|(?<=file:)[\w./-]+"""
)


@dataclass(frozen=True)
class Place:
    """Where a project is."""

    path: str
    # None leaves the choice to the project's files and commands.
    language: str | None = None
    # The root of the workspace that installs it.
    installed_by: str | None = None
    # The folders of the packages that it depends on, each after those that it depends on itself.
    needs: tuple[str, ...] = ()


def find_places(root: Files) -> list[Place]:
    """The folders that have a manifest and tests of their own, the outermost first."""
    places = []
    written_in = defaultdict(list)
    for name in root.names:
        written_in[language_of(name).name].append(name)
    for language in DETECTORS:
        found = list(_candidates(root, language))[:_MAX_PROJECTS]
        folders = sorted(
            (place.path for place in found), key=lambda path: (path == ".", -len(path))
        )
        tests = list(filter(is_test, written_in[language]))
        tests = [name for name in tests if not is_aside(name)] or tests
        tested = {_innermost(folders, name) for name in tests}
        for name in written_in[language]:
            if not (built_in := built_in_tests(name)) or is_aside(name):
                continue
            folder = _innermost(folders, name)
            if folder not in tested and built_in.holds_tests(root.text(name).encode()):
                tested.add(folder)
        places += [place for place in found if place.path in tested]
    return sorted(
        _with_indirect_needs(places), key=lambda place: (place.path != ".", place.path.count("/"))
    )


def place_at(root: Files, path: str) -> Place:
    """For a folder that the policy names, which may still be a member of a workspace."""
    found = (p for language in DETECTORS for p in _candidates(root, language) if p.path == path)
    return next((replace(p, language=None) for p in found), Place(path))


def _innermost(folders: Sequence[str], path: str) -> str | None:
    return next((folder for folder in folders if is_inside(path, folder)), None)


def _with_indirect_needs(places: Sequence[Place]) -> Iterator[Place]:
    direct = {place.path: place.needs for place in places}
    return (replace(p, needs=_in_order(direct, p.needs, without=p.path)) for p in places)


def _candidates(root: Files, language: str) -> Iterator[Place]:
    detector = DETECTORS[language]
    marked = {
        posixpath.dirname(name) or "."
        for name in root.names
        if posixpath.basename(name) in detector.markers and name.count("/") <= _MAX_DEPTH
        if not (is_test(name) or is_aside(name) or re.search(r"(^|/)test[^/]*/", name))
    }
    taken: set[str] = set()
    for folder in sorted(marked | {"."}, key=lambda folder: (folder != ".", len(folder), folder)):
        files = root.at(folder)
        if folder in taken or _is_only_a_list(files, detector.markers, marked):
            continue
        members = detector.members(files)
        taken.update(member.path for member in members)
        paths = {member.name: member.path for member in members[:-1]}
        needs = {
            m.path: [paths[name] for name in sorted(m.needs) if name in paths] for m in members
        }
        # A runner at the root may reach into every member.
        is_central = members and (members[-1].runs_alone or not any(m.runs_alone for m in members))
        wanted = [m.path for m in members[:-1]] if is_central else needs.get(folder, [])
        wanted += _neighbours(files, detector.markers)
        yield Place(folder, language, needs=_in_order(needs, wanted, without=folder))
        for member in members[:-1]:
            if member.runs_alone and not is_aside(f"{member.path}/"):
                needed = _in_order(needs, needs[member.path], without=member.path)
                yield Place(member.path, language, folder, needed)


def is_aside(path: str) -> bool:
    """The folders in a JVM source set are the parts of a package's name, such as com.example."""
    outer = re.sub(r"(^|/)src/\w+/(java|kotlin|scala|groovy)/.*", "/", path)
    return not SIDE_FOLDERS.isdisjoint(outer.lower().split("/")[:-1])


def _is_only_a_list(files: Files, markers: Sequence[str], marked: set[str]) -> bool:
    """A requirements.txt inside a larger project is one more list of that project's."""
    own = [name for name in markers if name in files]
    is_nested = any(is_inside(files.workdir, other) for other in marked - {files.workdir})
    return is_nested and all(name.endswith(".txt") for name in own) and "manage.py" not in files


def _in_order(
    needs: Mapping[str, Sequence[str]], wanted: Sequence[str], *, without: str
) -> tuple[str, ...]:
    """The wanted folders and all that they need, each after its own needs."""
    started = {without}

    def visit(path: str) -> Iterator[str]:
        if path not in started:
            started.add(path)
            for needed in needs.get(path, ()):
                yield from visit(needed)
            yield path

    return tuple(path for each in wanted for path in visit(each))


def _neighbours(files: Files, markers: Sequence[str]) -> tuple[str, ...]:
    """The packages that its manifests name by a path, as in `file:../core` or `-e ../core`."""
    named = (path for marker in markers for path in _NEIGHBOUR.findall(files.text(marker)))
    found = (path for path in named if any(f"{path}/{marker}" in files for marker in markers))
    return tuple(path for path in map(files.path, found) if not is_inside(files.workdir, path))
