"""Compares two versions of a Python module statement by statement."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from itertools import zip_longest

from verifier.languages.python.syntax import parse_both
from verifier.patch.changed_code import ChangedCode
from verifier.patch.diff import FileDiff, differing_spans

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_BLOCKS = ("body", "orelse", "handlers", "finalbody", "cases")


@dataclass(frozen=True)
class _Statement:
    """A simple statement, or the header of a compound one."""

    node: ast.AST
    # A hash of the blocks and scopes that lead to it, which a chain of `elif` makes many.
    place: str
    scope: tuple[str, ...]
    # The innermost function that holds it.
    function: tuple[str, ...] | None

    @cached_property
    def key(self) -> str:
        """The same for two statements that say the same thing in the same place."""
        header = [_dump(value) for value in self._header]
        return f"{self.place} {type(self.node).__name__} {header}"

    @cached_property
    def lines(self) -> range:
        return _lines(self.node, self._header)

    @property
    def _header(self) -> list[object]:
        return [value for name, value in ast.iter_fields(self.node) if name not in _BLOCKS]

    @property
    def defines(self) -> tuple[str, ...] | None:
        return (*self.scope, self.node.name) if isinstance(self.node, _Definition) else None


def same_code(file: FileDiff) -> bool | None:
    modules = _modules(file)
    return same_statements(*modules, file.stop_if_cancelled) if modules else None


def same_statements(
    one: ast.Module, other: ast.Module, stop_if_cancelled: Callable[[], None] = lambda: None
) -> bool:
    pairs = zip_longest(_statements(one, stop_if_cancelled), _statements(other))
    return all(old and new and old.key == new.key for old, new in pairs)


def changed_code(files: Sequence[FileDiff]) -> list[ChangedCode]:
    """Holds one file's trees at a time. Only its new statements wait for the others' new names."""
    compared = [_compare(file, *both) for file in files if file.new and (both := _modules(file))]
    fresh = {name for each in compared for name in each.code.new_names}
    return [each.given(fresh) for each in compared]


def edited_tests(file: FileDiff) -> set[str]:
    if not (modules := _modules(file)):
        return set()
    old, new = (_functions(module, file.stop_if_cancelled) for module in modules)
    return {"::".join([file.path, *name]) for name in old if old[name] != new.get(name)}


def _modules(file: FileDiff) -> tuple[ast.Module, ast.Module] | None:
    return parse_both(file.old_content, file.new_content) if file.path.endswith(".py") else None


def _defined(statements: Sequence[_Statement]) -> set[str]:
    """The names that are defined outside functions, imports aside."""
    own = (s for s in statements if not isinstance(s.node, ast.Import | ast.ImportFrom))
    return {name for statement in own if not statement.function for name in _bound(statement.node)}


def _functions(
    module: ast.Module, stop_if_cancelled: Callable[[], None]
) -> dict[tuple[str, ...], list[str]]:
    """Each function's code, by its qualified name."""
    found = defaultdict(list)
    for statement in _statements(module, stop_if_cancelled):
        owner = statement.defines if isinstance(statement.node, _Function) else None
        if name := statement.function or owner:
            found[name].append(statement.key)
    return found


@dataclass(frozen=True)
class _Compared:
    code: ChangedCode
    # The new statements outside any scope, and the names that the old version mentions.
    at_the_top: list[_Statement]
    known: set[str]

    def given(self, fresh: set[str]) -> ChangedCode:
        """`fresh` holds the names that the patch defines anew, in any file."""
        path, known = self.code.path, self.known
        effective = (s for s in self.at_the_top if not _only_adds_names(s.node, path, known, fresh))
        return replace(self.code, on_load=self.code.on_load.union(*(s.lines for s in effective)))


def _compare(file: FileDiff, old: ast.Module, new: ast.Module) -> _Compared:
    before, after = (list(_statements(module, file.stop_if_cancelled)) for module in (old, new))
    added, removed = _difference(before, after, file.stop_if_cancelled)
    known, defined = _names(old), {statement.defines for statement in before}
    in_functions: set[int] = set()
    on_load: set[int] = set()
    # The functions in which every line counts as changed.
    whole: set[tuple[str, ...]] = set()
    at_the_top = []
    for statement in added:
        file.stop_if_cancelled()
        if statement.function and _runs(statement):
            in_functions.update(statement.lines)
        elif statement.function:
            whole.add(statement.function)
        elif statement.defines:
            if statement.defines in defined:
                on_load.update(statement.lines)
                whole.add(statement.defines)
        elif not statement.scope or statement.scope in defined:
            in_functions.update(statement.lines)  # for a lambda in it
            if statement.scope:
                on_load.update(statement.lines)
            else:
                at_the_top.append(statement)
    whole.update(statement.function for statement in removed if statement.function)
    if not all(statement.function for statement in removed):
        on_load.update(line for s in after[:1] for line in s.lines)
    code = ChangedCode(
        file.path,
        statements=tuple(s.lines for s in added if _runs(s) and "TYPE_CHECKING" not in s.scope),
        in_functions=frozenset(
            in_functions.union(*(s.lines for s in after if s.function in whole))
        ),
        on_load=frozenset(on_load),
        new_names=frozenset(_defined(after) - known),
    )
    return _Compared(code, at_the_top, known)


