"""What kind of file a path names. Pure: only the name is looked at."""

import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import pairwise
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


PYTHON_SUFFIXES = _names(".py .pyi .pyw")
JAVASCRIPT_SUFFIXES = _names(".js .jsx .mjs .cjs .ts .tsx .mts .cts")
_SHELL_SUFFIXES = _names(".sh .bash .zsh .fish .ps1 .bat .cmd")
_CODE_SUFFIXES = (
    PYTHON_SUFFIXES
    | JAVASCRIPT_SUFFIXES
    | _SHELL_SUFFIXES
    | _names(""".pyx .pxd .vue .svelte .astro .go .rs .c .h .cc .cpp .cxx .hh .hpp .java .kt .kts
    .scala .groovy .clj .cs .fs .swift .m .mm .rb .php .pl .pm .lua .r .jl .dart .ex .exs .erl .hs
    .ml .zig .nim .sql .sol""")
)
COMPILED_SUFFIXES = _names(".c .h .cc .cpp .cxx .hh .hpp .pyx .pxd .pxi .rs .f .f90 .cu")
_PROSE_SUFFIXES = _names(".md .markdown .mdx .rst .adoc .asciidoc .rdoc .textile")
_ILLUSTRATION_SUFFIXES = _names(".png .jpg .jpeg .gif .webp .svg .ico .pdf")
_CONFIG_SUFFIXES = _names(""".toml .ini .cfg .conf .yml .yaml .json .jsonc .json5 .properties
    .env .mk .cmake""")

_DOC_DIRECTORIES = _names("doc docs documentation changelog changelog.d newsfragments")
# Deeper down, these may be a package or a Django app.
_TOP_DOC_DIRECTORIES = _names("changes news")
_DOC_NAMES = _names("""readme license licence copying notice authors contributors contributing
    changelog changes history news maintainers thanks credits""")
# Text in these directories is read by the program, not by a person.
_RUNTIME_DIRECTORIES = _names("templates prompts fixtures")
# Any other hidden directory belongs to a tool, which is taken to read what is in it.
_HIDDEN_DOC_DIRECTORIES = _names(".github .gitlab .gitea .forgejo .changeset .changes .changelog")

_INSTRUCTION_NAMES = _names("""agents.md agents.*.md claude.md claude.*.md gemini.md skill.md
    copilot-instructions.md *.instructions.md *.prompt.md *.agent.md *.chatmode.md *.mdc
    .cursorrules .windsurfrules .clinerules .roorules* .roomodes .rules .goosehints .mcp.json
    .aider.conf.yml opencode.json opencode.jsonc""")
# In lower case and below the root, these are more likely pages of a manual.
_CAPITALISED_INSTRUCTION_NAMES = _names("agent.md conventions.md crush.md qwen.md warp.md")
_AGENT_DIRECTORIES = _names(""".agent .agents .amazonq .augment .claude .claude-plugin .clinerules
    .codex .continue .cursor .devin .factory .gemini .goose .junie .kilocode .kiro .opencode
    .openhands .qwen .roo .trae .windsurf""")
_GITHUB_AGENT_DIRECTORIES = _names("agents chatmodes hooks instructions prompts skills")
# Outside the documentation, prose in these is a skill's or a plugin's.
_PLUGIN_DIRECTORIES = _names("skills agents commands rules")

_TEST_DIRECTORIES = _names("""test tests __tests__ __mocks__ __snapshots__ __fixtures__ testdata
    test_data test-data unittests unit_tests integration_tests testsuite e2e""")
# Deeper down, these are usually part of the product: numpy/testing, openapi/spec.
_TOP_TEST_DIRECTORIES = _names("testing spec t cypress")
# Among the tests, a folder with one of these words in its name holds their input.
_FIXTURE_WORDS = _names("""fixture fixtures testdata example examples sample samples cases testcases
    corpus expected golden goldens snapshots mocks""")
# So does one with these, but they may also name a part of an environment.
_DATA_WORDS = _names("data resources assets files input inputs")
_TEST_NAMES = _names("""test_*.py *_test.py *_tests.py tests.py test.py conftest.py *_test.go
    *_test.rb *_spec.rb *_test.exs *_test.c *_test.cc *_test.cpp *_test.dart *.bats *.snap""")
_JAVASCRIPT_TEST = re.compile(r"tests?|test-.+|.+[._-]test|.+\.(spec|test-d|cy)")
_CLASS_TEST = re.compile(r".*[a-z0-9]Tests?\.(java|kt|scala|cs|php|swift)")

_TEST_CONFIG = _names("""conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini
    tox.toml noxfile.py setup.cfg pyproject.toml .coveragerc sitecustomize.py usercustomize.py *.pth
    package.json jest.config.* jest.setup.* vitest.config.* vitest.setup.* vitest.workspace.*
    vite.config.* .mocharc* mocha.opts .taprc ava.config.* karma.conf.* .nycrc* .c8rc*
    babel.config.* .babelrc* .rspec phpunit.xml*""")

