import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sandbox.checkpoint import SYMLINK, File
from verifier.patch.diff import Diff
from verifier.policy import RiskPolicy
from verifier.screening.dependencies import changes_dependencies
from verifier.screening.risk import RULES, assess, predict

LEVELS = ["low", "medium", "high"]
PROJECT = '[project]\nversion = "1"\ndependencies = ["a"]\n'
TEST = "def test_a():\n    assert a()\n    assert b()\n"
FEWER = TEST.replace("assert b", "# assert b")

# path: (before, after, level, the rules that explain it)
CHANGES = {
    "README.md": ("a", "b\n" * 2000, "low", "docs"),
    "docs/auth/login.png": (None, b"\0", "low", "docs"),
    "parser/tokens.py": ("X = 1", "X = 2", "medium", "source"),
    "author.py": ("def a(): 1", "def a(): 2", "medium", "source"),
    "tests/test_auth.py": (None, "import os\nos.system('ls')", "medium", "tests"),
    "pkg/words.txt": ("a", "b", "medium", "other"),
    "ruff.toml": ("", "a = 1", "medium", "configuration"),
    "v/pyproject.toml": (PROJECT, PROJECT.replace('"1"', '"2"'), "medium", "configuration"),
    "d/pyproject.toml": (PROJECT, "", "high", "dependencies configuration"),
    "auth/views.py": ("x = 3", "x = 4", "high", "security source"),
    "db/migrations/0002.py": (None, "x = 5", "high", "migration source"),
    "db/query.py": ("x = 6", "x = 7", "medium", "persistence source"),
    "Dockerfile": ("FROM a", "FROM b", "high", "infrastructure other"),
    ".github/actions/test/action.yml": ("a: 1", "a: 2", "high", "infrastructure configuration"),
    "terraform/envs/test/main.tf": ("a = 1", "a = 2", "high", "infrastructure other"),
    "tests/compose.yaml": ("b: 1", "b: 2", "high", "infrastructure tests"),
    "tests/fixtures/Dockerfile": ("FROM c", "FROM d", "medium", "tests"),
    "docs/AGENTS.md": ("Use tabs.", "Use spaces.", "medium", "instructions"),
    "tools/release/SKILL.md": (None, "Cut one.", "medium", "instructions"),
    "docs/auth/login.mdx": ("c", "fetch(d)\n" * 2000, "medium", "source"),
    "docs/team.md": ("e", "<script setup>\nf()\n</script>", "medium", "source"),
    "big.py": (None, "x = 8\n" * 1500, "high", "size source"),
    "model.bin": (None, b"\0\1", "medium", "binary other"),
    "api.py": ("def gone(): 1\ndef kept(): 1", "def kept(): 1", "medium", "public-names source"),
    "run.py": ("", "from subprocess import run as go\ngo(x)", "high", "calls source"),
    "tests/test_less.py": (TEST, FEWER, "medium", "weakened-tests tests"),
    "tests/test_skip.py": (TEST, f"@pytest.mark.skip\n{TEST}", "medium", "weakened-tests tests"),
    "tests/test_off.py": (TEST, f"importorskip('a')\n{TEST}", "medium", "weakened-tests tests"),
    "tests/test_more.py": (TEST, f"{TEST}    assert c()\n", "medium", "tests"),
    "tests/gone.test.js": ("it('a', () => expect(1))", None, "medium", "weakened-tests tests"),
}  # fmt: skip


@pytest.fixture(scope="module")
def files(diff_of):
    base = {path: case[0] for path, case in CHANGES.items() if case[0] is not None}
    diff = diff_of(base, {path: case[1] for path, case in CHANGES.items()})
    return {file.path: file for file in diff.files}


def risk_of(files, paths, **policy):
    return assess(Diff(tuple(files[path] for path in paths)), RiskPolicy(**policy))


@pytest.mark.parametrize("path", CHANGES)
def test_one_file(files, path):
    risk = risk_of(files, [path])
    assert (risk.level, " ".join(reason.rule for reason in risk.reasons)) == CHANGES[path][2:]


def test_a_small_fix_with_its_test_and_a_note_is_medium(files):
    risk = risk_of(files, ["parser/tokens.py", "tests/test_more.py", "README.md"])
    assert (risk.level, risk.score) == ("medium", 15)


