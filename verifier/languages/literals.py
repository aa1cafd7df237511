"""Finds the strings and numbers in code of any language, and those that the code compares with.

It reads tokens and builds no tree, so a language that we cannot parse is read like any other.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from verifier.languages.registry import language_of
from verifier.languages.words import comment_pattern
from verifier.patch.paths import names, suffix_of

# A string's text without its quotes, or a number.
Value = str | int | float
# Whether the other side must be the whole literal, or need only contain it.
Comparison = Literal["whole", "part"]

_EQUALS = names("== != === !==")
_LABELS = names("case when")
# What follows the pattern in a match that has no such label.
_ARM_ARROWS = {".rs": "=>", ".kt": "->", ".kts": "->"}
_OPENING, _CLOSING = names("( [ {"), names(") ] }")
# Names of methods and functions, in lower case and without underscores.
_ASKS_FOR_PART = names("""startswith endswith startwith endwith hasprefix hassuffix includes include
    contains indexof find strstr strpos strcontains strstartswith strendswith""")
_ASKS_FOR_WHOLE = names("equals equalsignorecase equalfold eql has strcmp strcasecmp isclose")
_ASKS = _ASKS_FOR_PART | _ASKS_FOR_WHOLE
# A bracket after one of these starts a value. After any other word, it is a call or an index.
_KEYWORDS = names("in if elif while and or not return case when")
_COLLECTIONS = names("set frozenset Set")
# A literal beside one of these is only a piece of what is compared.
_ARITHMETIC = names("+ - * / %")

# Whatever opens also matches without its end, so that no text is read twice.
_TOKEN = r"""(?sx)
    (?P<skipped> (?-x:{comment}) | \\. )
  | (?P<string> (?:[bBrRuUfF]{{1,2}})? (?:
        "{{3}} (?P<a>(?:\\.|[^"\\]|"(?!""))*+) (?:"{{3}})?
      | '{{3}} (?P<b>(?:\\.|[^'\\]|'(?!''))*+) (?:'{{3}})?
      | " (?P<c>(?:\\.|[^"\\\n])*+) "?
      | ' (?P<d>(?:\\.|[^'\\\n])*+) '?
      | ` (?P<e>(?:\\.|[^`\\])*+) `? ) )
  | (?P<pattern> (?:(?<=[(,=:!&|])|(?<=[(,=:!&|][ ])) / (?:\\.|[^/\\\n])*+ /? )
  | (?P<number> (?:(?<![\w)\]])-)? \d\w*+ (?:\.\d\w*+)? (?:(?<=\d[eE])[-+]\d+)? )
  | [\w$]+ | [=!]==? | [<>]= | [=-]> | \|\| | \S
"""
_ESCAPE = re.compile(r"""\\(["'`\\])""")
_MAX_DIGITS = 100


class Found(NamedTuple):
    value: Value
    written: str
    line: int
    comparison: Comparison | None = None


class _Token(NamedTuple):
    text: str
    line: int
    value: Value | None = None


@dataclass
class _Bracket:
    """Literals directly inside it wait here, since what follows it may make them compared."""

    comparison: Comparison | None
    is_value: bool
    # As the list is in `new Set([...])`, where one more bracket closes before the value is used.
    wrapped: bool = False
    members: list[_Token] = field(default_factory=list)


_NOTHING = _Token("", 0)


def literals(path: str, content: bytes) -> Iterator[Found]:
    """Every literal outside the comments, in no particular order."""
    tokens = [*[_NOTHING] * 3, *_tokens(path, content), *[_NOTHING] * 3]
    texts = [token.text for token in tokens]
    language, arrow = language_of(path), _ARM_ARROWS.get(suffix_of(path))
    brackets: list[_Bracket] = []
    in_loop, label_line = False, 0
    for at, token in enumerate(tokens):
        if token.text in _LABELS:
            if tokens[at - 1].line < token.line or texts[at - 1] in ("{", "}", ":", ";"):
                label_line = token.line
        elif token.text in (":", ";", "=", "if", "then"):
            label_line, in_loop = 0, False
        elif token.text == "for":
            in_loop = True
        elif token.text == "in" and in_loop:
            texts[at], in_loop = "of", False  # A loop goes through a collection, and asks nothing.
        elif token.text in _OPENING:
            brackets.append(_opened(texts, at, brackets[-1] if brackets else None))
        elif token.text in _CLOSING and brackets:
            closed = brackets.pop()
            asked = _asked_after(texts, at + closed.wrapped) if closed.is_value else None
            yield from (_found(member, closed.comparison or asked) for member in closed.members)
        elif token.value is not None:
            before, after = texts[at - 1], texts[at + 1]
            in_label = token.line == label_line and before in (*_LABELS, *_OPENING, "|", ",")
            if token.value in language.own_strings or {before, after} & _ARITHMETIC:
                yield _found(token, None)
            elif before in _EQUALS or in_label or after == arrow:
                yield _found(token, "whole")
            elif after == "in" or (after, texts[at + 2]) == ("not", "in"):
                yield _found(token, "part" if language.in_finds_text else "whole")
            elif asked := _asked_after(texts, at):
                yield _found(token, asked)
            elif brackets and before in (*_OPENING, ","):
                brackets[-1].members.append(token)
            else:
                yield _found(token, None)
    yield from (_found(member, None) for bracket in brackets for member in bracket.members)


def _opened(texts: list[str], at: int, outer: _Bracket | None) -> _Bracket:
    before = texts[at - 1]
    if before in _COLLECTIONS and texts[at - 2] != ".":
        return _Bracket("whole" if texts[at - 2] in (*_EQUALS, "in") else None, is_value=True)
    if (name := _name(texts[at - 2] if before == "?" else before)) in _ASKS and texts[at] == "(":
        return _Bracket("part" if name in _ASKS_FOR_PART else "whole", is_value=False)
    if before not in _KEYWORDS and (before.isidentifier() or before in (")", "]", ".")):
        return _Bracket(None, is_value=False)
    if before in _EQUALS or before == "in":
        return _Bracket("whole", is_value=True)
    nested = outer and before in (*_OPENING, ",") and (outer.is_value or texts[at] == "(")
    wrapped = before == "(" and texts[at - 2] in _COLLECTIONS
    return _Bracket(outer.comparison if outer and nested else None, is_value=True, wrapped=wrapped)


def _asked_after(texts: list[str], at: int) -> Comparison | None:
    """As in `"a" == x` and `["a", "b"].includes(x)`."""
    is_asked = texts[at + 1] == "." and _name(texts[at + 2]) in _ASKS - {"find"}
    return "whole" if is_asked or texts[at + 1] in _EQUALS else None


def _name(word: str) -> str:
    return word.replace("_", "").lower()


def _found(token: _Token, comparison: Comparison | None) -> Found:
    assert token.value is not None
    return Found(token.value, token.text, token.line, comparison)


def _tokens(path: str, content: bytes) -> Iterator[_Token]:
    text = content.decode(errors="replace") + "\n;*/"  # ends a comment that was left open
    line, position = 1, 0
    for found in re.finditer(_TOKEN.format(comment=comment_pattern(path)), text):
        line += text.count("\n", position, found.start())
        position = found.start()
        if found.lastgroup == "string":
            inside = next(part for part in found.group(*"abcde") if part is not None)
            yield _Token(found[0], line, _ESCAPE.sub(r"\1", inside))
        elif found.lastgroup == "number":
            yield _Token(found[0], line, number(found[0]))
        elif found.lastgroup != "skipped":
            yield _Token(found[0], line)


def number(text: str) -> int | float | None:
    """The same for 3000, 3_000, 3e3, 0xBB8 and 3000n."""
    if len(text) > _MAX_DIGITS:
        return None
    digits = text.rstrip("nlLuU")
    try:
        return int(digits, 0)
    except ValueError:
        try:
            return float(digits.rstrip("fFdD"))
        except ValueError:
            return None
