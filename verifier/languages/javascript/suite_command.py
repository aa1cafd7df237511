"""The command that runs a JavaScript project's tests."""

import posixpath
import re
from itertools import groupby

from verifier.languages.files import Files, table
from verifier.languages.javascript.scripts import called_by, expand
from verifier.languages.javascript.workspace import TEST_SCRIPTS
from verifier.languages.job import Job
from verifier.patch.paths import names, suffix_of

SUFFIXES = names(".js .jsx .mjs .cjs .ts .tsx .mts .cts")
# A script that is not for unit tests, by its name.
_OTHER_KIND = re.compile(
    r"(?i)e2e|browser(?!less)|headless|webworker|cloud|sauce|playwright|cypress|karma|visual|bench|perf"
    r"|acceptance|cucumber|watch|lint|types?\b|dts|docs|size|smoke|bun|deno|update|debug"
)
# Steps of a test script that are some other check, or that need the network.
_NOT_TESTS = re.compile(
    r"(npx (-\S+ )*)?(\w*lint\w*|xo|standard|semistandard|jshint|prettier|biome|tsd|attw|evalmd|aud"
    r"|codecov|coveralls|npm(@\S+|@?['\"].*['\"])? audit|(pnpm|yarn) audit|tsc\b.*--noEmit"
    r"|(nyc|c8|istanbul) (report|check-coverage)|ts-standard|tstyche|knip|size-limit|dprint"
    r"|playwright test|cypress run|.* (-c|--config)[ =]\S*(e2e|browser)"
    r"|cat \S+ *\| *\S*(codecov|coveralls))\b"
)
# We cannot tell which of its options take a value, so it ends where a known program starts.
_MEASURES_COVERAGE = re.compile(
    r"(?<![^\s(])(?:npx )?(?:nyc|c8)(?: +[^\s&|;]+)*? +(?=(?:\S*/\.?bin/)?"
    r"(?:node|npm|npx|pnpm|yarn|cross-env|tsx|ts-node|babel-node|_?mocha|ts-mocha|jest|vitest"
    r"|tape?|ava|uvu|borp|jasmine)(?:\.js)?(?:[\s)]|$))"
)
_SETS_NODE_OPTIONS = re.compile(r"\bNODE_OPTIONS=(?![^&;]*\$\{?NODE_OPTIONS)")
_IMPORT = re.compile(r"""(?:from |require\(|import\()['"]([^'"\n]+)""")
_RUNNERS = {
    "vitest": "vitest run",
    "jest": "jest",
    "mocha": "mocha",
    "ava": "ava",
    "tape": "tape 'test/**/*.js'",
}


def script_in_job(files: Files, scripts: dict[str, str], job: Job) -> str | None:
    """The script with which the job runs the unit tests, where that is not `test`."""
    called = [called_by(c.text) for c in job.commands if c.directory == files.workdir]
    tests = (n for n in called if n and n in scripts and re.search("test|unit", n))
    return None if "test" in called else next((n for n in tests if not _OTHER_KIND.search(n)), None)


def detect(
    files: Files, scripts: dict[str, str], installed: set[str], preferred: str | None
) -> str | None:
    if not _coverage_loads_modules(files, scripts):
        scripts = {name: _MEASURES_COVERAGE.sub("", text) for name, text in scripts.items()}
    # A browser or a server would stop the chain of commands, so such parts are left out.
    unit = {n: "" if _OTHER_KIND.search(n) and "test" in n else s for n, s in scripts.items()}
    for name in filter(None, (preferred, *TEST_SCRIPTS)):
        if "no test specified" in scripts.get(name, "no test specified"):
            continue
        for known in (unit, scripts):
            steps = [s for s in expand(f"npm run {name}", known) if not _NOT_TESTS.match(s)]
            if steps:
                # A script and its `pre` script often both begin with the same build.
                return " && ".join(_plain(step) for step, _ in groupby(steps))
    if runner := next((name for name in _RUNNERS if name in installed), None):
        return _RUNNERS[runner]
    return "node --test" if uses_node_test(files, "") else None


def _coverage_loads_modules(files: Files, scripts: dict[str, str]) -> bool:
    """Whether nyc is what loads the compiler, so that the tests cannot do without it."""
    settings = [files.text(n) for n in files.names if n.startswith((".nycrc", "nyc.config."))]
    wrappers = [found[0] for s in scripts.values() for found in _MEASURES_COVERAGE.finditer(s)]
    return (
        bool(table(files.json("package.json"), "nyc").get("require"))
        or any(re.search(r"""\brequire['"]?\s*:""", text) for text in settings)
        or any(re.search(r" (--require|-i)\b", wrapper) for wrapper in wrappers)
    )


def _plain(step: str) -> str:
    """The step without a watch mode, or a reporter or Node options that would displace ours."""
    step = _SETS_NODE_OPTIONS.sub('NODE_OPTIONS="$NODE_OPTIONS "', step)
    if re.search(r"\b(jest|vitest)\b", step):  # measuring coverage can double the time
        step = re.sub(r" --coverage(\.enabled)?(?=\s+-|\s*$|\))", "", step)
    return re.sub(
        r" --test-reporter(-destination)?[= ][^\s);]+| --watch(All)?(?=[\s)]|$)", "", step
    )


def _test_scripts(files: Files) -> list[str]:
    scripts = (n for n in files.names if suffix_of(n) in SUFFIXES)
    return [name for name in scripts if files.is_test(name)][:12]


def uses_node_test(files: Files, command: str) -> bool:
    if re.search(r"\s--test\b", command):
        return True
    if any(word in _RUNNERS for word in re.findall(r"\w+", command)):
        return False
    return any(re.search("['\"]node:test['\"]", files.text(n)) for n in _test_scripts(files))


def tests_need_build(files: Files, package: dict[str, object]) -> bool:
    """Whether the tests import build output, directly or through the package's entry point."""
    outputs = [
        d for d in ("dist", "build", "lib") if not any(n.startswith(f"{d}/") for n in files.names)
    ]
    entry = f"{package.get('main')} {package.get('exports')}"
    is_entry_built = any(re.search(rf"\b{directory}/", entry) for directory in outputs)

    def is_built(test: str, imported: str) -> bool:
        if not imported.startswith("."):
            return is_entry_built and f"{imported}/".startswith(f"{package.get('name')}/")
        path = posixpath.normpath(posixpath.join(posixpath.dirname(test), imported))
        return path.partition("/")[0] in outputs or (path == "." and is_entry_built)

    tests = _test_scripts(files) if outputs else []
    return any(is_built(test, each) for test in tests for each in _IMPORT.findall(files.text(test)))
