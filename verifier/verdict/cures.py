"""What a maintainer can do about a check that cannot run, told from the error that it gave."""

import re

from sandbox.recipe import NAMED_SERVICES
from verifier.verdict.log_text import READ_ONLY, lacks_package, needs_service
from verifier.verdict.service_errors import wanted_service

_CURES = (
    (
        r"(?i)browser ?(driver|type\.launch)|playwright install|CHROME_BIN|could not find chrom"
        r"|launch the browser|cypress (binary|executable)",
        "It needs a browser: set `checks.test` to the tests that need none.",
    ),
    (
        r"\.h: No such file|cannot open shared object file|cannot find -l\w"
        r"|(pg|mysql|mariadb)_config.* not found|(?i:pkg-config).* not found"
        r"|not found in the pkg-config|Dependency .* not found",
        "Add the Debian package that has it to `environment.system_packages`.",
    ),
    (
        r"\b(python[\d.]*|node|npm|go|cargo|rustc|javac?): (command )?not found",
        "Name that language and its version in `environment.runtimes`.",
    ),
    (
        r"(: |command )not found|No such file or directory: '[\w-]+'",
        "Add that program's Debian package to `environment.system_packages`, "
        "or install it in `environment.setup`.",
    ),
    (
        r"(?i)requires? (a different )?(node|python)"
        r"|unsupported engine|incompatible with this module",
        "Name the version that the project needs in `environment.runtimes`.",
    ),
    (
        READ_ONLY,
        "Only the repository, the home folder and /tmp are writable: send that output there.",
    ),
    (
        r"KeyError: '[A-Z][A-Z_\d]+'|(?i:environment variable)",
        "Set that variable in `environment.env`.",
    ),
    (r"did not finish within|was stuck at", "Raise `checks.timeout`, or narrow the command."),
)
_UNKNOWN_SERVICE = (
    "Add it to `environment.services`, or set `checks.test` to the tests that need none."
)


def cure_for(error: str) -> str:
    """A sentence with a space before it, or nothing if the error says too little."""
    if wanted := wanted_service(error):
        if wanted.user or wanted.database:
            return f" Give `{wanted.name}` that account and database, in `environment.services`."
        is_usual = wanted.port in (None, NAMED_SERVICES[wanted.name])
        port = "" if is_usual else f", with `port: {wanted.port}`"
        return f" List `{wanted.name}` in `environment.services`{port}."
    if needs_service(error):
        return f" {_UNKNOWN_SERVICE}"
    if lacks_package(error) or "unrecognized arguments" in error:
        return " If that is a dependency, add it to `environment.packages`."
    return next((f" {cure}" for pattern, cure in _CURES if re.search(pattern, error)), "")
