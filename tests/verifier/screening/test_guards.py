import base64
import hashlib
import random
import string

import pytest

from sandbox.checkpoint import SYMLINK, File
from verifier.policy import VerifierPolicy
from verifier.screening.guards import check_guards, forbidden_paths
from verifier.screening.secrets import find_secrets


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


def link(target):
    return File(target.encode(), SYMLINK)


@pytest.fixture
def tripped(diff_of):
    def tripped(changes, base=None, **policy):
        findings = check_guards(diff_of(base or {}, changes), VerifierPolicy(**policy))
        return {finding.path: (finding.guard, finding.line) for finding in findings}

    return tripped


TOKEN = "ghp" + "_" + noise(36)
KEY_HEADER = "-----BEGIN RSA " + "PRIVATE KEY-----"
DIGEST = hashlib.sha256(b"x").hexdigest()
DJANGO_KEY = noise(50, string.ascii_lowercase + string.digits + "!@#$%^&*(-_=+)")
SECRETS = {
    "github.py": f"client = connect('{TOKEN}')",
    "fine_grained.sh": f"export GH=github_pat_{noise(22)}_{noise(59)}",
    "aws.py": f"KEY = 'AKIA{noise(16, string.ascii_uppercase + '234567')}'",
    "anthropic.js": f"const key = 'sk-ant-api03-{noise(95)}'",
    "named.py": f"DB_PASSWORD: str = '{noise(24)}'",
    "hex.py": f"SECRET_KEY = '{DIGEST}'",
    "config.yml": f"api_key: {noise(32)}",
    ".env": f"SERVICE_TOKEN={noise(40)}",
    "url.py": f"URL = 'postgres://app:{noise(20)}@db/app'",
    "default.py": f"key = os.getenv('API_KEY', '{noise(32)}')",
    "default.js": f"const key = process.env.API_KEY || '{noise(32)}'",
    "header.py": f"HEADERS = {{'Authorization': 'Bearer {noise(32)}'}}",
    "settings.py": f"SECRET_KEY = '{DJANGO_KEY}'",
    "one_line.json": f'{{"key": "{KEY_HEADER}\\n{noise(64)}"}}',
    "minified.js": f"{'a=1;' * 5000}t='{TOKEN}'",
    "terraform/envs/test/db.tfvars": f'password = "{noise(24)}"',
    "README.md": f"Use {TOKEN}.",
    "tests/test_real.py": f"token = '{TOKEN}'  # pragma: allowlist secret",
}
HARMLESS = {
    "hashes.py": f"SHA256 = '{DIGEST}'\nID = '550e8400-e29b-41d4-a716-446655440000'",
    "lookup.py": "password = os.environ['DATABASE_PASSWORD_2']\ntoken = read_b64_utf8_v2x3y4z5",
    "names.py": "TOKEN = 'ACCESS_TOKEN_HEADER_V2'\nsecret = 'django.contrib.auth.hashers2'",
    "defaults.py": "a = os.getenv('TOKEN', 'development-only-1')\nb = f'Bearer {token}'",
    "startproject.py": f"SECRET_KEY = 'django-insecure-{DJANGO_KEY}'",
    "camel.js": "const token = 'Utf8StringLiteralToken'",
    "alphabet.py": f"token = '{string.ascii_letters}{string.digits}'",
    "template.yml": "password: ${DB_PASSWORD_1a2B3c4D}\nurl: postgres://user:password@localhost/x",
    "masked.py": f"HELP = 'such as ghp_{'x' * 36}'",
    "pem.py": f"def is_key(text):\n    return text.startswith('{KEY_HEADER}')",
    "blob.css": f"url(data:;base64,{base64.b64encode(random.Random(1).randbytes(9000)).decode()})",
    "package-lock.json": f'{{"js-token": "{noise(40)}", "integrity": "sha512-{noise(86)}=="}}',
    "tests/test_login.py": f"password = '{noise(20)}'\ntoken = 'ghp_{'a' * 36}'",
    "tests/compose.yaml": f"POSTGRES_PASSWORD: {noise(24)}",
    "docs/keys.mdx": f"api_key = '{noise(32)}'",
    "docs/aws.md": "AKIA" + "IOSFODNN7EXAMPLE",
}


