"""A project with a bug and nothing to install, whose tests report in TAP. Its runs are quick."""

import pytest

from agent.chat import Models
from tests.support.model import ScriptedModel, apply_patch, finish, plan
from tests.support.repos import patch_against


def check(name, call, expected):
    return f'[ "$({call})" = {expected} ] && echo "ok - {name}" || echo "not ok - {name}"\n'


RUNNER = """\
. ./calc.sh
echo "TAP version 13"
for file in tests/test_*.sh; do . "./$file"; done | tee /tmp/results
echo "1..$(wc -l </tmp/results)"
! grep -q "^not ok" /tmp/results
"""
FILES = {
    ".github/proofpatch.yml": "checks: {test: sh tests/run.sh}\n",
    "README.md": "Sums\n",
    "calc.sh": "add() { echo $(($1 - $2)); }\n",
    "tests/run.sh": RUNNER,
    "tests/test_zero.sh": check("adds zero", "add 1 0", 1),
}
FIXED = {"calc.sh": "add() { echo $(($1 + $2)); }\n"}
TESTED = {"tests/test_sum.sh": check("adds two", "add 1 2", 3)}
DOCUMENTED = {"README.md": "Sums of two numbers\n"}


def patch_of(files):
    return patch_against(FILES, files)


def writes(files, **planned):
    """The turns of a model that plans, writes these files and finishes."""
    return [plan(files=list(files), **planned), apply_patch(patch_of(files)), finish()]


@pytest.fixture
def scripted(monkeypatch):
    """Gives local commands a scripted model in this process, sparing litellm's import."""

    def scripted(script, tester=()):
        monkeypatch.setenv("PROOFPATCH_MODEL", "scripted")
        models = Models(ScriptedModel(script, tester))
        monkeypatch.setattr("app.local.driver.connect_models", lambda _: models)
        monkeypatch.setattr("app.local.judging.connect_models", lambda _: models)

    return scripted
