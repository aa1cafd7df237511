"""What a scripted fixer waits for on a real server: its first edit, and word of a regression."""

from functools import cache

from benchmarks.speed.row import Row, ratio
from benchmarks.speed.server import open_server
from benchmarks.waiting import own_project
from benchmarks.waiting.bare import bare_seconds
from benchmarks.waiting.served_runs import fix_run
from tests.support.model import applies, apply_patch, finish, plan, shell
from tests.support.repos import patch_against

REPAIR = "A repair after a regression"
FIRST_EDIT = "From the plan to the first edit"

BASE = own_project.files(suite_seconds=30)
# The longest that counts as no wait. It leaves room for the edit itself and a comment on GitHub.
_NO_WAIT_SECONDS = 2
# What is changed, the module whose tests then fail, and the share of a bare run that is allowed.
# The first share can be met only by running those tests early, and the second only by not waiting
# for the rest.
_REGRESSIONS = {
    "the broken tests are named after the module, and last": (
        {"shop/zones.py": "def price(count):\n    return count * 3\n"},
        "zones",
        0.5,
    ),
    "they have another name, and are a third of the way in": (
        {"shop/rounding.py": "def whole(amount):\n    return round(amount, -1)\n"},
        own_project.ROUNDED,
        0.67,
    ),
}


@cache
def _bare_seconds():
    with own_project.open_locally(BASE) as (bench, checkpoint, commit):
        return bare_seconds(bench.verifier.executor(), checkpoint.tree_of(commit))


def measure_first_edit():
    with open_server() as server:
        server.model.script = [
            plan(files=["shop/zones.py"]),
            shell("echo '# By zone.' >>shop/zones.py && echo Edited"),
            finish("needs_human"),
        ]
        fix_run(server, server.hub.create_repository("acme/edit", BASE))
        planned, _, edited = server.model.requests
    if "Edited" not in edited.results[-1]:
        raise RuntimeError(f"The edit failed: {edited.results[-1]}")
    waited = edited.received - planned.answered
    print(f"  {waited:.2f} s")
    bare, target = _bare_seconds(), f"no wait (≤ {_NO_WAIT_SECONDS} s)"
    cells = (f"{waited:.2f} s", f"{bare:.1f} s", f"{waited / bare:.2f}x", target)
    return [Row(FIRST_EDIT, *cells, waited <= _NO_WAIT_SECONDS)]


def measure_repairs():
    rows, bare = [], _bare_seconds()
    with open_server() as server:
        repository = server.hub.create_repository("acme/repair", BASE)
        # A real fixer works for minutes, by which time the base's results are there. This one
        # takes no time, so a sound fix comes first.
        server.model.script = applies(patch_against(BASE, own_project.fix(BASE)))
        if (verdict := fix_run(server, repository).verdict) != "proven":
            raise RuntimeError(f"The sound fix is {verdict}.")
        for case, (change, broken, most) in _REGRESSIONS.items():
            waited = _seconds_to_rejection(server, repository, change, broken)
            print(f"  {waited:.1f} s where {case}")
            rows.append(ratio(f"{REPAIR}: {case}", waited, bare, "s", most))
    return rows


def _seconds_to_rejection(server, repository, regression, broken):
    change = own_project.fix(BASE) | regression
    server.model.script = [
        plan(files=list(change)),
        apply_patch(patch_against(BASE, change)),
        finish(),
        finish("needs_human"),
    ]
    run = fix_run(server, repository)
    finished, told = server.model.requests[-2:]
    if run.verdict != "rejected" or f"tests/test_{broken}.py" not in told.last:
        raise RuntimeError(f"The fixer was not told of the regression, which is {run.verdict}.")
    return told.received - finished.answered
