"""Detects how a JavaScript or TypeScript project is installed and checked."""

import re
import shlex
from collections.abc import Iterator

from sandbox.recipe import TOOLS
from verifier.evidence.document import CheckName
from verifier.languages.files import Files, table
from verifier.languages.javascript import npm
from verifier.languages.javascript.runners import NODE_TEST
from verifier.languages.toolchain import Detector, Toolchain
from verifier.patch.paths import names, suffix_of
from verifier.policy import VerifierPolicy

SUFFIXES = names(".js .jsx .mjs .cjs .ts .tsx .mts .cts")
_TOOLS = re.compile(r"\b(node|npm|npx|pnpm|yarn|jest|vitest|mocha|tape|tsc|eslint)\b")
_CALLS_SCRIPT = re.compile(
    r"(?:(?:npm|pnpm|yarn)(?: (?:-s|--silent))?(?: run(?:-script)?)?|node --run)"
    r"(?: (?:-s|--silent))? "
    r"([\w:.-]+)(?: (?:-s|--silent))?(?: --)?( .*)?"
)
_CALLS_SEVERAL = re.compile(r"""(?:run-s|run-p|npm-run-all2?)((?: (['"]?)[\w:.*-]+\2)+)""")
# Steps of a test script that are some other check, or that need the network.
_NOT_TESTS = re.compile(
    r"(npx (-\S+ )*)?(\w*lint\w*|xo|standard|semistandard|jshint|prettier|biome|tsd|attw|evalmd|aud"
    r"|codecov|coveralls|npm(@\S+|@?['\"].*['\"])? audit|(pnpm|yarn) audit|tsc\b.*--noEmit"
    r"|(nyc|c8|istanbul) (report|check-coverage)|ts-standard|tstyche|knip|size-limit|dprint"
    r"|cat \S+ *\| *\S*(codecov|coveralls))\b"
)
# We cannot tell which of its options take a value, so it ends where a known program starts.
_MEASURES_COVERAGE = re.compile(
    r"(?<![^\s(])(?:npx )?(?:nyc|c8)(?: +[^\s&|;]+)*? +(?=(?:\S*/\.?bin/)?"
    r"(?:node|npm|npx|pnpm|yarn|cross-env|tsx|ts-node|babel-node|_?mocha|ts-mocha|jest|vitest"
    r"|tape?|ava|uvu|borp|jasmine)(?:\.js)?(?:[\s)]|$))"
)
_SETS_NODE_OPTIONS = re.compile(r"\bNODE_OPTIONS=(?![^&;]*\$\{?NODE_OPTIONS)")
_BUILDS = re.compile(r"(tsc|tsup|rollup|babel|esbuild|unbuild|vite build)\b")
_NOT_GENERATION = re.compile(r"husky|git-hooks|lefthook|only-allow|hooksPath")
_RUNNERS = {
    "vitest": "vitest run",
    "jest": "jest",
    "mocha": "mocha",
    "ava": "ava",
    "tape": "tape 'test/**/*.js'",
}
_SCRIPTS: dict[CheckName, tuple[str, ...]] = {
    "typecheck": ("typecheck", "type-check", "check-types", "check:types", "test:types", "tsc"),
    "lint": ("lint",),
    "build": ("build",),
}


def _is_used(files: Files, policy: VerifierPolicy) -> bool:
    return "package.json" in files or bool(_TOOLS.search(policy.checks.test or ""))


def _detect(files: Files, policy: VerifierPolicy) -> Toolchain:
    configured, configured_test = policy.checks.commands, policy.checks.test
    package = files.json("package.json")
    scripts = {k: v for k, v in table(package, "scripts").items() if isinstance(v, str)}
    installed = {*table(package, "devDependencies"), *table(package, "dependencies")}
    manager, install, add, locks = _manager(files, str(package.get("packageManager", "")))
    checks: dict[CheckName, str] = {}
    if test := _test_command(files, scripts, installed):
        checks["test"] = test
    if "tsconfig.json" in files and "typescript" in installed:
        checks["typecheck"] = "tsc --noEmit"
    for check, usual in _SCRIPTS.items():
        if name := next((name for name in usual if name in scripts), None):
            # What runs around a linter is often an audit, which needs the network.
            alone = manager == "npm" and check != "build" and f"post{name}" in scripts
            checks[check] = f"{manager} run {'--ignore-scripts ' * alone}{name}"
    steps = " && ".join(_expand(configured_test, scripts)) if configured_test else test or ""
    builds = "build" in checks and not _BUILDS.search(steps) and _tests_need_build(files, package)
    install_steps: tuple[str, ...] = (install,)
    if manager == "npm":
        used = _with_scripts(" ; ".join({**checks, **configured}.values()), scripts)
        development = table(package, "devDependencies")
        install_steps = npm.install(development, scripts, used, locked=bool(locks))
    # Node refuses a second reporter with no destination, so such a script is read as TAP.
    node_test = _uses_node_test(files, steps) and "--test-reporter" not in steps
    return Toolchain(
        bootstrap=() if manager == "npm" else (_provide(manager, files),),
        install=install_steps if "package.json" in files else (),
        add=add,
        prepare=(checks["build"],) if builds else (),
        generate=_life_cycle(scripts),
        env={
            "YARN_NODE_LINKER": "node-modules",
            "npm_config_update_notifier": "false",
            "pnpm_config_verify_deps_before_run": "false",
        },
        checks=checks,
        locks=locks,
        runners=(NODE_TEST.name,) if node_test else (),
    )


