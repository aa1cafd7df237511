"""Works out the simple `${{ }}` expressions of a workflow. Any other is left as it is."""

import re
from collections.abc import Mapping

_EXPRESSION = re.compile(r"\$\{\{(.{1,500}?)\}\}")
_COMPARISON = re.compile(r"(.+?)\s*([=!])=\s*(.+)")
_CALL = re.compile(r"(!?)\s*(startsWith|endsWith|contains)\((.+?),(.+)\)")
# Holds a `$`, so that readers drop it, and no space, so that it stays one word.
UNKNOWN = "$unknown"

Context = Mapping[str, object]


def expanded(text: str, context: Context) -> str:
    def replace(found: re.Match[str]) -> str:
        value = _value(found[1], context)
        return UNKNOWN if value is None else value

    return _EXPRESSION.sub(replace, text)


def may_hold(condition: str, context: Context) -> bool:
    """False only for an `if` that is sure to skip its step."""
    text = condition.strip().removeprefix("${{").removesuffix("}}")[:500]
    if not text or re.search(r"(?<!\w)\(", text):
        return True
    return any(
        all(_atom(part, context) not in ("", "false") for part in choice.split("&&"))
        for choice in text.split("||")
    )


def _value(expression: str, context: Context) -> str | None:
    """`a && b || c` gives one of its operands, as in JavaScript."""
    value: str | None = None
    for choice in expression.split("||"):
        for part in choice.split("&&"):
            value = _atom(part, context)
            if value is None:
                return None
            if value in ("", "false"):
                break
        else:
            return value
    return value


def _atom(text: str, context: Context) -> str | None:
    text = text.strip()
    if re.fullmatch(r"'[^']*'|[\d.]+|true|false", text):
        return text.strip("'")
    if call := _CALL.fullmatch(text):
        whole, part = _atom(call[3], context), _atom(call[4], context)
        if whole is None or part is None:
            return None
        tests = {"startsWith": whole.startswith, "endsWith": whole.endswith}
        holds = tests[call[2]](part) if call[2] in tests else part in whole
        return str(holds != bool(call[1])).lower()
    if compared := _COMPARISON.fullmatch(text):
        left, right = _atom(compared[1], context), _atom(compared[3], context)
        if left is None or right is None:
            return None
        return str((left.lower() == right.lower()) == (compared[2] == "=")).lower()
    if text.startswith("!"):
        value = _atom(text.lstrip("!"), context)
        return None if value is None else str(value in ("", "false")).lower()
    return _looked_up(text, context) if re.fullmatch(r"[\w.\[\]'-]+", text) else None


def _looked_up(path: str, context: Context) -> str | None:
    keys = re.findall(r"[\w-]+", path)
    value: object = context
    for key in keys:
        if isinstance(value, list):
            value = {str(number): item for number, item in enumerate(value)}
        if not isinstance(value, Mapping) or key not in value:
            # A key that a row of the matrix lacks is empty. Of other contexts we know only part.
            return "" if keys[0] in ("matrix", "inputs") and keys[0] in context else None
        value = value[key]
    return None if not isinstance(value, str) or "${{" in value else value
