"""The changed source in which a grammar finds an error. Only the project's tools can be sure."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from verifier.languages.grammars import Parsed, parse_all
from verifier.languages.registry import LANGUAGES, language_of
from verifier.languages.syntax import find_problem
from verifier.languages.words import flat, words_by_line
from verifier.patch.diff import FileDiff
from verifier.patch.paths import names, suffix_of
from verifier.screening.syntax import must_parse

_SHEBANG = re.compile(rb"#!.*[/ ](bash|sh|python|node|ruby)[\d.]*(\s|$)")
_SCRIPT_SUFFIXES = {b"bash": ".sh", b"sh": ".sh", b"python": ".py", b"node": ".js", b"ruby": ".rb"}
# Macros make sound code look broken to a grammar, and conditions can leave brackets unpaired.
_PREPROCESSED = names(".c .h .cc .cpp .cxx .hh .hpp")
_CONDITIONAL = re.compile(rb"(?m)^[ \t]*#[ \t]*(else|elif|if)")


class Suspect(NamedTuple):
    """A file that a grammar cannot parse, which may yet be sound in a newer dialect."""

    path: str
    # The path with a suffix that names its language, and the code that was parsed.
    name: str
    text: bytes
    line: int | None = None
    # Whether its brackets do not pair up, which no dialect allows.
    unpaired: bool = False


def suspected_errors(files: Sequence[FileDiff]) -> list[Suspect]:
    """Leaves out the errors that the base's version had."""
    candidates, texts = [], []
    for file in files:
        if file.new_content is None or file.binary or not must_parse(file):
            continue
        name, new = _code_in(file.path, file.new_content)
        if grammar := _grammar_for(name, new):
            candidates.append(Suspect(file.path, name, new))
            texts += [(grammar, _code_in(file.path, file.old_content or b"")[1]), (grammar, new)]
    parsed = parse_all(texts, files[0].stop_if_cancelled) if texts else []
    judged = map(_judged, candidates, parsed[::2], parsed[1::2])
    return [suspect for suspect in judged if suspect]


def _code_in(path: str, content: bytes) -> tuple[str, bytes]:
    for language in LANGUAGES:
        if embedded := language.embedded_code(path, content):
            return path + embedded[0], embedded[1]
    script = None if suffix_of(path) else _SHEBANG.match(content)
    return path + (_SCRIPT_SUFFIXES[script[1]] if script else ""), content


def _grammar_for(name: str, text: bytes) -> str | None:
    language = language_of(name)
    # Qt keeps translations in XML files that end in .ts.
    if text.startswith(b"<?xml") or (language.parse and not find_problem(name, text)):
        return None
    return language.grammars.get(suffix_of(name))


def _judged(file: Suspect, old: Parsed | None, new: Parsed | None) -> Suspect | None:
    if old is None or new is None:
        return file if new is None or new.errors else None
    # A grammar that has lost its way may read a string as code, so a plain count must agree.
    unpaired = bool(new.open_brackets and not old.open_brackets and _open_brackets(file))
    if suffix_of(file.name) in _PREPROCESSED:
        if not unpaired:
            return None
        unpaired = not _CONDITIONAL.search(file.text)
    elif new.errors <= old.errors and not unpaired:
        return None
    return file._replace(line=new.first_error_line, unpaired=unpaired and not old.errors)


def _open_brackets(file: Suspect) -> int:
    words = Counter(flat(words_by_line(file.name, file.text)))
    return sum(words[bracket] for bracket in "([{") - sum(words[bracket] for bracket in ")]}")