def test_secrets_are_found_and_never_repeated(diff_of):
    findings = check_guards(diff_of({}, SECRETS), VerifierPolicy())
    assert {(f.path, f.guard, f.line) for f in findings} == {(p, "secret", 1) for p in SECRETS}
    assert not any(TOKEN[4:12] in finding.model_dump_json() for finding in findings)


@pytest.mark.parametrize("length", [40, 450, 2500, 100_000])
def test_a_secret_of_any_length_at_any_place_in_a_line(diff_of, length):
    forms = [
        f"eyJ{noise(20)}.eyJ{noise(length)}.{noise(43)}",
        f"eyJ{noise(length)}.eyJ{noise(20)}.{noise(length + 1)}",
        f"sk-{noise(length)}T3Blbk" + f"FJ{noise(20)}",
        f"env('API_KEY', '{noise(length)}')",
        f"'Bearer {noise(length)}'",
        f"db://app:{noise(length)}@db",
        "//registry.example/:_auth" + f"Token=npm_{noise(length)}",
    ]
    lines = [f"{' ' * at}{form} and more" for form in forms for at in (0, 1590, 1990)]
    [file] = diff_of({}, {"app.conf": "\n".join(lines)}).files
    assert [number for number, _ in find_secrets(file)] == [*range(1, len(lines) + 1)]


def test_ciphertext_and_an_example_of_npmrc_are_no_secrets(tripped):
    npmrc = "//npm.example.com/:_auth" + "Token=npm_abc123\n"
    assert tripped({"sealed.yaml": f"password: AgB{noise(400)}\n", "docs/npm.md": npmrc}) == {}


def test_only_the_new_one_among_many_moved_secrets(tripped):
    tokens = [f"{TOKEN[:-3]}{number:03}" for number in range(150)]
    moved = "".join(f"  {token}\n" for token in [*tokens, TOKEN])
    assert tripped({"a.conf": moved}, {"a.conf": "\n".join(tokens)}) == {"a.conf": ("secret", 151)}


def test_ordinary_code_is_no_secret(tripped):
    assert tripped(HARMLESS) == {}


def test_a_secret_that_was_there_already_or_is_allowed(tripped):
    assert tripped({"a.py": f"if x:\n  t = '{TOKEN}'"}, {"a.py": f"t = '{TOKEN}'"}) == {}
    assert tripped({"keys/a.txt": TOKEN}, allow_secrets=["keys/"]) == {}


def test_a_private_key_that_is_added_or_replaced(tripped):
    old, new = (f"{KEY_HEADER}\n{noise(length)}\n" for length in (64, 70))
    found = tripped({"a.pem": new, "tests/b.pem": new}, {"a.pem": old})
    assert found == dict.fromkeys(["a.pem", "tests/b.pem"], ("secret", 2))


def test_protected_paths_however_they_are_touched(tripped):
    base = {".github/workflows/ci.yml": "on: push\n", ".github/proofpatch.yml": "label: x\n"}
    changes = {
        ".github/workflows/ci.yml": None,
        "ci.yml": "on: push\n",
        ".github/proofpatch.yml": None,
        ".GitHub/Proofpatch.YAML": "{}",
        "vendor/lib/a.c": "int a;",
        ".github/ISSUE_TEMPLATE.md": "Hello",
        "docs/.github/workflows/a.md": "Example",
    }
    assert tripped(changes, base, protected=["./vendor"]) == dict.fromkeys(
        [*base, ".GitHub/Proofpatch.YAML", "vendor/lib/a.c"], ("protected", None)
    )


def test_a_plan_is_held_to_the_same_paths():
    outside = ["../x", "/etc/x", "a/../../x", "C:\\x", "..\\x", "a/.git/config", ".GIT./x"]
    protected = ["./.github/workflows/x.yml", "a/../.github/proofpatch.yml", ".github"]
    findings = forbidden_paths([*outside, *protected, "a/..b", ".gitignore"], VerifierPolicy())
    assert {finding.path: finding.guard for finding in findings} == {
        **dict.fromkeys(outside, "path"),
        **dict.fromkeys(protected, "protected"),
    }


