"""Tells whether a new version of a test file only adds tests that keep to themselves.

All of a Python suite shares one process, so any other edit could change an old test's result.
Where in doubt the answer is no, which costs only time.
"""

import ast
import re
from collections.abc import Collection, Iterator, Sequence

from verifier.languages.python.syntax import parse_both

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_Import = ast.Import | ast.ImportFrom

# A runner calls or reads these by their names.
_HOOK = re.compile(r"(?i)pytest(mark|_)|(async)?(set|tear)_?(up|down)|load_tests|__.*__$")
_REACHES_OUT = frozenset({
    "autouse", "setattr", "delattr", "exec", "eval", "globals", "vars", "__import__",
    "importlib", "sys", "request", "pytestconfig",
})  # fmt: skip
_INNARDS = frozenset({"__dict__", "__globals__", "__class__", "__setattr__", "__delattr__"})
# Calls of these are made for their verdict, and leave nothing behind.
_CHECKS = re.compile(r"(?i)_*(assert|check|print$|pytest$)")
_EXPECTS_ERROR = re.compile(r"(?i)raises|warns|deprecated_call")
# What a test gets for itself alone. Any other fixture may be shared with later tests.
_ITS_OWN = re.compile(
    r"self|monkeypatch|mocker|tmp_path|tmpdir|cap(sys|fd|log)\w*|recwarn|subtests"
)
# These only mark what they decorate.
_MARKERS = frozenset({"pytest", "unittest", "mock", "patch", "given", "staticmethod", "property"})
# A class with any other base may inherit tests.
_BARE_BASES = re.compile(r"object|(unittest\.)?(IsolatedAsyncio)?TestCase")


def only_adds_tests(old: bytes, new: bytes, not_imported: Collection[str]) -> bool:
    """`not_imported` names the project's modules and packages that no old test imports."""
    if not (modules := parse_both(old, new)):
        return False
    try:
        return _only_adds(*modules, not_imported)
    except (RecursionError, ValueError):  # a vast expression or number
        return False


def _only_adds(before: ast.Module, after: ast.Module, not_imported: Collection[str]) -> bool:
    if (added := _added(before.body, after.body)) is None:
        return False
    known = {n.id for n in ast.walk(before) if isinstance(n, ast.Name)}
    known |= {n.name for n in ast.walk(before) if isinstance(n, _Definition)}
    known |= {n.arg for n in ast.walk(before) if isinstance(n, ast.arg)}
    known |= {name for node in before.body for name, _ in _imports(node)}
    used = {n.id for node in added for n in ast.walk(node) if isinstance(n, ast.Name)}
    old_imports = {each for node in before.body for each in _imports(node)}
    new_imports = {each for node in after.body for each in _imports(node)} - old_imports
    imported = new_imports | {i for node in added for n in ast.walk(node) for i in _imports(n)}
    return (
        "*" not in known
        and old_imports <= {each for node in after.body for each in _imports(node)}
        # An import that no new code uses is there for its effect, as a fixture's is.
        and all(n in used and n not in known and not _HOOK.match(n) for n, _ in new_imports)
        and not any(word in not_imported for _, path in imported for word in path.split("."))
        and all(_binds_only_new_names(node, known) and _keeps_to_itself(node) for node in added)
    )


def _added(old: Sequence[ast.stmt], new: Sequence[ast.stmt]) -> list[ast.AST] | None:
    """The new statements and table rows, imports aside. None unless all the old ones are kept."""
    waiting = [(node, ast.dump(node)) for node in reversed(old) if not _is_import_or_text(node)]
    added: list[ast.AST] = []
    for node in (node for node in new if not _is_import_or_text(node)):
        if waiting and ast.dump(node) == waiting[-1][1]:
            waiting.pop()
        elif waiting and (name := _name(node)) and name == _name(waiting[-1][0]):
            if (growth := _growth(waiting.pop()[0], node)) is None:
                return None
            added += growth
        else:
            added.append(node)
    return None if waiting else added


def _growth(old: ast.stmt, new: ast.stmt) -> list[ast.AST] | None:
    """What `new` has beyond `old`: a class's further tests, or a test's further parameters."""
    if not (isinstance(old, _Definition) and isinstance(new, _Definition)):
        return None
    if not _same(_heading(old), _heading(new)):
        return None
    if len(old.decorator_list) != len(new.decorator_list):
        return None
    rows = [_new_rows(*pair) for pair in zip(old.decorator_list, new.decorator_list, strict=True)]
    inner: list[ast.AST] | None = [] if _same(old.body, new.body) else None
    if inner is None and isinstance(old, ast.ClassDef):
        if not all(_BARE_BASES.fullmatch(ast.unparse(base)) for base in old.bases):
            return None
        inner = _added(old.body, new.body)
        # Any other member could be used by the old tests.
        members = [node for node in inner or () if isinstance(node, ast.stmt)]
        names = {m.name for m in members if isinstance(m, _Function) and m.name.startswith("test")}
        if len(names - {m.name for m in old.body if isinstance(m, _Definition)}) < len(members):
            return None
    if inner is None or None in rows:
        return None
    return [*inner, *(row for each in rows for row in each or ())]


