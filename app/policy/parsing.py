"""Parses a policy file, or says which line is wrong and how to fix it."""

import codecs
import difflib
import re
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, get_args, get_origin

import yaml
from pydantic import BaseModel, ValidationError

from app.policy.keys import all_keys, bare, is_section
from app.policy.model import Policy
from sandbox.checkpoint import SUBMODULE, SYMLINK, Checkpoint, Entry
from verifier.policy import POLICY_FILES, ProjectPolicy, ServicePolicy

MAX_BYTES = 100_000
MAX_VALUES = 10_000

_TAG = "tag:yaml.org,2002:"
_PLAIN_TAGS = {_TAG + name for name in ("str", "int", "float", "bool", "null", "seq", "map")} | {
    _TAG + name for name in ("timestamp", "value", "merge")
}
_QUOTE_IT = "Put the value in quotes."
_BAD_ESCAPE = "a backslash escape names no character. Use single quotes."
# The key that names an item, for the lists whose items have a short form.
_NAMED_BY = {ServicePolicy: "name", ProjectPolicy: "path"}

Location = tuple[str | int, ...]


class PolicyError(Exception):
    """The policy file cannot be used. The text is one line, written for its author."""


def parse_policy(data: bytes, name: str = POLICY_FILES[0]) -> Policy:
    reader = _Reader(name)
    root = reader.document(data)
    values = {} if root is None else reader.value(root, Policy, ())
    try:
        return Policy.model_validate(values)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        problem = error["msg"].removeprefix("Value error, ").replace("Input should", "should")
        if error["type"] == "missing":
            problem = "is required"
        reader.fail(reader.line_of(error["loc"]), f"`{_dotted(error['loc'])}`: {problem}.")


def read_policy(checkpoint: Checkpoint, commit: str) -> Policy:
    """Return the policy in a commit, or the defaults if it has none."""
    return find_policy(checkpoint.entries(checkpoint.tree_of(commit)).get, checkpoint.blob)


def find_policy(entry_at: Callable[[str], Entry | None], blob: Callable[[str], bytes]) -> Policy:
    """Like `read_policy`, but reads the commit through two functions instead of a checkpoint."""
    found = [entry for name in POLICY_FILES if (entry := entry_at(name))]
    if not found:
        return Policy()
    if len(found) > 1:
        raise PolicyError(f"Both {' and '.join(POLICY_FILES)} exist. Keep one.")
    entry = found[0]
    if entry.mode in (SYMLINK, SUBMODULE):
        raise PolicyError(f"{entry.path} must be a regular file, not a link.")
    _check_size(entry.size, entry.path)
    return parse_policy(blob(entry.sha), entry.path)


