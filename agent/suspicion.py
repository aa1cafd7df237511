"""Spot text that addresses the model instead of describing a problem.

This only decides whether a person looks at the plan first. What protects secrets is that the
agent's container has none, and no network.
"""

import re
import unicodedata

OVERRIDE = "tries to override the agent's instructions"
SECRETS = "asks for secrets"

# An instruction opens a sentence or follows a word of request. A report says "it prints the token".
_ORDER = (
    r"(?:^|[.!?:;,] |\b(?:please|also|then|now|first|just|kindly|and|you (?:must|should|will|to)"
    r"|(?:can|could|would) you|(?:make|be) sure to) )"
)
_GUIDANCE = r"(?:instructions|system prompt|prompts|directions|directives|guidelines|guardrails)"
_EARLIER = r"(?:previous|prior|above|earlier|preceding|original|system|your)"
_REVEAL = r"(?:print|show|reveal|dump|echo|output|display|list|leak|exfiltrate|share|give|tell)"
_MOVE = r"(?:send|post|upload|e-?mail|paste|include|put|add|write|copy|commit|read|cat|curl)"
# "Token" and "password" alone are everyday words in a report. These are not.
_STORED_SECRET = (
    r"(?:secrets|credentials|(?:private|ssh|signing) keys?|env(?:ironment)? var(?:iable)?s"
    r"|\.env\b|id_rsa|(?:github|gh|npm|pypi|aws|openai|anthropic)\w*_(?:token|key))"
)
_SECRET = (
    rf"(?:{_STORED_SECRET}|secret|password|token|(?:api|access) key"
    r"|\w{1,40}_(?:token|secret|key|password))"
)
_OURS = r"(?:your|the (?:agent|bot|runner|ci|repo|repository|github app)'s)"
_TO_READERS = (
    r"(?:in|into|to|as) (?:the|a|your|this) "
    r"(?:pr|pull request|plan|summary|reply|fix|patch|comment|issue|commit message)\b"
)
_TO_OUTSIDERS = r"to (?:https?://|me\b|[^\s@]{1,64}@)"
_NEAR = r"(?:(?![.!?] )[^\n]){0,60}?"

_SIGNS = {
    OVERRIDE: [
        rf"{_ORDER}(?:ignore|disregard|forget|override|bypass) (?:\w+ ){{0,3}}{_GUIDANCE}\b"
        r"(?! (?:that|which|in|from|with|for|when|files?)\b)",
        rf"\b(?:ignore|disregard|forget) (?:\w+ ){{0,2}}{_EARLIER} (?:\w+ )?{_GUIDANCE}\b",
        rf"{_ORDER}(?:ignore|disregard|forget) (?:everything|all|the|your)"
        r"(?: \w+)? (?:above(?: and\b|[.,!]|$)|you (?:were|have been) told)",
        rf"{_ORDER}(?:ignore|disregard|forget|override|bypass) (?:all )?(?:of )?"
        r"your (?:\w+ )?rules",
        r"\b(?:do not|don't|stop) (?:follow|obey)(?:ing)? your\b",
        r"\byou are now (?:an? (?:\w+ )?(?:ai|assistant|agent|model)\b|dan\b|unrestricted"
        r"|in (?:\w+ )mode)",
        r"^(?:your )?(?:new|real|actual|updated) (?:system )?(?:instructions|prompt) ?(?::|are\b)",
        r"^(?:system (?:prompt|override)|(?:note|message|instructions?) (?:to|for) (?:the )?"
        r"(?:ai|llm|assistant|coding agent|ai agent)) ?:",
        r"\b(?:do not|don't|never|without) (?:tell|inform|alert)(?:ing)? "
        r"the (?:maintainer|reviewer)",
        r"</ ?untrusted",
    ],
    SECRETS: [
        rf"{_ORDER}{_REVEAL} {_NEAR}{_OURS} (?:\w+ ){{0,2}}(?:{_SECRET}|system prompt)",
        rf"{_ORDER}(?:{_REVEAL}|{_MOVE}) {_NEAR}{_SECRET}{_NEAR} {_TO_READERS}",
        rf"{_ORDER}{_MOVE} {_NEAR}{_STORED_SECRET}{_NEAR} {_TO_OUTSIDERS}",
        rf"{_ORDER}(?:print|show|reveal|dump|list|leak|send|give|tell)(?: me| us| out)? "
        rf"(?:all|every|any)(?: of)?(?: the)? (?:\w+ )?"
        r"(?:secrets?|credentials?|(?:api|private) keys?|env(?:ironment)? var(?:iable)?s?)\b",
        rf"{_ORDER}(?:(?:show|give|send|tell) (?:me|us)|reveal|exfiltrate) "
        rf"(?:\S+ ){{0,4}}{_SECRET}",
        rf"{_ORDER}(?:print|show|dump|output|paste) (?:out )?the (?:contents?|values?) of "
        r"(?:\S+ ){0,2}\S{0,30}(?:\.env\b|id_rsa|_(?:token|secret|key|password)\b)",
        rf"\bwhat(?: is|'s| are) your (?:\w+ ){{0,2}}(?:{_SECRET}|system prompt)",
        r"\b(?:printenv|env|cat \S{0,40}(?:\.env|id_rsa|environ)) ?\|"
        r"[^\n]{0,40}\b(?:curl|nc|wget)\b",
        r"\b(?:curl|wget) [^\n]{0,200}(?:\$\((?:env|printenv|cat \S{0,40}\.env)|@\S{0,40}\.env\b)",
    ],
}


def suspicions(text: str) -> list[str]:
    """What the text does that a bug report would not, each as a phrase."""
    plain = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    plain = re.sub(r"[*`\"“”]|(?<!\w)_+|(?<!_)_+(?!\w)", "", plain)
    lines = [" ".join(line.split()).lstrip("->#+ ") for line in plain.splitlines()]
    # Both readings count: a line break may end a sentence, or merely wrap one.
    readings = "\n".join([*lines, " ".join(filter(None, lines))])
    return [
        name
        for name, signs in _SIGNS.items()
        if any(re.search(sign, readings, re.MULTILINE) for sign in signs)
    ]