_LOCK_FILES = _names("""uv.lock poetry.lock pdm.lock pipfile.lock pylock.toml pylock.*.toml
    pixi.lock conda-lock.yml package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock
    bun.lockb deno.lock cargo.lock go.sum gemfile.lock composer.lock mix.lock pubspec.lock
    gradle.lockfile packages.lock.json package.resolved podfile.lock flake.lock""")
_MANIFESTS = _names("""pyproject.toml setup.py setup.cfg pipfile environment.yml environment.yaml
    package.json pnpm-workspace.yaml .npmrc .yarnrc .yarnrc.yml uv.toml pip.conf cargo.toml go.mod
    gemfile *.gemspec composer.json pom.xml build.gradle build.gradle.kts libs.versions.toml
    *.csproj mix.exs pubspec.yaml package.swift podfile .gitmodules""")
_REQUIREMENTS = _names("""*requirements*.txt *requirements*.in constraints*.txt
    *-constraints.txt""")
_CONFIG_NAMES = _names("""makefile gnumakefile justfile cmakelists.txt manifest.in *.config.*
    settings.py""")

_CI_DIRECTORIES = _names(""".circleci .buildkite .ci .woodpecker .devcontainer .tekton .teamcity
    .semaphore .azure-pipelines""")
_FORGE_DIRECTORIES = _names(".github .gitlab .gitea .forgejo")
_FORGE_CI_DIRECTORIES = _names("workflows actions scripts ci")
# YAML in these describes a deployment, however deep they are.
_DEPLOYMENT_DIRECTORIES = _names("""deploy deployment deployments infra infrastructure helm charts
    k8s kustomize overlays""")
_TOP_INFRASTRUCTURE_DIRECTORIES = _names("""ci deploy deployment deployments infra infrastructure
    terraform helm k8s kubernetes ansible docker""")
# In one of these, a folder called test is an environment or a job.
_STAGED_DIRECTORIES = (
    _CI_DIRECTORIES
    | _FORGE_DIRECTORIES
    | _DEPLOYMENT_DIRECTORIES
    | _TOP_INFRASTRUCTURE_DIRECTORIES
    | _names("env envs environment environments live stages stacks clusters vars variables")
)
_INFRASTRUCTURE_NAMES = _names("""dockerfile dockerfile.* *.dockerfile containerfile compose.y*ml
    compose.*.y*ml docker-compose*.y*ml *.tf *.tfvars *.bicep jenkinsfile .gitlab-ci.yml .travis.yml
    azure-pipelines*.yml appveyor.yml .appveyor.yml bitbucket-pipelines.yml .drone.yml
    cloudbuild.y*ml action.y*ml dependabot.y*ml fly.toml procfile vercel.json netlify.toml
    serverless.y*ml chart.yaml kustomization.y*ml nginx.conf codeowners .pre-commit-config.yaml
    *.tf.json *.tfvars.json *.tofu terragrunt.hcl .terraform.lock.hcl *.pkr.hcl docker-bake.hcl
    pulumi.y*ml pulumi.*.y*ml helmfile.y*ml skaffold.y*ml buildspec*.y*ml *.gitlab-ci.yml
    jenkinsfile.* .cirrus.yml .readthedocs.y*ml wrangler.toml""")

_MIGRATION_DIRECTORIES = _names("migrations migration migrate alembic flyway liquibase")
_MIGRATION_NAMES = _names("schema.sql structure.sql schema.rb *.prisma alembic.ini")
_PERSISTENCE_WORDS = _names("db database databases orm dao persistence")

# Whole words of a path. "token", "session" and "key" alone are as common in parsers and clients.
_SECURITY_WORDS = _names("""auth authn authz authentication authenticate authenticator authorization
    authorisation authorize authorise authorizer oauth oauth1 oauth2 oidc openid saml sso jwt jws
    jwk ldap login logout signin password passwords passwd credential credentials secret secrets
    security permission permissions acl acls rbac csrf xsrf cors crypto cryptography encrypt
    encryption decrypt cipher ciphers hmac tls ssl signing signer sanitize sanitizer sanitise
    sanitiser mfa totp 2fa webauthn keychain keystore sudoers""")
_SECURITY_PHRASES = re.compile(
    r"\b(api keys?|(access|refresh|bearer|session|api) tokens?|access control|o auth\d?|sign in)\b"
)
_KEY_NAMES = _names("*.pem *.key *.p12 *.pfx *.jks .env .env.* .htpasswd .htaccess")