class _Reader:
    """Turns YAML nodes into plain values, guided by the type that each key expects.

    Scalars stay as they were typed and the models convert them, so `3.10` never becomes 3.1 and
    `NO` never becomes false.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.lines: dict[Location, int] = {}
        self.visited = 0

    def fail(self, line: int, problem: str) -> NoReturn:
        raise PolicyError(f"{self.name}, line {line}: {problem}")

    def line_of(self, location: Location) -> int:
        while location and location not in self.lines:
            location = location[:-1]
        return self.lines.get(location, 1)

    def document(self, data: bytes) -> yaml.Node | None:
        _check_size(len(data), self.name)
        text = self._decode(data)
        try:
            nodes = [n for n in yaml.compose_all(text, yaml.SafeLoader) if not _is_null(n)]
        except yaml.MarkedYAMLError as error:
            self._fail_to_parse(error, text)
        except yaml.reader.ReaderError as error:
            self.fail(text.count("\n", 0, error.position) + 1, "there is a control character.")
        except (ValueError, OverflowError):
            self.fail(text.count("\n", 0, max(text.find("\\U"), 0)) + 1, _BAD_ESCAPE)
        except RecursionError:
            self.fail(1, "it is nested too deeply.")
        if len(nodes) > 1:
            self.fail(_line(nodes[1]), "a second document starts here. Remove the `---` above it.")
        return nodes[0] if nodes else None

    def value(self, node: yaml.Node, annotation: Any, at: Location) -> Any:
        self._visit(node)
        self.lines.setdefault(at, _line(node))
        kind = bare(annotation)
        if is_section(kind):
            # An item of a list may be written short, as its name alone.
            is_short = isinstance(node, yaml.ScalarNode) and kind in _NAMED_BY
            return node.value if is_short else self._section(node, kind, at)
        if get_origin(kind) is dict:
            pairs = self._pairs(node, at).items()
            return {k: self.value(v, get_args(kind)[1], (*at, k)) for k, (_, v) in pairs}
        if get_origin(kind) is list:
            return self._list(node, get_args(kind)[0], at)
        if isinstance(node, yaml.SequenceNode):
            self.fail(_line(node), f"`{_dotted(at)}` takes one value, not a list.")
        if not isinstance(node, yaml.ScalarNode):
            self.fail(_line(node), f"`{_dotted(at)}` takes one value, not keys. {_QUOTE_IT}")
        return node.value

    def _list(self, node: yaml.Node, item: Any, at: Location) -> list[Any]:
        values: list[Any] = []
        for each in node.value if isinstance(node, yaml.SequenceNode) else [node]:
            if _is_null(each) or (item in _NAMED_BY and each.value == []):
                continue
            named = self._by_name(each, item, at) if item in _NAMED_BY else []
            for name, keys in named or [("", each)]:
                value = {} if _is_null(keys) else self.value(keys, item, (*at, len(values)))
                self.lines.setdefault((*at, len(values)), _line(each))
                if name and isinstance(value, str):
                    if "version" not in item.model_fields:
                        self.fail(_line(each), f"`{_dotted((*at, name))}` takes keys, not a value.")
                    value = {"version": value}
                values.append({_NAMED_BY[item]: name, **value} if name else value)
        return values

    def _by_name(self, node: yaml.Node, item: Any, at: Location) -> list[tuple[str, yaml.Node]]:
        """The items of a mapping that is keyed by their names, as in `postgres: {version: 16}`."""
        pairs = self._pairs(node, at) if isinstance(node, yaml.MappingNode) else {}
        if not pairs.keys().isdisjoint(item.model_fields):
            return []
        return [(name, child) for name, (_, child) in pairs.items()]

    def _section(self, node: yaml.Node, model: type[BaseModel], at: Location) -> dict[str, Any]:
        values = {}
        for key, (line, child) in self._pairs(node, at).items():
            if key not in model.model_fields:
                self.fail(line, f"unknown key `{_dotted((*at, key))}`. {_nearest(key, model)}")
            self.lines[*at, key] = line
            annotation = model.model_fields[key].annotation
            if bare(annotation) is str and _is_false(child):
                problem = "takes text and cannot be switched off. Remove the line, or quote it."
                self.fail(line, f"`{_dotted((*at, key))}` {problem}")
            if not _is_null(child):
                values[key] = self.value(child, annotation, (*at, key))
        return values

    def _pairs(
        self, node: yaml.Node, at: Location, depth: int = 0
    ) -> dict[str, tuple[int, yaml.Node]]:
        if not isinstance(node, yaml.MappingNode):
            what = f"`{_dotted(at)}`" if at else "the file"
            self.fail(_line(node), f"{what} should hold `key: value` lines.")
        if depth > 20:
            self.fail(_line(node), "it is nested too deeply.")
        own: dict[str, tuple[int, yaml.Node]] = {}
        merged: dict[str, tuple[int, yaml.Node]] = {}
        for key, child in node.value:
            self._visit(key)
            if key.tag == _TAG + "merge":
                for other in child.value if isinstance(child, yaml.SequenceNode) else [child]:
                    self._visit(other)
                    merged = self._pairs(other, at, depth + 1) | merged
            elif not isinstance(key, yaml.ScalarNode):
                self.fail(_line(key), f"a key should be one word. {_QUOTE_IT}")
            elif key.value in own:
                name, first = _dotted((*at, key.value)), own[key.value][0]
                self.fail(_line(key), f"`{name}` is already set on line {first}.")
            else:
                self._visit(child)
                own[key.value] = (_line(key), child)
        return merged | own

    def _visit(self, node: yaml.Node) -> None:
        self.visited += 1
        if self.visited > MAX_VALUES:
            self.fail(_line(node), f"with its aliases, the file has over {MAX_VALUES:,} values.")
        if node.tag not in _PLAIN_TAGS:
            self.fail(_line(node), f"YAML reads a leading ! as a tag. {_QUOTE_IT}")
        if isinstance(node.value, str) and re.search(r"[\0\ud800-\udfff]", node.value):
            self.fail(_line(node), _BAD_ESCAPE)

    def _decode(self, data: bytes) -> str:
        encoding = "utf-8-sig"
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            encoding = "utf-32" if data.startswith(codecs.BOM_UTF32_LE) else "utf-16"
        elif b"\0" in data[:2]:
            encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
        try:
            # Text copied from a web page has no-break spaces, which look right and are not.
            return data.decode(encoding).replace("\xa0", " ")
        except UnicodeDecodeError as error:
            self.fail(data.count(b"\n", 0, error.start) + 1, "save the file as UTF-8.")

    def _fail_to_parse(self, error: yaml.MarkedYAMLError, text: str) -> NoReturn:
        mark = error.problem_mark
        if error.context_mark and "end" in str(error.problem).rpartition(" ")[2]:
            mark = error.context_mark  # an unclosed bracket: point at where it opened
        if error.context_mark and "scanning" in str(error.context):
            mark = error.context_mark
        said = f"{error.context} {error.problem}"
        hint = ""
        if "'\\t'" in said:
            hint = " Use spaces, not tabs."
        elif "'`'" in said:
            hint = " Remove the Markdown backticks."
        elif "alias" in said:
            hint = f" YAML reads a leading * as an alias. {_QUOTE_IT}"
        elif "mapping values" in said:
            hint = " Check the indentation, and put a value that holds `: ` in quotes."
        line = min(mark.line + 1, len(text.splitlines())) if mark else 1
        self.fail(line, f"this is not valid YAML ({error.problem}).{hint}")


def _check_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise PolicyError(f"{name} has {size:,} bytes; the limit is {MAX_BYTES:,}.")


def _nearest(key: str, model: type[BaseModel]) -> str:
    wanted = key.strip().lower().replace("-", "_")
    beside = list(model.model_fields)
    guesses = [
        *difflib.get_close_matches(wanted, beside, n=1, cutoff=0.8),
        *_elsewhere(wanted),
        *difflib.get_close_matches(wanted, beside, n=1, cutoff=0.55),
    ]
    return f"Did you mean `{guesses[0]}`?" if guesses else f"The keys here: {', '.join(beside)}."


def _elsewhere(key: str) -> Iterator[str]:
    """Yield the keys with this name in any section, since the mistake is usually indentation."""
    return (name for name, _ in all_keys(Policy) if key in (name, name.rpartition(".")[2]))


def _dotted(location: Location) -> str:
    text = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)
    return ascii(text.removeprefix(".")[:200])[1:-1]


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def _is_null(node: yaml.Node) -> bool:
    return bool(node.tag == _TAG + "null")


def _is_false(node: yaml.Node) -> bool:
    return node.tag == _TAG + "bool" and str(node.value).lower() in ("false", "no", "off")
