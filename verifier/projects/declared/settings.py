"""The variables and system packages that are safe and useful to take from a job."""

import re
from collections.abc import Mapping

from sandbox.recipe import WORKSPACE
from verifier.languages.job import Job
from verifier.screening.secrets import holds_issued_secret

# These steer the CI's machine, its installers or its reports, or would displace what we set.
_NOT_FOR_TESTS = re.compile(
    r"(?i)PATH|HOME|CI|SHELL|TERM|USER|TMPDIR|BASH_ENV|VIRTUAL_ENV|LANG|LANGUAGE|LC_\w+|DISPLAY"
    r"|GO(PATH|ROOT|BIN|CACHE|MODCACHE|TMPDIR|PROXY|TOOLCHAIN|OS|ARCH|COVERDIR)"
    r"|(LD|UV|PIP|POETRY|PDM|HATCH|TOX|NOX|NPM|PNPM|YARN|COREPACK|GIT|GITHUB|GH|ACTIONS|RUNNER|XDG"
    r"|COVERAGE|CODECOV|COVERALLS|TURBO|NX|DOCKER|PYTEST|PROOFPATCH)(_\w*)?|TOXENV|\w*_PROXY"
    r"|PYTHON(?!PATH$|HASHSEED$|UTF8$)\w*|NODE(_VERSION)?|\w*COLORS?"
    r"|CARGO_\w+|RUST(DOC)?FLAGS|RUST(C|UP)_\w+|RUST_BACKTRACE"
)
_MAX_VARIABLES = 60
# A desktop, a browser or a typesetter takes many minutes to install, and seldom serves unit tests.
_TOO_HEAVY = re.compile(
    r"texlive|libreoffice|chrom(e|ium)|firefox|docker|qemu|wine|python3\.\d|snapd"
)


def usable_variables(env: Mapping[str, str]) -> dict[str, str]:
    """Leaves out whatever comes from a secret or looks like one, or that only the CI knows."""
    found = {}
    for name, given in env.items():
        value = re.sub(r"\$\{?GITHUB_WORKSPACE\}?", WORKSPACE, given)
        is_plain = name.isascii() and name.isidentifier() and value.isprintable()
        if is_plain and value and "$" not in value and not _NOT_FOR_TESTS.fullmatch(name):
            found[name] = value
    kept = [(k, v) for k, v in found.items() if len(v) < 1000 and not holds_issued_secret(v)]
    return dict(kept[:_MAX_VARIABLES])


def system_packages(job: Job) -> list[str]:
    found: list[str] = []
    for command in job.preparation:
        if command.words[0] in ("apt", "apt-get") and "install" in command.words:
            found += command.words[command.words.index("install") + 1 :]
    plain = (name for name in found if re.fullmatch(r"[a-z][a-z0-9+.-]+", name))
    return list(dict.fromkeys(name for name in plain if not _TOO_HEAVY.search(name)))