def _difference(
    before: list[_Statement], after: list[_Statement], stop_if_cancelled: Callable[[], None]
) -> tuple[list[_Statement], list[_Statement]]:
    """What is new or altered, and what is gone with nothing in its place."""

    def key(statement: _Statement) -> str:
        stop_if_cancelled()
        return statement.key

    added, removed = [], []
    for old, new in differing_spans([*map(key, before)], [*map(key, after)]):
        added += after[new]
        scopes = {statement.scope for statement in after[new]}
        removed += [s for s in before[old] if s.scope not in scopes]
    return added, removed


def _statements(
    module: ast.Module, stop_if_cancelled: Callable[[], None] = lambda: None
) -> Iterator[_Statement]:
    """In the order of the text. It keeps its own stack, since each `elif` nests one deeper."""
    pending = _within(_Statement(module, "", (), None))
    while pending:
        stop_if_cancelled()
        yield (statement := pending.pop())
        pending += _within(statement)


def _within(parent: _Statement) -> list[_Statement]:
    """The statements in its blocks, last first."""
    node, found = parent.node, list[_Statement]()
    blocks = [(b, inner) for b in _BLOCKS if isinstance(inner := getattr(node, b, None), list)]
    if not blocks:
        return found
    scope = parent.defines or parent.scope
    if isinstance(node, ast.If) and "TYPE_CHECKING" in _names(node.test):
        scope = (*scope, "TYPE_CHECKING")
    function = scope if isinstance(node, _Function) else parent.function
    for block, children in blocks:
        place = sha256(f"{parent.place} {type(node).__name__} {block} {scope}".encode()).hexdigest()
        found += [_Statement(c, place, scope, function) for c in children if not _is_docstring(c)]
    return found[::-1]


def _is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _dump(value: object) -> str:
    if isinstance(value, list):
        return str([_dump(item) for item in value])
    try:
        return ast.dump(value) if isinstance(value, ast.AST) else repr(value)
    except (RecursionError, ValueError):  # a vast expression or number: take it as changed
        return str(id(value))


def _lines(node: ast.AST, header: list[object]) -> range:
    parts = [p for value in header for p in (value if isinstance(value, list) else [value])]
    inner = [n for part in parts if isinstance(part, ast.AST) for n in ast.walk(part)]
    compound = any(isinstance(getattr(node, block, None), list) for block in _BLOCKS)
    starts = [n.lineno for n in (node, *inner) if hasattr(n, "lineno")]
    ends = [getattr(n, "end_lineno", 0) for n in (inner if compound else [node])]
    return range(min(starts), max(starts + ends) + 1)


def _runs(statement: _Statement) -> bool:
    """Whether a tracer sees it at all."""
    node = statement.node
    declares = isinstance(node, ast.AnnAssign) and node.value is None and statement.function
    return not (declares or isinstance(node, ast.Global | ast.Nonlocal))


def _only_adds_names(node: ast.AST, path: str, known: set[str], fresh: set[str]) -> bool:
    """Whether a statement only binds names that no old code mentions, and so changes nothing."""
    bound = _bound(node)
    if bound == {"__all__"}:
        return any(getattr(item, "value", None) in fresh for item in ast.walk(node) if _text(item))
    if isinstance(node, ast.ImportFrom):
        new = bound - known
        # A package that now exports something which it already had has changed.
        return bool(new) and (new <= fresh or not path.endswith("__init__.py"))
    if isinstance(node, ast.Import):
        return "." not in node.names[0].name and bound.isdisjoint(known)
    return bool(bound) and bound.isdisjoint(known)


def _text(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _bound(node: ast.AST) -> set[str]:
    if isinstance(node, _Definition):
        return {node.name}
    if isinstance(node, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).partition(".")[0] for alias in node.names}
    targets = getattr(node, "targets", [getattr(node, "target", None)])
    if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign):
        return {target.id for target in targets if isinstance(target, ast.Name)}
    return set()


def _names(tree: ast.AST) -> set[str]:
    """Every name that is bound or used."""
    nodes = list(ast.walk(tree))
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    return used.union(*(_bound(node) for node in nodes if isinstance(node, ast.stmt)))