def _new_rows(old: ast.expr, new: ast.expr) -> list[ast.expr] | None:
    if _same(old, new):
        return []
    match old, new:
        case (
            ast.Call(ast.Attribute(attr="parametrize"), [_, ast.List(rows) | ast.Tuple(rows)]),
            ast.Call(ast.Attribute(attr="parametrize"), [_, ast.List(more) | ast.Tuple(more)]),
        ) if _same([old.args[0], *old.keywords], [new.args[0], *new.keywords]):
            kept = {ast.dump(row) for row in rows}
            if _same(rows, [row for row in more if ast.dump(row) in kept]):
                return [row for row in more if ast.dump(row) not in kept]
    return None


def _binds_only_new_names(node: ast.AST, known: Collection[str]) -> bool:
    match node:
        case ast.expr():
            return True
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            # A fixture takes the place of any other of its name, also for the file's old tests.
            if known and any("fixture" in ast.unparse(each) for each in node.decorator_list):
                return False
            if _runs_code_on_load(node):
                return False
            is_method = node.col_offset > 0
            return is_method or not (node.name in known or _HOOK.match(node.name))
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
            return not (name in known or _HOOK.match(name) or _runs_code_on_load(node))
    return False


def _runs_code_on_load(node: ast.AST) -> bool:
    if not isinstance(node, _Definition):
        return any(isinstance(each, ast.Call) for each in ast.walk(node))
    inner = node.body if isinstance(node, ast.ClassDef) else []
    is_marked = all(_root(decorator) in _MARKERS for decorator in node.decorator_list)
    return not is_marked or any(map(_runs_code_on_load, [*_heading(node), *inner]))


def _keeps_to_itself(code: ast.AST) -> bool:
    """Whether no statement is there for its effect on anything that the code did not make."""
    nodes = list(ast.walk(code))
    own = {n.arg for n in nodes if isinstance(n, ast.arg) and _ITS_OWN.fullmatch(n.arg)}
    own |= {node.name for node in nodes if isinstance(node, _Definition)}
    own |= {_root(n.targets[0]) for n in nodes if isinstance(n, ast.Assign) and _is_made(n)}
    used = {n.id for n in nodes if isinstance(n, ast.Name)}
    expected_to_fail = {
        node.body[-1]
        for node in nodes
        if isinstance(node, ast.With) and _EXPECTS_ERROR.search(ast.unparse(node.items[0]))
    }

    def reaches_out(node: ast.AST) -> bool:
        match node:
            case ast.Global() | ast.keyword(arg="autouse"):
                return True
            case ast.Name(name) | ast.arg(name) if name in _REACHES_OUT:
                return True
            case ast.Attribute(attr=name) if name in _INNARDS:
                return True
            case (
                ast.Attribute(ctx=ast.Store() | ast.Del())
                | ast.Subscript(ctx=ast.Store() | ast.Del())
            ):
                return _root(node) not in own
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() if (
                node.name not in used
            ):
                return not {_root(each) for each in node.decorator_list} <= _MARKERS | own
            case ast.Expr(ast.Call() | ast.Await() as call) if node not in expected_to_fail:
                return not (_root(call) in own or _CHECKS.match(_root(call)))
        return False

    return not any(map(reaches_out, nodes))


def _is_made(assignment: ast.Assign) -> bool:
    """Whether it gives a name to a new object: a literal, or an instance of a class."""
    match assignment:
        case ast.Assign([ast.Name()], ast.Call(ast.Name(name) | ast.Attribute(attr=name))):
            return name[0].isupper() or name in ("list", "dict", "set", "bytearray")
        case ast.Assign([ast.Name()], ast.List() | ast.Dict() | ast.Set() | ast.ListComp()):
            return True
    return False


def _name(node: ast.stmt) -> str | None:
    return node.name if isinstance(node, _Definition) else None


def _root(node: ast.AST) -> str:
    """The name that an expression starts with, as `a` in `a.b[0].c()`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Await | ast.Call):
        inner = node.func if isinstance(node, ast.Call) else node.value
        # What a test's instance holds may belong to its class.
        match inner:
            case ast.Attribute(ast.Name("self")) if not isinstance(node, ast.Call):
                return ""
        node = inner
    return node.id if isinstance(node, ast.Name) else ""


def _imports(node: ast.AST) -> Iterator[tuple[str, str]]:
    """Each name that the statement binds, with the dotted path of what it stands for."""
    if isinstance(node, _Import):
        package = f"{'.' * node.level}{node.module}." if isinstance(node, ast.ImportFrom) else ""
        for alias in node.names:
            yield alias.asname or alias.name.partition(".")[0], package + alias.name


def _is_import_or_text(node: ast.stmt) -> bool:
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    is_prose = is_docstring and ">>>" not in ast.dump(node)
    return is_prose or (isinstance(node, _Import) and node.col_offset == 0)


def _heading(node: _Definition) -> list[ast.AST]:
    return [*node.bases, *node.keywords] if isinstance(node, ast.ClassDef) else [node.args]


def _same(one: ast.AST | Sequence[ast.AST], other: ast.AST | Sequence[ast.AST]) -> bool:
    if isinstance(one, ast.AST) and isinstance(other, ast.AST):
        return ast.dump(one) == ast.dump(other)
    if isinstance(one, ast.AST) or isinstance(other, ast.AST):
        return False
    return len(one) == len(other) and all(map(_same, one, other))