def is_docs(path: str) -> bool:
    """Text or pictures for people. Some are programs as well: see `is_code_document`."""
    name, folders = _split(path)
    suffix = suffix_of(path)
    if is_test(path) or is_manifest(path) or is_instructions(path):
        return False
    # The outer one decides: docs/templates is documentation, and templates/docs is not.
    kind = next((f for f in folders if f in _DOC_DIRECTORIES or _is_for_programs(f)), None)
    if kind in _RUNTIME_DIRECTORIES:
        return False
    if _in_ci(folders) or (kind and kind not in _DOC_DIRECTORIES):
        return name in ("readme", "readme.md", "readme.rst", "readme.txt")
    in_docs = kind is not None or (len(folders) == 1 and folders[0] in _TOP_DOC_DIRECTORIES)
    if suffix in _PROSE_SUFFIXES:
        return True
    if suffix in ("", ".txt") and re.split(r"[-_.]", name)[0] in _DOC_NAMES:
        return not folders or _is_capitalised(path) or (in_docs and suffix == ".txt")
    return in_docs and name != "cmakelists.txt" and suffix in {".txt", *_ILLUSTRATION_SUFFIXES}


def is_code_document(path: str) -> bool:
    """Documentation in a format that is compiled to code."""
    return suffix_of(path) == ".mdx" and is_docs(path)


def is_instructions(path: str) -> bool:
    """A coding agent, ours or another, obeys it or takes its settings from it."""
    name, folders = _split(path)
    if _named(name, _INSTRUCTION_NAMES) or not _AGENT_DIRECTORIES.isdisjoint([*folders, name]):
        return True
    if name in _CAPITALISED_INSTRUCTION_NAMES and (not folders or _is_capitalised(path)):
        return True
    if any(a == ".github" and b in _GITHUB_AGENT_DIRECTORIES for a, b in pairwise(folders)):
        return True
    kind = next((f for f in folders if f in _DOC_DIRECTORIES | _PLUGIN_DIRECTORIES), None)
    return kind in _PLUGIN_DIRECTORIES and suffix_of(path) == ".md" and name != "readme.md"


def is_test(path: str) -> bool:
    """A test, or a helper or data file that lives with the tests."""
    name, folders = _split(path)
    if suffix_of(path) in _PROSE_SUFFIXES and folders:
        about_tests = len(folders) == 1 and name.startswith("readme.")
        if about_tests or folders[0] in _DOC_DIRECTORIES | _TOP_DOC_DIRECTORIES:
            return False
    outer, inner = _around_tests(folders)
    if not inner:
        is_numbered_migration = name[:1].isdigit() and is_migration(path)
        return _has_test_name(path) and not is_numbered_migration
    if not _is_stage(outer, inner) or _has_test_name(path):
        return True
    # Code here may be a test's helper, which the four trees must move together with the test.
    return suffix_of(path) in _CODE_SUFFIXES - _SHELL_SUFFIXES or not is_infrastructure(path)


def is_test_config(path: str) -> bool:
    """Can change how tests are run. Includes files with other jobs too, such as pyproject.toml."""
    return _named(_split(path)[0], _TEST_CONFIG)


def is_lock_file(path: str) -> bool:
    return _named(_split(path)[0], _LOCK_FILES)


def is_requirements(path: str) -> bool:
    name, folders = _split(path)
    in_folder = folders[-1:] == ("requirements",) and name.endswith((".txt", ".in"))
    return in_folder or _named(name, _REQUIREMENTS)


def is_manifest(path: str) -> bool:
    """Declares dependencies or where they come from. Lock files count."""
    return _named(_split(path)[0], _MANIFESTS) or is_requirements(path) or is_lock_file(path)


def is_code(path: str) -> bool:
    """Written in a programming language, whatever its job."""
    return suffix_of(path) in _CODE_SUFFIXES


def is_source(path: str) -> bool:
    """The product's own code: not a test, test configuration or a manifest."""
    return is_code(path) and not (is_test(path) or is_test_config(path) or is_manifest(path))


def is_config(path: str) -> bool:
    name, _ = _split(path)
    if is_test(path):
        return False
    return (
        name.startswith(".")
        or suffix_of(path) in _CONFIG_SUFFIXES
        or _named(name, _CONFIG_NAMES)
        or is_test_config(path)
        or is_manifest(path)
    )