DETECTOR = Detector(_TOOLS, _is_used, _detect)


def _life_cycle(scripts: dict[str, str]) -> tuple[tuple[str, str], ...]:
    """The package's own scripts that an install runs, other than those that only set git hooks."""
    return tuple(
        (
            f"npm run --if-present --ignore-scripts {name}",
            " && ".join(_expand(scripts[name], scripts)),
        )
        for name in ("preinstall", "install", "postinstall", "prepare")
        if name in scripts and not all(map(_NOT_GENERATION.search, _steps(scripts[name])))
    )


def _manager(files: Files, declared: str) -> tuple[str, str, str, dict[str, str]]:
    """Its name, how it installs, how it adds packages, and how it updates its lock file."""
    if (lock := files.nearest("pnpm-lock.yaml")) or declared.startswith("pnpm"):
        locks = {lock: "pnpm install --lockfile-only --no-frozen-lockfile"} if lock else {}
        install = "pnpm install --no-frozen-lockfile --config.strict-dep-builds=false"
        return "pnpm", install, "pnpm add -D --ignore-workspace-root-check", locks
    if (lock := files.nearest("yarn.lock")) or declared.startswith("yarn"):
        install = "YARN_ENABLE_IMMUTABLE_INSTALLS=false yarn install"
        classic = not (files.nearest(".yarnrc.yml") or re.match(r"yarn@[2-9]", declared))
        add = "yarn add -D -W" if classic else "yarn add -D"
        return "yarn", install, add, {lock: install} if lock else {}
    lock = files.nearest("npm-shrinkwrap.json") or files.nearest("package-lock.json")
    return "npm", "", npm.ADD, {lock: npm.RELOCK} if lock else {}


def _provide(manager: str, files: Files) -> str:
    """Installs pnpm or yarn with npm, since Corepack does not work with most mirrors."""
    declared = str(files.json("package.json").get("packageManager"))
    pinned = re.match(rf"{manager}@(\d+(\.\d+)*)", declared)
    if manager == "pnpm":
        lock = files.text(files.nearest("pnpm-lock.yaml") or "pnpm-lock.yaml")
        written_by = re.match(r"lockfileVersion: '?([56])", lock)
        usual = {"5": "7", "6": "8"}[written_by[1]] if written_by else "10"
    else:
        usual = "4" if files.nearest(".yarnrc.yml") else "1"
    version = pinned[1] if pinned else usual
    package = "@yarnpkg/cli-dist" if manager == "yarn" and version[0] != "1" else manager
    return f"npm install --global --no-audit --no-fund --prefix {TOOLS} {package}@{version}"


def _test_command(files: Files, scripts: dict[str, str], installed: set[str]) -> str | None:
    if "no test specified" not in scripts.get("test", "no test specified"):
        if not _coverage_loads_modules(files, scripts):
            scripts = {name: _MEASURES_COVERAGE.sub("", text) for name, text in scripts.items()}
        steps = [step for step in _expand("npm test", scripts) if not _NOT_TESTS.match(step)]
        if steps:
            return " && ".join(_plain(step) for step in steps)
    if runner := next((name for name in _RUNNERS if name in installed), None):
        return _RUNNERS[runner]
    return "node --test" if _uses_node_test(files, "") else None


def _coverage_loads_modules(files: Files, scripts: dict[str, str]) -> bool:
    """Whether nyc is what loads the compiler, so that the tests cannot do without it."""
    settings = [files.text(n) for n in files.names if n.startswith((".nycrc", "nyc.config."))]
    wrappers = [found[0] for s in scripts.values() for found in _MEASURES_COVERAGE.finditer(s)]
    return (
        bool(table(files.json("package.json"), "nyc").get("require"))
        or any(re.search(r"""\brequire['"]?\s*:""", text) for text in settings)
        or any(re.search(r" (--require|-i)\b", wrapper) for wrapper in wrappers)
    )


