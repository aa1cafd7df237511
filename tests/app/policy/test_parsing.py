import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.policy import Policy, PolicyError, parse_policy, read_policy
from sandbox.checkpoint import SYMLINK, File
from tests.support.repos import commit_files

TEXT = """\
environment:
  image: python:3.13  # café
  packages: [pytest, "sh<2"]
  setup: make deps
  workdir: ./backend/
  env: {TZ: UTC, PYTHON: 3.10, UMASK: 022, CI: true, COUNTRY: NO, EMPTY: }
checks:
  test: |
    make build
    make test
  timeout: 60
risk:
  rules: {paths: billing/}
permissions:
  rules:
    - {action: deny, command: curl}
budget:
ci: {hold: no}
"""


def parse(text):
    return parse_policy(text.encode(), "p.yml")


def test_values_arrive_as_they_were_typed():
    policy = parse(TEXT)
    assert policy.environment.model_dump(exclude_defaults=True) == {
        "image": "python:3.13",
        "packages": ["pytest", "sh<2"],
        "setup": ["make deps"],
        "workdir": "backend",
        "env": {"TZ": "UTC", "PYTHON": "3.10", "UMASK": "022", "CI": "true", "COUNTRY": "NO"}
        | {"EMPTY": ""},
    }
    assert (policy.checks.test, policy.checks.timeout) == ("make build\nmake test", 60)
    assert (policy.risk.rules[0].paths, policy.risk.rules[0].level) == (["billing/"], "high")
    assert policy.permissions.rules[0].command == ["curl"]
    assert (policy.budget.dollars, policy.ci.hold) == (3, False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_however_it_was_saved(encoding, newline):
    assert parse_policy(TEXT.replace("\n", newline).encode(encoding)) == parse(TEXT)


@pytest.mark.parametrize(
    "text", ["", "\ufeff", "# none\n", "---\n", "{}", "checks:\nrisk: ~\n---\n"]
)
def test_an_empty_file_is_the_defaults(text):
    assert parse(text) == Policy()


def test_text_copied_from_a_web_page():
    assert parse(TEXT.replace(" ", "\xa0")) == parse(TEXT)


def test_no_setup_is_not_detected_setup():
    assert parse("environment: {setup: []}").environment.setup == []
    assert parse("environment: {setup: }").environment.setup is None


def test_anchors_and_merges():
    policy = parse("risk:\n rules:\n - &a {paths: &p [x], level: medium}\n - {<<: *a, paths: y}")
    assert [(rule.paths, rule.level) for rule in policy.risk.rules] == [
        (["x"], "medium"),
        (["y"], "medium"),
    ]


def test_it_survives_being_stored():
    for policy in (Policy(), parse(TEXT)):
        assert Policy.model_validate_json(policy.model_dump_json()) == policy


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("checks:\n  tset: x", 2, "unknown key `checks.tset`. Did you mean `test`?"),
        ("\nenviroment:", 2, "unknown key `enviroment`. Did you mean `environment`?"),
        ("approval:\n  Expires-Hours: 1", 2, "Did you mean `expires_hours`?"),
        ("checks:\ntest: x", 2, "unknown key `test`. Did you mean `checks.test`?"),
        ("ci:\n  zzz: 1", 2, "unknown key `ci.zzz`. The keys here: hold, repair_rounds."),
        ("risk:\n rules:\n - path: x", 3, "`risk.rules[0].path`. Did you mean `paths`?"),
        ("risk:\n rules:\n - level: high", 3, "`risk.rules[0].paths`: is required."),
        ("label: a\nlabel: b", 2, "`label` is already set on line 1."),
        ("checks:\n\n  timeout: 15m", 3, "`checks.timeout`: should be a valid integer"),
        ("budget:\n  dollars: -1", 2, "`budget.dollars`: should be greater than 0."),
        ("approval:\n  plan: often", 2, "should be 'always', 'risky' or 'never'."),
        ("environment:\n  workdir: ../x", 2, "must be a relative path inside the repository."),
        ("environment:\n  env: {A-B: 1}", 2, "'A-B' is not a valid variable name."),
        ("risk:\n  thresholds: {high: 5}", 2, "medium (10) must not be above high (5)."),
        ("checks:\n  lint: false", 2, "`checks.lint` takes text and cannot be switched off."),
        ("checks:\n  test: [a, b]", 2, "`checks.test` takes one value, not a list."),
        ("environment:\n setup:\n - echo a: b", 3, "not keys. Put the value in quotes."),
        ("checks: pytest", 1, "`checks` should hold `key: value` lines."),
        ("- a", 1, "the file should hold `key: value` lines."),
        ("checks:\n\ttest: x", 2, "Use spaces, not tabs."),
        ("```yaml\nlabel: a\n```", 1, "Remove the Markdown backticks."),
        ("protected:\n- *.lock", 2, "YAML reads a leading * as an alias."),
        ("protected:\n- '!a'", 2, "a pattern cannot start with !."),
        ("label: !!python/name:os.getcwd", 1, "YAML reads a leading ! as a tag."),
        ("\nprotected: [a,\n\n b\n", 2, "this is not valid YAML"),
        ("label: a\n---\nlabel: b", 3, "a second document starts here."),
        ("\nlabel: \x07", 2, "there is a control character."),
        ('\nlabel: "\\U99999999"', 2, "a backslash escape names no character."),
        ('environment:\n env: {A: "\\ud800"}', 2, "a backslash escape names no character."),
        ("protected: " + "[" * 600, 1, "nested too deeply."),
        ("checks: &a {<<: *a}", 1, "nested too deeply."),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_names_its_line(text, line, message):
    with pytest.raises(PolicyError) as error:
        parse(text)
    assert str(error.value).startswith(f"p.yml, line {line}: ")
    assert message in str(error.value)


def test_bombs_and_foreign_bytes_are_refused():
    bomb = "risk: {rules: [&r {paths: [&x x" + ", *x" * 200 + "]}" + ", *r" * 200 + "]}"
    with pytest.raises(PolicyError, match="over 10,000 values"):
        parse(bomb)
    with pytest.raises(PolicyError, match="the limit is 100,000"):
        parse("#" * 100_001)
    with pytest.raises(PolicyError, match="line 2: save the file as UTF-8"):
        parse_policy(b"\nlabel: caf\xe9")


WORDS = [*TEXT.split(), *"\n\n :-[]{},&*!?|>'\"%\\", "\n  ", "&a ", "*a", "<<: ", "~", '"\\ud800"']


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.integers(0, len(TEXT)), st.integers(0, 9), st.lists(st.sampled_from(WORDS), max_size=4))
def test_any_damage_gives_a_storable_policy_or_a_policy_error(at, cut, words):
    with contextlib.suppress(PolicyError):
        policy = parse(TEXT[:at] + "".join(words) + TEXT[at + cut :])
        assert Policy.model_validate_json(policy.model_dump_json()) == policy


def test_finding_the_file_in_a_commit(checkpoint):
    def read(files):
        return read_policy(checkpoint, commit_files(checkpoint, files))

    short, long = ".github/proofpatch.yml", ".github/proofpatch.yaml"
    assert read({"README": ""}) == Policy()
    assert read({long: "label: go"}).label == "go"
    with pytest.raises(PolicyError, match="Keep one"):
        read({short: "", long: ""})
    with pytest.raises(PolicyError, match="not a link"):
        read({short: File(b"../policy.yml", SYMLINK)})
