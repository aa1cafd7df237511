"""JavaScript and TypeScript, as the rest of the code sees them."""

import json
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from verifier.languages.files import parse_json, value_at
from verifier.languages.javascript import changes, components, runners
from verifier.languages.javascript.suite_command import SUFFIXES
from verifier.languages.javascript.toolchain import DETECTOR
from verifier.languages.language import Language, SharedFile
from verifier.patch.paths import any_of, names

_DEPENDENCY_KEYS = """dependencies devDependencies peerDependencies optionalDependencies
    bundleDependencies bundledDependencies overrides resolutions pnpm workspaces packageManager
    scripts.preinstall scripts.install scripts.postinstall scripts.prepare"""


def _read_dependencies(package_json: bytes) -> object:
    document = json.loads(package_json or b"{}")
    return [value_at(document, key) for key in _DEPENDENCY_KEYS.split()]


def _write_package(sections: Mapping[str, object], like: str) -> bytes:
    indent = next(iter(re.findall(r"(?m)^[ \t]+", like)), "  ")
    text = json.dumps(sections, indent=indent, ensure_ascii=False)
    return f"{text}\n".encode(errors="backslashreplace")


def _parse_command(path: str) -> str:
    script = Path(__file__).with_name("parse.cjs").read_text(encoding="utf-8")
    return shlex.join(
        ["node", "--no-warnings", "--experimental-vm-modules", "-e", script, "--", path]
    )


JAVASCRIPT = Language(
    name="JavaScript",
    suffixes=SUFFIXES,
    test_names=r"(tests?|test-.+|.+[._-]test|.+\.(spec|test-d|cy))\.\w+",
    test_settings=any_of("""package.json jest.config.* jest.setup.* vitest.config.* vitest.setup.*
    vitest.workspace.* vite.config.* .mocharc* mocha.opts .taprc ava.config.* karma.conf.* .nycrc*
    .c8rc* babel.config.* .babelrc*"""),
    lint_settings=r"\.?(eslintrc.*|eslintignore|prettier(rc.*|ignore))|eslint\.config\..*"
    r"|biome\.jsonc?|tsconfig.*\.json",
    manifests=any_of("""package.json pnpm-workspace.yaml .npmrc .yarnrc .yarnrc.yml .nvmrc
    .node-version"""),
    lock_files=any_of("""package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock
    bun.lockb deno.lock"""),
    project_files={any_of("package.json"): SUFFIXES | names(".vue .svelte .astro")},
    shared_files={
        # The rest of this file decides how the source is loaded, so only sections are replaced.
        "package.json": SharedFile(
            parse_json,
            {
                "test": "scripts|config|jest|mocha|ava|tap|vitest|nyc|c8|babel",
                "lint": "scripts|eslintConfig|eslintIgnore|xo|standard|prettier",
                "build": "scripts",
            },
            write_sections=_write_package,
        )
    },
    has_packages_named_after_tools=True,
    detector=DETECTOR,
    runners=runners.RUNNERS,
    probe=runners.PROBE,
    grammars={
        **dict.fromkeys(names(".js .jsx .mjs .cjs"), "tree_sitter_javascript:language"),
        **dict.fromkeys(names(".ts .mts .cts"), "tree_sitter_typescript:language_typescript"),
        ".tsx": "tree_sitter_typescript:language_tsx",
    },
    embedded_code=components.script_of,
    parse_command=_parse_command,
    same_code=changes.same_code,
    is_code_hunk=changes.is_code_hunk,
    changed_code=lambda files: [changes.changed_code(file) for file in files],
    own_strings=names("""undefined object boolean number bigint string symbol function __proto__
    constructor prototype"""),
    in_finds_text=False,
    dependency_reader=lambda path: (
        _read_dependencies if path.rpartition("/")[2] == "package.json" else None
    ),
)
