"""Reads a check's run: how it went, the cause of a failure, and what the failure points at."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Collection

from app.diagnosis.state import CheckResult, Keys
from verifier.verdict.comparison import gist
from verifier.verdict.cures import cure_for
from verifier.verdict.log_text import head, lacks_package, last_words, needs_service, tail
from verifier.verdict.service_errors import WantedService, wanted_service
from verifier.verdict.suite_run import CUT_OFF, SuiteRun

LOG_CHARACTERS = 1500
MAX_PACKAGES = 10

_FINDS_NO_TESTS = re.compile(r"(?i)\bno tests? (files )?(ran|found)|\bRan 0 tests")
_MISSING = re.compile(
    r"No module named '?(?P<python>[A-Za-z]\w*)(?![\w.])"
    r"|Cannot find (?:module|package) '(?P<node>(?:@\w[\w.-]*/)?\w[\w.-]*)['/]"
)
# Modules whose own name is somebody else's package, or nobody's.
_DISTRIBUTIONS = {
    "attr": "attrs", "bs4": "beautifulsoup4", "cv2": "opencv-python-headless",
    "dateutil": "python-dateutil", "dotenv": "python-dotenv", "git": "GitPython", "jwt": "PyJWT",
    "MySQLdb": "mysqlclient", "OpenSSL": "pyOpenSSL", "PIL": "pillow",
    "pkg_resources": "setuptools", "psycopg2": "psycopg2-binary", "sklearn": "scikit-learn",
    "yaml": "PyYAML",
}  # fmt: skip
_VARIABLES = {
    "postgres": ("POSTGRES_USER", "POSTGRES_DB"),
    "mysql": ("MYSQL_USER", "MYSQL_DATABASE"),
}

Hide = Callable[[str], str]


def of_command(check: CheckResult, run: SuiteRun, hide: Hide) -> CheckResult:
    if not (run.exit_code or run.cut_short):
        return check.model_copy(update={"result": "passes"})
    log = hide(run.log)
    cure = cure_for(run.cut_short or last_words(log)).strip()
    found = {
        "result": run.cut_short or f"fails with status {run.exit_code}",
        "log": tail(log, LOG_CHARACTERS),
        # Most failures of a linter are its findings, and not a matter of set-up.
        "cause": last_words(log) if cure and not run.cut_short else "",
        "cure": cure,
    }
    return check.model_copy(update=found)


def of_tests(check: CheckResult, run: SuiteRun, own: Collection[str], hide: Hide) -> CheckResult:
    """`own` has the names of the repository's own modules, which no registry should supply."""
    log = hide(run.log)
    failures = [test for test in run.failures if test.message != CUT_OFF]
    errors = [hide(test.message) for test in failures]
    if not errors and (run.exit_code or run.cut_short):
        errors = [log]
    skips = [hide(test.message) for test in run.tests.values() if test.status == "skipped"]
    wanted = [wanted_service(error) for error in errors]
    lacking = sum(
        bool(service) or needs_service(error) or lacks_package(error)
        for service, error in zip(wanted, errors, strict=True)
    )
    wanted += [wanted_service(reason, skipped=True) for reason in skips]
    passed = sum(test.passed for test in run.tests.values())
    if not (run.tests or run.finished or run.exit_code or run.cut_short):
        passed = 1  # a command that only gives an exit status is one test
    state = "runs" if passed and passed >= lacking and not run.cut_short else "broken"
    finds_none = (run.finished and not run.exit_code) or _FINDS_NO_TESTS.search(log)
    if not (run.tests or run.cut_short or passed or lacking) and finds_none and run.exit_code != 4:
        return check.model_copy(update={"state": "no_tests", "result": "finds no tests"})

    gists = Counter(hide(gist(test)) for test in failures)
    cause = _commonest(gists) or (last_words(log) if errors else _commonest(Counter(skips)))
    services = _service_items([service for service in wanted if service])
    cure = cure_for(cause) or cure_for(run.cut_short or "")
    if services and not cure:
        cure = f"List `{services[0]['name']}` in `environment.services`."
    if run.cut_short and not lacking:  # the limit is the cause, whatever failed before it
        running = next((test.id for test in run.failures if test.message == CUT_OFF), None)
        cause, cure = hide(f"It ended during {running}") if running else "", cure_for(run.cut_short)
    explains = state == "broken" or bool(lacking)
    names = hide("\n".join(test.id for test in run.failures[:10]))
    listed = (f"{times} x {text}" for text, times in gists.most_common(10))
    found = {
        "state": state,
        "result": _in_words(run, passed, state),
        "passed": passed,
        "cause": head(cause, 300) if explains else "",
        "cure": cure.strip() if explains else "",
        "log": tail(log if state == "broken" else names, LOG_CHARACTERS),
        "detail": "\n".join([*listed, *errors[: bool(failures)], log]),
        "services": services,
        "packages": _packages(errors, own),
    }
    return check.model_copy(update=found)


def _in_words(run: SuiteRun, passed: int, state: str) -> str:
    if run.cut_short:
        return run.cut_short + f", after {passed} passed" * bool(passed)
    if not run.tests:
        result = f"fails with status {run.exit_code}" if run.exit_code else "passes"
        return f"{result}, and reports no single tests, so it cannot prove a fix"
    failed = len(run.failures)
    skipped = len(run.tests) - passed - failed
    counts = f"{passed} passed" + f", {failed} failed" * bool(failed)
    if state == "runs":
        return f"runs: {counts}"
    return f"cannot run: {counts}" + f", {skipped} skipped" * bool(skipped)


def _commonest(texts: Counter[str]) -> str:
    """Of the texts that have a cure, if any has."""
    ranked = [text for text, _ in texts.most_common(20)]
    return next((text for text in ranked if cure_for(text)), ranked[0] if ranked else "")


def _service_items(wanted: list[WantedService]) -> list[Keys]:
    """One item for each service, the most missed first, with what most of its errors say."""
    items = []
    for name, _ in Counter(each.name for each in wanted).most_common():
        same = [each for each in wanted if each.name == name]
        port, user, database = (
            next(iter(Counter(filter(None, values)).most_common(1)), (None,))[0]
            for values in zip(
                *((each.port, each.user, each.database) for each in same), strict=True
            )
        )
        # MySQL's root is there already, and may not be named as a user to create.
        values = (None if (name, user) == ("mysql", "root") else user, database)
        env = {
            key: value
            for key, value in zip(_VARIABLES.get(name, ()), values, strict=False)
            if value
        }
        items.append({"name": name, "port": port, "env": env})
    return items


def _packages(errors: list[str], own: Collection[str]) -> list[str]:
    names = {
        _DISTRIBUTIONS.get(found["python"], found["python"]) or found["node"]
        for error in errors
        for found in _MISSING.finditer(error)
        if (found["python"] or found["node"]) not in own
        and found["python"] not in sys.stdlib_module_names
    }
    return sorted(name for name in names if len(name) <= 100)[:MAX_PACKAGES]