def test_policy_adds_rules_and_moves_thresholds(files):
    rule = {"paths": ["*.md"], "reason": "Legal text"}
    risk = risk_of(files, ["README.md"], rules=[rule])
    assert (risk.level, risk.reasons[0].text) == ("high", "Legal text")
    assert risk_of(files, ["author.py"], thresholds={"high": 15}).level == "high"


@pytest.mark.parametrize("path", ["author.py", "docs/AGENTS.md", "docs/auth/login.mdx"])
def test_no_threshold_makes_code_or_instructions_low(files, path):
    risk = risk_of(files, [path, "README.md"], thresholds={"medium": 500, "high": 900})
    assert (risk.level, risk.reasons[-1].rule) == ("medium", "floor")


@pytest.mark.parametrize(
    ("paths", "level"),
    [
        ([], "low"),
        (["./README.md"], "low"),
        (["a.py"], "medium"),
        (["docs/a.mdx"], "medium"),
        (["docs/SKILL.md"], "medium"),
        (["package.json"], "high"),
        (["envs/test/main.tf"], "high"),
        (["live/test/us-east-1/vpc/terragrunt.hcl"], "high"),
    ],
)
def test_a_plan_is_scored_by_its_names(paths, level):
    assert predict(paths, RiskPolicy()).level == level


def test_renaming_a_file_does_not_hide_what_it_was(diff_of):
    diff = diff_of({"auth.py": "x = 1\n"}, {"auth.py": None, "notes.md": "x = 1\n"})
    assert assess(diff, RiskPolicy()).level == "high"


@pytest.mark.parametrize(
    ("path", "text", "level"),
    [
        ("a.md", "```{code-cell} python\nf()\n```", "medium"),
        ("a.md", '```python exec="on"\nf()\n```', "medium"),
        ("a.md", "```js\nf()\n```\nimport Tabs from './tabs';", "medium"),
        ("a.rst", ".. jupyter-execute::\n\n   f()", "medium"),
        ("docs/a.svg", "<svg><script>f()</script></svg>", "medium"),
        ("a.md", "A `<script>` tag:\n```html\n<script>f()</script>\n```", "low"),
        ("a.md", "````md\n```{python}\nf()\n```\nimport a from 'a'\n````", "low"),
        ("a.rst", ".. code-block:: html\n\n   <script>f()</script>", "low"),
    ],
)
def test_a_document_that_runs_code_is_not_one_that_shows_it(diff_of, path, text, level):
    assert assess(diff_of({}, {path: text}), RiskPolicy()).level == level


def test_a_document_that_instructions_lead_to_is_instructions(diff_of):
    links = {
        "CLAUDE.md": "docs/alias.md",
        "docs/alias.md": "style.md",
        ".claude/skills/ship": "../../docs/ship",
        ".claude/loop": "loop",
        "CONTRIBUTING.md": "docs/contributing.md",
    }
    obeyed = ["docs/api.md", "docs/ship/steps.md", "docs/style.md", "tools/cut/notes/a.md"]
    others = ["docs/contributing.md", "tools/README.md"]
    base = {path: File(target.encode(), SYMLINK) for path, target in links.items()}
    base |= {"tools/cut/SKILL.md": "Cut one.", "web/AGENTS.md": "Follow @../docs/api.md."}
    diff = diff_of(base | dict.fromkeys(obeyed + others, "a"), dict.fromkeys(obeyed + others, "b"))
    [reason] = assess(diff, RiskPolicy()).reasons
    assert (reason.rule, reason.paths) == ("instructions", obeyed)


def reason_for(diff_of, rule, path, before, after):
    reasons = assess(diff_of({path: before}, {path: after}), RiskPolicy()).reasons
    return next((r.text.partition(": ")[2] for r in reasons if r.rule == rule), None)


@pytest.mark.parametrize(
    ("path", "before", "after", "kinds"),
    [
        ("a.py", "", "import pickle as p\np.loads(eval(x))", "deserialisation, eval"),
        ("a.py", "", "from urllib import request\nrequest.urlopen(x)", "network"),
        ("a.py", "", "from os import *\nsystem(x)", "subprocess"),
        ("a.py", "os.system(a)", "if b:\n    os.system(a, 1)", None),
        (
            "a.py",
            "",
            "ast.literal_eval(x)\nm.eval()\nyaml.load(x, yaml.SafeLoader)  # eval(x)",
            None,
        ),
        ("a.js", "", "require('child_process')\nawait fetch(x)", "network, subprocess"),
        ("a.js", "", "pattern.exec(x)\n// eval(x)\ncache.fetch(x)", None),
    ],
)
def test_new_calls(diff_of, path, before, after, kinds):
    assert reason_for(diff_of, "calls", path, before, after) == kinds


