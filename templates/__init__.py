"""Renders all text that users read. A missing value is an error, and values are escaped by default.

A template's name picks the escaping: `*.md.j2` for Markdown, `*.txt.j2` for plain text such as a
commit message, and `*.html.j2` for HTML.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from jinja2.runtime import Context, Macro

from templates import inert, wording
from templates.inert import Inert

# GitHub counts some limits in bytes. This is under all of them.
BODY_LIMIT = 60_000

_DIRECTORY = Path(__file__).parent


class SizeLimits(NamedTuple):
    """The most characters shown of a log, items of a list, and characters of any other value."""

    log: int = 1_000_000
    items: int = 100
    text: int = 1_000_000


_SHRINKING_LIMITS = (
    *(SizeLimits(log=log) for log in (1_000_000, 8_000, 2_000, 500, 0)),
    *(SizeLimits(log=0, items=items) for items in (30, 10)),
    *(SizeLimits(log=0, items=5, text=text) for text in (10_000, 2_000, 300)),
)


def render(name: str, /, **values: Any) -> str:
    return _render(name, SizeLimits(), values)


def fit(name: str, /, limit: int = BODY_LIMIT, **values: Any) -> str:
    """Render within `limit` bytes, cutting logs first, then lists, then long text."""
    for sizes in _SHRINKING_LIMITS:
        body = _render(name, sizes, values)
        if len(body.encode()) <= limit:
            return body
    return _cut(body, limit)


def _render(name: str, sizes: SizeLimits, values: dict[str, Any]) -> str:
    kind = name.removesuffix(".j2").rpartition(".")[2]
    return _environment(kind, sizes).get_template(name).render(values).strip()


class _InertMacros(Context):
    """Marks a macro's result as safe, since each value in it has been escaped already."""

    def call(self, callee: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = super().call(callee, *args, **kwargs)
        return Inert(result) if isinstance(callee, Macro) else result


@cache
def _environment(kind: str, sizes: SizeLimits) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_DIRECTORY),
        undefined=jinja2.StrictUndefined,
        autoescape=kind == "html",
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.filters.update(
        duration=wording.duration,
        plural=wording.plural,
        sentence=wording.sentence,
        spaces_shown=wording.spaces_shown,
        visible=inert.visible,
        few=lambda items, most=sizes.items: list(items)[: min(most, sizes.items)],
    )
    if kind != "html":
        _escape_by_default(environment, {"md": inert.inline, "txt": inert.plain}[kind], sizes)
    return environment


def _escape_by_default(
    environment: jinja2.Environment, escape: Callable[[str], Inert], sizes: SizeLimits
) -> None:
    def short(value: object) -> str:
        return value if isinstance(value, Inert) else wording.head(str(value), sizes.text)

    def finalize(value: object) -> Inert:
        return value if isinstance(value, Inert) else escape(short(value))

    def join(items: Iterable[object], separator: str = "") -> Inert:
        return Inert(separator.join(map(finalize, items)))

    def block(text: object, language: str = "", exact: bool = False) -> Inert:
        return inert.block(wording.tail(str(text), sizes.log), language, exact=exact)

    environment.finalize = finalize
    environment.context_class = _InertMacros
    environment.filters.update(
        block=block,
        # For text that is approved or committed as it is shown, and so may never be shortened.
        whole_block=lambda text, language: inert.block(text, language, exact=True),
        code=lambda value: inert.code(short(value)),
        prose=lambda value: inert.prose(short(value)),
        quote=lambda value: inert.quote(short(value)),
        headline=lambda value, limit=72: escape(inert.title(str(value), limit)),
        url=inert.url,
        join=join,
        trusted=Inert,
    )


def _cut(body: str, limit: int) -> str:
    """Cut the body to the first whole lines that fit, and keep all of our hidden markers."""
    lines = body.split("\n")
    markers = [line for line in lines if line.startswith("<!-- proofpatch:")]
    ending = ["", "*The rest was cut to fit.*", *markers]
    kept: list[str] = []
    fence = ""
    left = limit - _size(ending)
    for line in lines:
        opening = re.match("`{3,}", line)
        after = ("" if line == fence else fence) if fence else (opening[0] if opening else "")
        if line in markers:
            continue
        if _size([line, after]) > left:
            break
        kept.append(line)
        fence = after
        left -= _size([line])
    return "\n".join([*kept, *filter(None, [fence]), *ending])


def _size(lines: Sequence[str]) -> int:
    return sum(len(line.encode()) + 1 for line in lines)