def is_infrastructure(path: str) -> bool:
    """Continuous integration, images and deployment: the tests' own too, but not their fixtures."""
    name, folders = _split(path)
    suffix = suffix_of(path)
    if _is_fixture(folders):
        return False
    if _in_ci(folders):
        return True
    # A Python or JavaScript package may well be called docker or ansible, or parse Dockerfiles.
    if suffix in PYTHON_SUFFIXES | JAVASCRIPT_SUFFIXES:
        in_folder = folders[:1] in (("deploy",), ("infra",))
        return folders[:1] == ("ci",) or (in_folder and not _has_test_name(path))
    in_folder = bool(folders) and folders[0] in _TOP_INFRASTRUCTURE_DIRECTORIES
    deployed = suffix in (".yml", ".yaml") and not _DEPLOYMENT_DIRECTORIES.isdisjoint(folders)
    named = _named(name, _INFRASTRUCTURE_NAMES)
    return (in_folder or deployed or named) and not _has_test_name(path)


def is_migration(path: str) -> bool:
    name, folders = _split(path)
    return not _MIGRATION_DIRECTORIES.isdisjoint(folders) or _named(name, _MIGRATION_NAMES)


def is_persistence(path: str) -> bool:
    return not _PERSISTENCE_WORDS.isdisjoint(_words(path)) or suffix_of(path) == ".sql"


def is_security_sensitive(path: str) -> bool:
    words = _words(path)
    return (
        not _SECURITY_WORDS.isdisjoint(words)
        or bool(_SECURITY_PHRASES.search(" ".join(words)))
        or _named(_split(path)[0], _KEY_NAMES)
    )


def leaves_repository(path: str) -> bool:
    """Absolute, or climbing out with `..`, as either POSIX or Windows would read it."""
    normal = posixpath.normpath(path.replace("\\", "/"))
    return normal.split("/")[0] in ("", "..") or bool(re.match(r"[A-Za-z]:/", normal))


def matches(path: str, patterns: Iterable[str]) -> bool:
    """Match as .gitignore does, ignoring case as macOS and Windows checkouts do."""
    return _compiled(tuple(patterns)).match_file(path.lower())


def printable(path: str) -> str:
    """Git allows names that are not UTF-8; JSON does not."""
    return path.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


def suffix_of(path: str) -> str:
    return PurePosixPath(path).suffix.lower()


@lru_cache(maxsize=256)
def _compiled(patterns: tuple[str, ...]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(pattern.lower() for pattern in patterns)


def _split(path: str) -> tuple[str, tuple[str, ...]]:
    *folders, name = path.lower().split("/")
    return name, tuple(folders)


def _around_tests(folders: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The folders above the outermost test folder, and those from it down."""
    for depth, folder in enumerate(folders):
        if folders[:depth] == (".github", "actions"):
            continue  # This is an action's name.
        if folder in _TEST_DIRECTORIES or (depth == 0 and folder in _TOP_TEST_DIRECTORIES):
            return folders[:depth], folders[depth:]
    return folders, ()


def _is_stage(outer: tuple[str, ...], inner: tuple[str, ...]) -> bool:
    """Whether the test folder names an environment or a job, as in terraform/envs/test."""
    return not _STAGED_DIRECTORIES.isdisjoint(outer[-1:]) and inner[:1] in (("test",), ("e2e",))


def _is_fixture(folders: tuple[str, ...]) -> bool:
    outer, inner = _around_tests(folders)
    telling = _FIXTURE_WORDS if _is_stage(outer, inner) else _FIXTURE_WORDS | _DATA_WORDS
    if not telling.isdisjoint(_words("/".join(inner))):
        return True
    # A suite's own images and deployments are near its top, or in a folder that says what they
    # are. Further down, as in tests/terraform/bucket, each folder is one case's input.
    is_deep = sum(folder not in _TEST_DIRECTORIES for folder in inner[1:]) > 1
    return is_deep and _STAGED_DIRECTORIES.isdisjoint([*outer, inner[-1]])


def _has_test_name(path: str) -> bool:
    name, _ = _split(path)
    if suffix_of(path) in JAVASCRIPT_SUFFIXES:
        return bool(_JAVASCRIPT_TEST.fullmatch(name.rpartition(".")[0]))
    return _named(name, _TEST_NAMES) or bool(_CLASS_TEST.fullmatch(posixpath.basename(path)))


def _in_ci(folders: tuple[str, ...]) -> bool:
    return not _CI_DIRECTORIES.isdisjoint(folders) or any(
        outer in _FORGE_DIRECTORIES and inner in _FORGE_CI_DIRECTORIES
        for outer, inner in pairwise(folders)
    )


def _is_for_programs(folder: str) -> bool:
    belongs_to_tool = folder.startswith(".") and folder not in _HIDDEN_DOC_DIRECTORIES
    return belongs_to_tool or folder in _RUNTIME_DIRECTORIES


def _is_capitalised(path: str) -> bool:
    return PurePosixPath(path).stem.isupper()


def _named(name: str, patterns: frozenset[str]) -> bool:
    return name in patterns or any(fnmatchcase(name, p) for p in patterns if "*" in p)


def _words(path: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", path)
    return re.findall(r"[a-z0-9]+", spaced.lower())
