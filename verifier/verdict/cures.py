"""What a maintainer can do about a check that cannot run, told from the error that it gave."""

import re

from verifier.verdict.log_text import READ_ONLY, lacks_package, needs_service

_CURES = (
    (
        r"(: |command )not found|No such file or directory: '[\w-]+'",
        "Install that program in `environment.setup`, or name an `environment.image` that has it.",
    ),
    (
        r"(?i)requires? (node|python)|unsupported engine|incompatible with this module",
        "Name an `environment.image` with the version that the project needs.",
    ),
    (
        READ_ONLY,
        "Only the repository, the home folder and /tmp are writable: send that output there.",
    ),
    (
        r"KeyError: '[A-Z][A-Z_\d]+'|(?i:environment variable)",
        "Set that variable in `environment.env`.",
    ),
    (r"did not finish within", "Raise `checks.timeout`, or narrow the command."),
)
NEEDS_NO_SERVICE = "Set `checks.test` to the tests that need none, or start it in that command."


def cure_for(error: str) -> str:
    """A sentence with a space before it, or nothing if the error says too little."""
    if needs_service(error):
        return f" {NEEDS_NO_SERVICE}"
    if lacks_package(error) or "unrecognized arguments" in error:
        return " If that is a dependency, add it to `environment.packages`."
    return next((f" {cure}" for pattern, cure in _CURES if re.search(pattern, error)), "")
