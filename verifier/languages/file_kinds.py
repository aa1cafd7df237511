"""What kind of file a path names. Only the name is looked at."""

import posixpath
import re
from itertools import pairwise
from pathlib import PurePosixPath

from verifier.languages.other import SHELL_SUFFIXES
from verifier.languages.registry import LANGUAGES, language_of
from verifier.patch.paths import any_of, names, suffix_of

_CODE_SUFFIXES = {suffix for language in LANGUAGES for suffix in language.suffixes}
_TEST_SETTINGS = "|".join(language.test_settings for language in LANGUAGES)
_LINT_SETTINGS = "|".join(language.lint_settings for language in LANGUAGES)
_MANIFESTS = "|".join(language.manifests for language in LANGUAGES)
_LOCK_FILES = "|".join(language.lock_files for language in LANGUAGES)

_PROSE_SUFFIXES = names(".md .markdown .mdx .rst .adoc .asciidoc .rdoc .textile")
_ILLUSTRATION_SUFFIXES = names(".png .jpg .jpeg .gif .webp .svg .ico .pdf")
_CONFIG_SUFFIXES = names(""".toml .ini .cfg .conf .yml .yaml .json .jsonc .json5 .properties
    .env .mk .cmake""")

_DOC_DIRECTORIES = names("doc docs documentation changelog changelog.d newsfragments")
# These count only at the root. Deeper down, they may be a package or a Django app.
_TOP_DOC_DIRECTORIES = names("changes news")
_DOC_NAMES = names("""readme license licence copying notice authors contributors contributing
    changelog changes history news maintainers thanks credits""")
# Text in these directories is read by the program, not by a person.
_RUNTIME_DIRECTORIES = names("templates prompts fixtures")
# Any other hidden directory belongs to a tool, which is taken to read what is in it.
_HIDDEN_DOC_DIRECTORIES = names(".github .gitlab .gitea .forgejo .changeset .changes .changelog")

_INSTRUCTION_NAMES = any_of("""agents.md agents.*.md claude.md claude.*.md gemini.md skill.md
    copilot-instructions.md *.instructions.md *.prompt.md *.agent.md *.chatmode.md *.mdc
    .cursorrules .windsurfrules .clinerules .roorules* .roomodes .rules .goosehints .mcp.json
    .aider.conf.yml opencode.json opencode.jsonc""")
# In lower case and below the root, these are more likely pages of a manual.
_CAPITALISED_INSTRUCTION_NAMES = names("agent.md conventions.md crush.md qwen.md warp.md")
_AGENT_DIRECTORIES = names(""".agent .agents .amazonq .augment .claude .claude-plugin .clinerules
    .codex .continue .cursor .devin .factory .gemini .goose .junie .kilocode .kiro .opencode
    .openhands .qwen .roo .trae .windsurf""")
_GITHUB_AGENT_DIRECTORIES = names("agents chatmodes hooks instructions prompts skills")
# Outside the documentation, prose in these is a skill's or a plugin's.
_PLUGIN_DIRECTORIES = names("skills agents commands rules")

_TEST_DIRECTORIES = names("""test tests __tests__ __mocks__ __snapshots__ __fixtures__ testdata
    test_data test-data unittests unit_tests integration_tests testsuite e2e""")
# Deeper down, these are usually part of the product: numpy/testing, openapi/spec.
_TOP_TEST_DIRECTORIES = names("testing spec t cypress")
# Among the tests, a folder with one of these words in its name holds their input.
_FIXTURE_WORDS = names("""fixture fixtures testdata example examples sample samples cases testcases
    corpus expected golden goldens snapshots mocks""")
# So does a folder with one of these words, unless it is part of a deployment environment.
_DATA_WORDS = names("data resources assets files input inputs")
_TEST_SUPPORT = re.compile(
    r"(?i)(.*/)?(setup[-_.]?tests?|tests?[-_.]?(setup|utils?|helpers?))\.\w+"
    r"|.*\.(egg|dist)-info/entry_points\.txt|.*\.(golden|expected|approved)(\.\w+)?"
    r"|(.*/)?test_?(utils?|helpers?)/.*\.go"
    r"|(fixtures|goldens?|snapshots|expected|test[-_]?(files|fixtures|cases|vectors|utils|helpers))/.*"
)
# On the JVM this folder decides, whatever the packages and classes in it are called.
_SOURCE_SET = re.compile(
    r"(?:^|/)src/(main|it|[^/]*test|testfixtures)/(?:java|kotlin|scala|groovy|resources)(?:/|$)"
)
_CLASS_TEST = re.compile(r".*[a-z0-9]Tests?\.(java|kt|scala|cs|php|swift)")

_CONFIG_NAMES = any_of("""makefile gnumakefile justfile cmakelists.txt manifest.in *.config.*
    settings.py""")

_CI_DIRECTORIES = names(""".circleci .buildkite .ci .woodpecker .devcontainer .tekton .teamcity
    .semaphore .azure-pipelines""")
_FORGE_DIRECTORIES = names(".github .gitlab .gitea .forgejo")
_FORGE_CI_DIRECTORIES = names("workflows actions scripts ci")
# YAML in these describes a deployment, however deep they are.
_DEPLOYMENT_DIRECTORIES = names("""deploy deployment deployments infra infrastructure helm charts
    k8s kustomize overlays""")
_TOP_INFRASTRUCTURE_DIRECTORIES = names("""ci deploy deployment deployments infra infrastructure
    terraform helm k8s kubernetes ansible docker""")