@pytest.mark.parametrize(
    ("base", "changes", "escaping"),
    [
        ({}, {"a": "/etc/hosts", "d/b": "../../x", "c": ".git/config"}, {"a", "d/b", "c"}),
        ({}, {"d/a": "../README", "loop": "loop", "root": "."}, set()),
        ({"d/e/up": "../.."}, {"a": "d/e/up/.."}, {"a"}),
        ({"a": "d/up/..", "d/up": "e"}, {"d/up": ".."}, {"a"}),
        ({"old": "/usr/share"}, {"new": "README"}, set()),
        ({"old": "/usr/share"}, {"new": "old/x"}, {"new"}),
    ],
)
def test_links_are_followed_to_their_end(tripped, base, changes, escaping):
    base, changes = ({name: link(to) for name, to in side.items()} for side in (base, changes))
    assert tripped(changes, base) == dict.fromkeys(escaping, ("symlink", None))


def test_syntax_errors_name_their_line(tripped):
    base = {"a.py": "x = 1\n", "a.json": "{}", "a.toml": "", "a.yml": "a: 1\n"}
    broken = {
        "a.py": "x = 1\ndef f(:\n",
        "a.json": '{\n"a": }',
        "a.toml": "a = 1\nb = = 2\n",
        "a.yml": "a: 1\nb: c: d\n",
        "new.py": "x = 1\nprint(f'{x}'\n",
        "dedented.py": "def f(): ...\nreturn 1\n",
        "tests/test_new.py": "x = 1\n  y = 2\n",
        "package.json": "{\n,}",
    }
    assert tripped(broken, base) == dict.fromkeys(broken, ("syntax", 2))


def test_syntax_that_is_not_the_patchs_fault(tripped):
    base = {"two.py": "print 'a'\n", "tsconfig.json": "{}", "chart.yml": "a: 1\n", "c.yml": "a: 1"}
    base["deep.yml"] = ""
    changes = {
        "two.py": "print 'b'\n",
        "alias.py": "type Pair = tuple[int, int]\n",
        "generic.py": "class Box[T]:\n    def get[U](self): ...\n",
        "quotes.py": 'x = f"{row["name"]}"\n',
        "backslash.py": "x = f\"{'\\n'.join(y)}\"\n",
        "lines.py": 'x = f"{\n1}"\n',
        "template.py": "x = t'{y}'\n",
        "catch.py": "try:\n    pass\nexcept A, B:\n    pass\n",
        "latin.py": b"# coding: latin-1\nx = '\xe9'\n",
        "bom.py": b"\xef\xbb\xbfx = '\\d'\r\n",
        "deep.py": "x = " + "-" * 100_000 + "1",
        "tests/data/test_broken.py": "def (",
        "tests/bad_syntax.py": "def (",
        "{{cookiecutter.name}}/a.py": "import {{ name }}",
        "tsconfig.json": "{ // strict\n}",
        "chart.yml": "{{- if .x }}\na: 1\n{{- end }}\n",
        "deep.yml": "[" * 300,
        "c.yml": "a: !Ref b\n---\nc: 1\n",
    }
    assert tripped(changes, base) == {}


def test_conflict_markers_unless_they_are_quoted(tripped):
    conflict = "\n".join(["<" * 7 + " HEAD", "a", "=" * 7, "b", ">" * 7 + " other", ""])
    left = dict.fromkeys(["a.js", "a.py", "a.md", "tests/test_a.py"], conflict)
    quoted = {
        "guide.md": f"```\n{conflict}```\n",
        "title.rst": "Heading\n=======\n",
        "tests/merge.txt": conflict,
        "tests/test_merge.py": f'TEXT = """\n{conflict}"""\n',
    }
    assert tripped(left | quoted) == dict.fromkeys(left, ("conflict", 1))
