"""What a change to a Python module does for its callers: calls added, and public names removed."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Iterator

from verifier.languages.python.syntax import parse_both
from verifier.patch.diff import FileDiff

_CALLS = {
    "subprocess": r"subprocess\.(run|call|check_\w+|Popen|get\w*output)|pty\.spawn"
    r"|os\.(system|popen|exec\w+|spawn\w+|posix_spawnp?)|asyncio\.create_subprocess_\w+",
    "eval": r"(builtins\.)?(eval|exec|__import__)|runpy\.run_\w+",
    "network": r"(requests|httpx)\.(get|post|put|patch|delete|head|request|stream)"
    r"|requests\.[sS]ession|httpx\.(Async)?Client"
    r"|urllib\.request\.url(open|retrieve)|urllib3\.(request|PoolManager)|aiohttp\.ClientSession"
    r"|socket\.(socket|create_connection)|http\.client\.HTTPS?Connection|smtplib\.SMTP\w*"
    r"|ftplib\.FTP\w*|asyncio\.open_connection",
    "deserialisation": r"(pickle|cPickle|dill|cloudpickle|marshal)\.(loads?|Unpickler)|shelve\.open"
    r"|yaml\.(unsafe_|full_)?load(_all)?|jsonpickle\.decode|(torch|joblib)\.load"
    r"|pandas\.read_pickle",
}
_CALLS_WORDS = frozenset(re.findall(r"\w+", " ".join(_CALLS.values())))


def new_calls(file: FileDiff) -> set[str] | None:
    if not (modules := parse_both(file.old_content, file.new_content)):
        return None
    before, after = (Counter(_calls(module, file.stop_if_cancelled)) for module in modules)
    return {kind for kind, _ in after - before}


def removed_names(file: FileDiff) -> set[str] | None:
    if not (modules := parse_both(file.old_content, file.new_content)):
        return None
    old, new = modules
    before = set(_defined(old.body))
    if file.path.endswith("__init__.py"):
        before |= set(_imported(old, within=file.path.split("/")[:-1]))
    imported = set(_imported(new, within=None))
    gone = {name for name in before - set(_defined(new.body)) if _top(name) not in imported}
    # A removed class takes its methods with it, so only the class is named.
    return {name for name in gone if name == _top(name) or _top(name) not in gone}


def _calls(module: ast.Module, stop_if_cancelled: Callable[[], None]) -> Iterator[tuple[str, str]]:
    origins: dict[str, str] = {}
    starred: set[str] = set()
    nodes = list(ast.walk(module))
    for node in nodes:
        if isinstance(node, ast.Import):
            origins |= {alias.asname: alias.name for alias in node.names if alias.asname}
        elif isinstance(node, ast.ImportFrom):
            prefix = "." * node.level + (node.module or "")
            origins |= {a.asname or a.name: f"{prefix}.{a.name}" for a in node.names}
            if node.names[0].name == "*" and _may_reach_out(prefix):
                starred.add(prefix)
    for node in nodes:
        if isinstance(node, ast.Call) and (parts := _dotted(node.func)):
            stop_if_cancelled()
            name = ".".join([origins.get(parts[0], parts[0]), *parts[1:]])
            meanings = [name, *(f"{module}.{name}" for module in starred)]
            arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
            if any(part.endswith("SafeLoader") for arg in arguments for part in _dotted(arg)):
                continue
            for kind, pattern in _CALLS.items():
                if any(re.fullmatch(pattern, meaning) for meaning in meanings):
                    yield kind, name


def _may_reach_out(module: str) -> bool:
    return _CALLS_WORDS.issuperset(module.split("."))


def _dotted(node: ast.expr) -> list[str]:
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return [node.id, *reversed(parts)] if isinstance(node, ast.Name) else []


def _defined(body: list[ast.stmt], prefix: str = "") -> Iterator[str]:
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield prefix + node.name
        if isinstance(node, ast.ClassDef):
            yield from _defined(node.body, f"{prefix}{node.name}.")
        elif isinstance(node, ast.If | ast.Try):
            yield from _defined([*node.body, *node.orelse], prefix)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            targets = [one for target in targets for one in getattr(target, "elts", [target])]
            yield from (prefix + target.id for target in targets if isinstance(target, ast.Name))


def _imported(module: ast.Module, within: list[str] | None) -> Iterator[str]:
    """The names that it takes from these packages or by a relative import; None is from any."""
    for node in ast.walk(module):
        if isinstance(node, ast.ImportFrom) and (
            node.level or within is None or _top(node.module or "") in within
        ):
            yield from (alias.asname or alias.name for alias in node.names if alias.name != "*")


def _top(name: str) -> str:
    return name.partition(".")[0]