# In one of these, a folder called test is an environment or a job.
_STAGED_DIRECTORIES = (
    _CI_DIRECTORIES
    | _FORGE_DIRECTORIES
    | _DEPLOYMENT_DIRECTORIES
    | _TOP_INFRASTRUCTURE_DIRECTORIES
    | names("env envs environment environments live stages stacks clusters vars variables")
)
_INFRASTRUCTURE_NAMES = any_of("""dockerfile dockerfile.* *.dockerfile containerfile compose.y*ml
    compose.*.y*ml docker-compose*.y*ml *.tf *.tfvars *.bicep jenkinsfile .gitlab-ci.yml .travis.yml
    azure-pipelines*.yml appveyor.yml .appveyor.yml bitbucket-pipelines.yml .drone.yml
    cloudbuild.y*ml action.y*ml dependabot.y*ml fly.toml procfile vercel.json netlify.toml
    serverless.y*ml chart.yaml kustomization.y*ml nginx.conf codeowners .pre-commit-config.yaml
    *.tf.json *.tfvars.json *.tofu terragrunt.hcl .terraform.lock.hcl *.pkr.hcl docker-bake.hcl
    pulumi.y*ml pulumi.*.y*ml helmfile.y*ml skaffold.y*ml buildspec*.y*ml *.gitlab-ci.yml
    jenkinsfile.* .cirrus.yml .readthedocs.y*ml wrangler.toml""")

_MIGRATION_DIRECTORIES = names("migrations migration migrate alembic flyway liquibase")
_MIGRATION_NAMES = any_of("schema.sql structure.sql schema.rb *.prisma alembic.ini")
_PERSISTENCE_WORDS = names("db database databases orm dao persistence")

# Whole words of a path. "token", "session" and "key" alone are as common in parsers and clients.
_SECURITY_WORDS = names("""auth authn authz authentication authenticate authenticator authorization
    authorisation authorize authorise authorizer oauth oauth1 oauth2 oidc openid saml sso jwt jws
    jwk ldap login logout signin password passwords passwd credential credentials secret secrets
    security permission permissions acl acls rbac csrf xsrf cors crypto cryptography encrypt
    encryption decrypt cipher ciphers hmac tls ssl signing signer sanitize sanitizer sanitise
    sanitiser mfa totp 2fa webauthn keychain keystore sudoers""")
_SECURITY_PHRASES = re.compile(
    r"\b(api keys?|(access|refresh|bearer|session|api) tokens?|access control|o auth\d?|sign in)\b"
)
_KEY_NAMES = any_of("*.pem *.key *.p12 *.pfx *.jks .env .env.* .htpasswd .htaccess")


def is_docs(path: str) -> bool:
    """Text or pictures for people. Some are also programs: see `is_code_document`."""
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
    """A file that a coding agent, ours or another, obeys or takes its settings from."""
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
    if source_set := _SOURCE_SET.search("/".join(outer)):
        return source_set[1] != "main"
    if not inner:
        is_numbered_migration = name[:1].isdigit() and is_migration(path)
        return _has_test_name(path) and not is_numbered_migration
    if not _is_stage(outer, inner) or _has_test_name(path):
        return True
    # Code here may be a test's helper, which the four trees must move together with the test.
    return suffix_of(path) in _CODE_SUFFIXES - SHELL_SUFFIXES or not is_infrastructure(path)


def is_test_support(path: str) -> bool:
    """Likely set-up or expected output of the tests. It is too weak a sign to lower a risk."""
    return bool(_TEST_SUPPORT.fullmatch(path))


def is_test_config(path: str) -> bool:
    """Can change how tests are run. Includes files with other jobs too, such as pyproject.toml."""
    return _named(_split(path)[0], _TEST_SETTINGS)


def is_lint_config(path: str) -> bool:
    """Settings of a linter or a type checker."""
    return _named(posixpath.basename(path), _LINT_SETTINGS)


def is_lock_file(path: str) -> bool:
    return _named(_split(path)[0], _LOCK_FILES)


def is_manifest(path: str) -> bool:
    """Declares dependencies or where they come from. Lock files count."""
    return _named(_split(path)[0], _MANIFESTS) or _is_package_list(path) or is_lock_file(path)


def declares_dependencies(path: str) -> bool:
    """A manifest that is not a fixture of the tests. A list of what the tests need counts."""
    return _is_package_list(path) or (is_manifest(path) and not is_test(path))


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
    if language_of(path).has_packages_named_after_tools:
        in_folder = folders[:1] in (("deploy",), ("infra",))
        return folders[:1] == ("ci",) or (in_folder and not _has_test_name(path))
    in_folder = bool(folders) and folders[0] in _TOP_INFRASTRUCTURE_DIRECTORIES
    deployed = suffix in (".yml", ".yaml") and not _DEPLOYMENT_DIRECTORIES.isdisjoint(folders)
    named = _named(name, _INFRASTRUCTURE_NAMES)
    return (in_folder or deployed or named) and not _has_test_name(path)


def is_workflow(path: str) -> bool:
    """Of GitHub Actions. A file or link named .github counts, as it would take their place."""
    normal = posixpath.normpath(path).lower()
    return normal == ".github" or f"{normal}/".startswith(".github/workflows/")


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


def _is_package_list(path: str) -> bool:
    return any(language.is_package_list(path) for language in LANGUAGES)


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
    named = _named(_split(path)[0], language_of(path).test_names)
    return named or bool(_CLASS_TEST.fullmatch(posixpath.basename(path)))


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


def _named(name: str, pattern: str) -> bool:
    return bool(re.fullmatch(pattern, name))


def _words(path: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", path)
    return re.findall(r"[a-z0-9]+", spaced.lower())
