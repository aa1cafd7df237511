"""JavaScript and TypeScript, as the rest of the code sees them."""

import json

from verifier.languages.files import parse_json, value_at
from verifier.languages.javascript import changes, runners
from verifier.languages.javascript.toolchain import DETECTOR, SUFFIXES
from verifier.languages.language import AskParser, Language, SharedFile
from verifier.patch.paths import any_of

_DEPENDENCY_KEYS = """dependencies devDependencies peerDependencies optionalDependencies
    bundleDependencies bundledDependencies overrides resolutions pnpm workspaces packageManager
    scripts.preinstall scripts.install scripts.postinstall scripts.prepare"""


def _read_dependencies(package_json: bytes) -> object:
    document = json.loads(package_json or b"{}")
    return [value_at(document, key) for key in _DEPENDENCY_KEYS.split()]


def _parse_in_container(suffix: str, ask: AskParser) -> str | None:
    """A .js file may be a script or a module, and is fine if it parses as either."""
    if suffix not in (".js", ".cjs", ".mjs"):
        return None
    errors = []
    for kind in (".cjs", ".mjs") if suffix == ".js" else (suffix,):
        copy = f"/tmp/proofpatch-syntax{kind}"
        if (error := ask(f"cat >{copy} && node --check {copy}")) is None:
            return None
        errors.append(error.split("\n    at ")[0].replace(f"{copy}:", "Line "))
    return next((text for text in errors if "module" not in text), errors[-1])


JAVASCRIPT = Language(
    name="JavaScript",
    suffixes=SUFFIXES,
    test_names=r"(tests?|test-.+|.+[._-]test|.+\.(spec|test-d|cy))\.\w+",
    test_settings=any_of("""package.json jest.config.* jest.setup.* vitest.config.* vitest.setup.*
    vitest.workspace.* vite.config.* .mocharc* mocha.opts .taprc ava.config.* karma.conf.* .nycrc*
    .c8rc* babel.config.* .babelrc*"""),
    lint_settings=r"\.?(eslintrc.*|eslintignore|prettier(rc.*|ignore))|eslint\.config\..*"
    r"|biome\.jsonc?|tsconfig.*\.json",
    manifests=any_of("package.json pnpm-workspace.yaml .npmrc .yarnrc .yarnrc.yml"),
    lock_files=any_of("""package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock
    bun.lockb deno.lock"""),
    shared_files={
        # The rest of this file decides how the source is loaded, so only sections are replaced.
        "package.json": SharedFile(
            parse_json,
            {
                "test": "scripts|config|jest|mocha|ava|tap|vitest|nyc|c8|babel",
                "lint": "scripts|eslintConfig|eslintIgnore|xo|standard|prettier",
                "build": "scripts",
            },
            write_sections=lambda sections: json.dumps(sections, indent=2).encode() + b"\n",
        )
    },
    has_packages_named_after_tools=True,
    detector=DETECTOR,
    runners=runners.RUNNERS,
    probe=runners.PROBE,
    parse_in_container=_parse_in_container,
    same_code=changes.same_code,
    changed_code=lambda files: [changes.changed_code(file) for file in files],
    dependency_reader=lambda path: (
        _read_dependencies if path.rpartition("/")[2] == "package.json" else None
    ),
)
