"""Which of the repository's files a crate was built from, and which of them holds a test."""

import posixpath
import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from verifier.languages import shim

# Each file directly in one of these is a crate of its own.
_FOLDERS_OF_ROOTS = ("tests", "examples", "benches", "bin")


@cache
def read(path: str) -> str:
    file = shim.ROOT / path
    return file.read_text(encoding="utf-8", errors="replace") if file.is_file() else ""


def compiled_into(dep_info: Path) -> list[str]:
    """The crate's root comes first. Paths start at the workspace's root, here or further up."""
    text = dep_info.read_text(encoding="utf-8", errors="replace") if dep_info.is_file() else ""
    listed = re.findall(r"(?:\\ |\S)+", text.partition("\n")[0].partition(": ")[2])
    names = [name.replace("\\ ", " ") for name in listed]
    return [path for name in names if (path := shim.in_repository(name, start_of(names[0])))]


@cache
def start_of(name: str) -> Path:
    folders = (Path.cwd(), *Path.cwd().parents)
    return next((folder for folder in folders if (folder / name).exists()), Path.cwd())


def locate(test: str, files: Sequence[str], read: Callable[[str], str] = read) -> str:
    """The file of a test, which libtest names only by its module path."""
    *modules, function = test.split("::")
    file, rest, folder = files[0], modules, posixpath.dirname(files[0])
    for depth in range(1, len(modules) + 1):
        stem = posixpath.join(folder, *(name.removeprefix("r#") for name in modules[:depth]))
        if found := next((f for f in (f"{stem}.rs", f"{stem}/mod.rs") if f in files), None):
            file, rest = found, modules[depth:]
    defines = re.compile(rf"\bfn\s+{re.escape(function)}\b")
    if f"fn {function}(" not in (text := read(file)) and ('.rs"' in text or rest):
        # It is loaded with #[path] or include!, or from a module that is.
        named = [f for f in files if f'{posixpath.basename(f)}"' in text]
        near = [f for f in files if rest and f.endswith((f"/{rest[-1]}.rs", f"/{rest[-1]}/mod.rs"))]
        inline = bool(rest) and f"mod {rest[-1]} {{" in text
        others = (f for f in (*named, *(() if inline else near)) if defines.search(read(f)))
        file = next(others, file)
    return file


def may_hold(root: str, file: str, read: Callable[[str], str] = read) -> bool:
    """Whether a crate may include a file, as far as can be told without compiling it."""
    folder, (above, name) = posixpath.dirname(root), posixpath.split(file)
    if not f"{above}/".startswith(f"{folder}/".lstrip("/")):
        return f'{name}"' in read(root)
    if file == root or posixpath.basename(folder) not in _FOLDERS_OF_ROOTS:
        return True
    module = re.escape(posixpath.relpath(file, folder).partition("/")[0].removesuffix(".rs"))
    return bool(re.search(rf'\bmod\s+(r#)?{module}\b|["/]{module}(\.rs"|["/])', read(root)))


def wanted_files() -> list[str] | None:
    """None if any file may hold a wanted test."""
    files, functions, named = (shim.options()[key] for key in ("files", "functions", "named"))
    if functions is not None:
        return [function.partition("::")[0] for function in functions]
    if named is not None and all(each["files"] is not None for each in named):
        return [file for each in named for file in each["files"]]
    return None if files is None else list(files)