@pytest.mark.parametrize(
    ("path", "before", "after", "names"),
    [
        ("a.py", "class A:\n def b(s): 1\n def _c(s): 1", "class A: 1", "A.b"),
        ("a.py", "class A:\n def b(s): 1\nLIMIT = 1", "", "A, LIMIT"),
        ("a.py", "import os\ndef moved(): 1", "from .b import moved", None),
        ("p/__init__.py", "from .a import b, c", "from .a import b", "c"),
        ("p/__init__.py", "from p.a import b\nfrom os import c", "", "b"),
        ("a.py", "A, B = 1, 2", "A = 1", "B"),
        ("a.ts", "export function a() {}\nexport { b, c as d }", "export { b }", "a, d"),
        ("a.js", "module.exports = { a, b: c }", "exports.a = 1", "b"),
    ],
)
def test_removed_names(diff_of, path, before, after, names):
    assert reason_for(diff_of, "public-names", path, before, after) == names


def test_only_what_gets_installed_is_a_dependency_change(diff_of):
    setup = "DEPS = ['a']\nsetup(version='1', install_requires=DEPS)"
    config = "[metadata]\nversion = 1\n[options]\ninstall_requires = a\n"
    package = '{"version": "1", "dependencies": {"a": "^2"}}'
    tox = "[testenv]\ndeps =\n  a1: a<2\n"
    manifests = {
        "setup.py": (setup, setup.replace("1", "2"), setup.replace("'a'", "'b'")),
        "setup.cfg": (config, config.replace("1", "2"), config.replace("= a", "= b")),
        "package.json": (package, package.replace("1", "2"), package.replace("^2", "^3")),
        "requirements.txt": ("a\nb\n", "b  # why\r\na\n", "a\nb>1\n"),
        "pyproject.toml": (PROJECT, PROJECT + "[tool.ruff]\n", "not toml"),
        "uv.lock": ("a", "a", "b"),
        "tox.ini": (tox, tox + "  a2: a<3\n[pytest]\n", tox + "  b\n"),
    }
    base, harmless, real = ({k: v[i] for k, v in manifests.items()} for i in range(3))
    fixture = {"tests/fixtures/package.json": package}
    assert changes_dependencies(diff_of(base, harmless | fixture)) == []
    assert changes_dependencies(diff_of(base, real)) == sorted(manifests)


policies = st.fixed_dictionaries(
    {
        "thresholds": st.lists(st.integers(0, 150), min_size=2, max_size=2).map(
            lambda pair: {"medium": min(pair), "high": max(pair)}
        ),
        "rules": st.sampled_from([[], [{"paths": ["docs/"], "level": "medium"}]]),
    }
)
SMALL = [path for path in CHANGES if path != "big.py"]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.sampled_from(SMALL), unique=True, min_size=1), policies)
def test_order_is_irrelevant_and_one_more_file_never_lowers_the_level(files, paths, policy):
    whole, fewer = risk_of(files, paths, **policy), risk_of(files, paths[1:], **policy)
    assert whole == risk_of(files, sorted(paths), **policy)
    assert whole.score == sum(reason.points for reason in whole.reasons) >= fewer.score
    assert LEVELS.index(whole.level) >= LEVELS.index(fewer.level)


def test_the_manual_lists_every_rule_with_its_points():
    manual = (Path(__file__).parents[3] / "docs" / "risk.md").read_text()
    listed = dict(re.findall(r"(?m)^\| `([\w-]+)` \| (\d+) \|", manual))
    assert listed == {name: str(rule.points) for name, rule in RULES.items()}


def test_a_file_that_the_install_would_now_generate_calls_for_a_new_install(diff_of):
    hook = '[tool.hatch.build.hooks.vcs]\nversion-file = "a/_version.py"\n'
    diff = diff_of({"pyproject.toml": PROJECT}, {"pyproject.toml": PROJECT + hook})
    assert changes_dependencies(diff) == ["pyproject.toml"]
