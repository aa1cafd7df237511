"""A first look at a project, from its file names and manifests."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator

from agent.repository import Repository
from verifier.languages.file_kinds import is_lock_file, is_manifest, is_test
from verifier.languages.files import parse_json, parse_toml, value_at

_LANGUAGES = {
    "Python": "py pyi", "JavaScript": "js jsx mjs cjs", "TypeScript": "ts tsx mts cts",
    "Go": "go", "Rust": "rs", "Java": "java", "Kotlin": "kt", "Ruby": "rb", "PHP": "php",
    "C": "c h", "C++": "cc cpp hpp", "C#": "cs", "Swift": "swift", "Shell": "sh bash",
    "SQL": "sql", "HTML": "html", "CSS": "css scss",
}  # fmt: skip
_ENTRY_POINT = re.compile(
    r"(__main__|main|manage|cli|wsgi|asgi)\.py|main\.(go|c)|(main|lib)\.rs"
    r"|(Main|\w*Application)\.(java|kt)"
)


def overview(repository: Repository, test_command: str | None) -> str:
    paths = sorted(repository.files, key=lambda path: (path.count("/"), path))
    by_suffix = {end: name for name, ends in _LANGUAGES.items() for end in ends.split()}
    languages = Counter(by_suffix.get(path.rpartition(".")[2], "") for path in paths)
    del languages[""]
    manifests = [path for path in paths if is_manifest(path) and not is_lock_file(path)]
    entry_points = [e for path in manifests[:10] for e in _declared_entry_points(repository, path)]
    entry_points += [path for path in paths if _ENTRY_POINT.fullmatch(posixpath.basename(path))]
    sections = {
        "Languages": _counted(languages),
        "Directories": _counted(Counter(_directory(path) for path in paths if "/" in path)),
        "Root files": [path for path in paths if "/" not in path],
        "Manifests": manifests,
        "Entry points": entry_points,
        "Tests": _counted(Counter(_directory(path) for path in paths if is_test(path))),
        "Test command": [test_command] if test_command else [],
    }
    lines = [f"{title}: {_some(items)}" for title, items in sections.items()]
    return "\n".join([f"{len(paths):,} files. Paths are from the repository's root.", *lines])


def _directory(path: str) -> str:
    return "/".join(path.split("/")[:-1][:2] or ["."]) + "/"


def _counted(counts: Counter[str]) -> list[str]:
    return [f"{name} ({count})" for name, count in counts.most_common()]


def _some(items: list[str], limit: int = 25) -> str:
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + more or "none found"


def _declared_entry_points(repository: Repository, path: str) -> Iterator[str]:
    if path.endswith("pyproject.toml"):
        parse, fields = parse_toml, ["project.scripts", "tool.poetry.scripts"]
    elif path.endswith("package.json"):
        parse, fields = parse_json, ["main", "bin"]
    else:
        return
    manifest = parse(repository.text(path) or "")
    for value in (value_at(manifest, keys) for keys in fields):
        if isinstance(value, dict):
            yield from (f"{name} = {target}" for name, target in value.items())
        elif isinstance(value, str):
            yield posixpath.normpath(posixpath.join(posixpath.dirname(path), value))