def _expand(command: str, scripts: dict[str, str], depth: int = 0) -> Iterator[str]:
    """The steps that a command comes down to, with the scripts that it calls written out."""
    for step in _steps(command):
        several = _several(step, scripts)
        called = _CALLS_SCRIPT.fullmatch(step)
        if depth < 8 and several:
            for name in several:
                yield from _expand(f"npm run {name}", scripts, depth + 1)
        elif depth < 8 and called and called[1] in scripts and not _in_workspaces(called[2]):
            name = called[1]
            if not re.match(r"(test:)?(lint|format|audit|type-?check|types$)", name):
                main = scripts[name] + (called[2] or "")
                for script in (scripts.get(f"pre{name}"), main, scripts.get(f"post{name}")):
                    yield from _expand(script or "", scripts, depth + 1)
        else:
            yield step


def _several(step: str, scripts: dict[str, str]) -> list[str]:
    """The scripts that an npm-run-all step names. In its patterns, `*` stops at a colon."""
    call = _CALLS_SEVERAL.fullmatch(step)
    called: list[str] = []
    for word in shlex.split(call[1]) if call else ():
        pattern = re.escape(word).replace(r"\*\*", ".+").replace(r"\*", "[^:]+")
        found = [name for name in scripts if re.fullmatch(pattern, name)]
        if not found and not word.startswith("-"):
            return []
        called += found
    return called


def _with_scripts(commands: str, scripts: dict[str, str]) -> str:
    """The commands, and every script that they may come to call."""
    for name in list(scripts):
        word = re.escape(name.partition(":")[0])
        if re.search(rf"(npm|run-[sp]|npm-run-all) [^&|;]*(?<![\w./-]){word}\b", commands):
            hooks = () if f"--ignore-scripts {name}" in commands else (f"pre{name}", f"post{name}")
            called = " ; ".join(scripts.get(script, "") for script in (name, *hooks))
            rest = {other: script for other, script in scripts.items() if other != name}
            return _with_scripts(f"{commands} ; {called}", rest)
    return commands


def _in_workspaces(arguments: str | None) -> bool:
    return bool(re.search(r" (--workspaces?|-ws?|-r|--recursive|--prefix)\b", arguments or ""))


def _steps(command: str) -> list[str]:
    """Split at `&&`, unless the command holds shell syntax that splitting could change."""
    unquoted = re.sub(r"'[^']*'|\"[^\"]*\"", lambda quoted: "x" * len(quoted[0]), command)
    if re.search(r"[;(`]|\|\||\b(cd|export)\b", unquoted):
        return [f"({command.strip()})"]
    ends = [found.start() for found in re.finditer("&&", unquoted)]
    starts = [0, *(end + 2 for end in ends)]
    pieces = (command[a:b].strip() for a, b in zip(starts, [*ends, len(command)], strict=True))
    return [piece for piece in pieces if piece]


def _plain(step: str) -> str:
    """The step without a watch mode, or a reporter or Node options that would displace ours."""
    step = _SETS_NODE_OPTIONS.sub('NODE_OPTIONS="$NODE_OPTIONS "', step)
    return re.sub(
        r" --test-reporter(-destination)?[= ][^\s);]+| --watch(All)?(?=[\s)]|$)", "", step
    )


def _test_scripts(files: Files) -> list[str]:
    scripts = (n for n in files.names if suffix_of(n) in SUFFIXES)
    return [name for name in scripts if files.is_test(name)][:12]


def _uses_node_test(files: Files, command: str) -> bool:
    if re.search(r"\s--test\b", command):
        return True
    if any(word in _RUNNERS for word in re.findall(r"\w+", command)):
        return False
    return any(re.search("['\"]node:test['\"]", files.text(n)) for n in _test_scripts(files))


def _tests_need_build(files: Files, package: dict[str, object]) -> bool:
    """Whether the tests import build output, directly or through the package's entry point."""
    outputs = [
        d for d in ("dist", "build", "lib") if not any(n.startswith(f"{d}/") for n in files.names)
    ]
    targets = [rf"(\.\./|\./)+{directory}\b" for directory in outputs]
    entry = f"{package.get('main')} {package.get('exports')}"
    if any(re.search(rf"\b{directory}/", entry) for directory in outputs):
        targets += [r"\.\./?['\"]", re.escape(str(package.get("name"))) + "['\"/]"]
    imports = re.compile(rf"(from |require\(|import\()['\"]({'|'.join(targets)})")
    return bool(targets) and any(imports.search(files.text(n)) for n in _test_scripts(files))
