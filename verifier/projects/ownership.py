"""Which project a file belongs to, and which changed files our project's checks may not reach."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from verifier.languages.file_kinds import declares_dependencies, is_code, is_source, is_test
from verifier.languages.language import Language
from verifier.languages.registry import LANGUAGES, language_of
from verifier.patch.paths import suffix_of
from verifier.projects.layout import is_aside
from verifier.projects.project import Project


class Part(NamedTuple):
    """Changed files of one kind, which a check reaches together or not at all."""

    # The manifest of their project, or None if they belong to none.
    manifest: str | None
    paths: tuple[str, ...]


class Projects:
    """The projects in a tree, as its manifests mark them."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = list(paths)
        self._manifests: dict[tuple[str, str], str] = {}
        for path in self._paths:
            for suffix in _suffixes_of_project(path):
                self._manifests.setdefault((posixpath.dirname(path), suffix), path)

    def manifest_of(self, path: str) -> str | None:
        """The nearest manifest above a file that is of the file's own language."""
        if _suffixes_of_project(path):
            return path
        folder, suffix = posixpath.dirname(path), suffix_of(path)
        while folder and (folder, suffix) not in self._manifests:
            folder = posixpath.dirname(folder)
        return self._manifests.get((folder, suffix))

    def source_of(self, manifest: str | None) -> list[str]:
        return list(filter(is_source, self._code_of(manifest)))

    def has_tests(self, manifest: str | None) -> bool:
        return any(map(is_test, self._code_of(manifest)))

    def _code_of(self, manifest: str | None) -> list[str]:
        if manifest is None:
            return []
        inside = (path for path in self._paths if path.startswith(_folder(manifest)))
        return [path for path in inside if is_code(path) and self.manifest_of(path) == manifest]

    def manifest_beside(self, lock: str) -> str | None:
        folder, language = posixpath.dirname(lock), _language_of_manifest(lock)
        found = (m for (at, _), m in self._manifests.items() if at == folder)
        return next((m for m in found if _language_of_manifest(m) is language), None)


def doubtful_parts(
    changed: Sequence[str], projects: Projects, checked: Sequence[tuple[Project, Collection[str]]]
) -> list[Part]:
    """All but the code of the projects that ran. Each comes with the files that reported a test."""
    found = [_doubtful_for(changed, projects, *each) for each in checked]
    doubtful = set(changed).intersection(*({p for part in f for p in part.paths} for f in found))
    # The root of a workspace is only where its members are installed from.
    homes = {project.recipe.setup_dir for project, _ in checked}
    parts = (
        Part(None if manifest and (posixpath.dirname(manifest) or ".") in homes else manifest, kept)
        for manifest, paths in found[0]
        if (kept := tuple(path for path in paths if path in doubtful))
    )
    return [part for part in parts if part.manifest or any(map(is_source, part.paths))]


def language_that_builds(path: str) -> Language:
    return _language_of_manifest(path) if declares_dependencies(path) else _language_of_source(path)


def _doubtful_for(
    changed: Iterable[str], projects: Projects, project: Project, test_files: Collection[str]
) -> list[Part]:
    tested = {(language_of(file).name, projects.manifest_of(file)) for file in test_files if file}
    languages = {name for name, _ in tested} or set(project.languages)
    workdir = "" if project.recipe.workdir == "." else f"{project.recipe.workdir}/"
    parts: dict[tuple[str | None, str], list[str]] = defaultdict(list)
    for path in changed:
        if declares_dependencies(path):
            manifest = path if _suffixes_of_project(path) else projects.manifest_beside(path)
            if not projects.source_of(manifest):
                continue  # a list that another project's install reads
            language = _language_of_manifest(path)
            # A manifest above the project is that of its workspace.
            inside = workdir.startswith(_folder(path))
        elif is_code(path):
            manifest, language = projects.manifest_of(path), _language_of_source(path)
            inside = path.startswith(workdir) and workdir.startswith(_folder(manifest or ""))
        else:
            continue
        is_tested = any(
            name == language.name and other and manifest and _folder(other) == _folder(manifest)
            for name, other in tested
        )
        is_ours = language.detector and ((inside and language.name in languages) or is_tested)
        # A policy's command may build only some packages, or some modules.
        is_ours = is_ours and not (language.is_compiled and "test" in project.configured)
        is_product = is_source(path) and not declares_dependencies(path)
        if is_ours and is_product and not language.is_usually_built(path):
            is_ours, manifest = False, None  # so it is warned of, like source in no project
        if not is_ours and (manifest or is_source(path)):
            parts[manifest, "" if manifest else suffix_of(path)].append(path)
    return [Part(manifest, tuple(paths)) for (manifest, _), paths in parts.items()]


def _suffixes_of_project(path: str) -> frozenset[str]:
    name = posixpath.basename(path.lower())
    for language in LANGUAGES:
        for pattern, suffixes in language.project_files.items():
            if re.fullmatch(pattern, name):
                aside = is_test(path) or is_aside(path)
                return frozenset() if aside else suffixes
    return frozenset()


def _language_of_source(path: str) -> Language:
    """That of the project which builds it: a .vue file is part of a JavaScript project."""
    suffix = suffix_of(path)
    owners = (each for each in LANGUAGES if any(suffix in s for s in each.project_files.values()))
    return next(owners, language_of(path))


def _language_of_manifest(path: str) -> Language:
    name = posixpath.basename(path).lower()
    owners = (
        each
        for each in LANGUAGES
        if re.fullmatch(f"{each.manifests}|{each.lock_files}", name) or each.is_package_list(path)
    )
    return next(owners, language_of(path))


def _folder(path: str) -> str:
    return path[: path.rfind("/") + 1]
