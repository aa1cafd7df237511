"""The Gradle probe, with a script in Gradle's place that replays what the init script records."""

import os
import subprocess
from pathlib import Path
from urllib.parse import quote_plus

import pytest

from verifier.checks.reports.events import read_events
from verifier.languages import shim
from verifier.languages.jvm.probe import gradle

FILE = "src/test/java/a/ATest.java"
GRADLE = """#!/bin/sh
plan=${2#*=}; cd "${0%/*}"; echo >>turns; turn=$(($(wc -l <turns)))
cp -r "$plan" plan$turn; cat records$turn >>"$plan/records"
! cat output 2>/dev/null
"""


@pytest.fixture
def replay(tmp_path, monkeypatch):
    (tmp_path / FILE).parent.mkdir(parents=True)
    (tmp_path / FILE).write_text("package a; class ATest { void one() {} }")
    (tmp_path / "gradle").write_text(GRADLE)
    (tmp_path / "gradle").chmod(0o755)
    monkeypatch.setattr(shim, "ROOT", tmp_path)
    monkeypatch.setenv("PROOFPATCH_PROBE", str(tmp_path))

    def run(*builds, **options):
        given = {"files": None, "functions": None, "named": None, "trace": {}, **options}
        monkeypatch.setattr(shim, "options", lambda: given)
        for turn, records in enumerate(builds, 1):
            rows = ((event, str(tmp_path), "test", "a.ATest", *rest) for event, *rest in records)
            lines = "".join(" ".join(map(quote_plus, row)) + "\n" for row in rows)
            (tmp_path / f"records{turn}").write_text(lines)
        status = gradle.main([str(tmp_path / "gradle"), "test"])
        return status, read_events((tmp_path / "events").read_bytes())

    return run


def _statuses(run):
    return {name.removeprefix(f"{FILE}::"): test.status for name, test in run.tests.items()}


def test_each_case_has_a_stable_name_and_failures_leave_the_status_clear(replay):
    status, run = replay(
        [
            ("test", "one()", "a.ATest", "ASSERTION", "a.Mismatch: 1"),
            ("test", "two(int)[1]", "two(int)\na.ATest", "FAILURE", "java.io.IOException: no"),
            ("test", "three[red]", "[red]\na.ATest", "SUCCESS"),
            ("test", "three[blue]", "[blue]\na.ATest", "SKIPPED"),
            ("test", "1 plus 1 is 2", "adds up\na.ATest", "SUCCESS"),
        ]
    )
    assert (status, run.finished) == (0, True)
    assert _statuses(run) == {
        "one": "failed",
        "two[1]": "error",
        "three[1]": "passed",
        "three[2]": "skipped",
        "adds up": "passed",
    }


def test_a_test_that_ends_its_jvm_is_an_error_and_hides_no_other(replay, tmp_path):
    status, run = replay(
        [("test", "one()", "a.ATest", "CUT_OFF"), ("died", "a.ATest")],
        [("test", "two()", "a.ATest", "SUCCESS")],
    )
    assert (status, run.finished, _statuses(run)) == (1, True, {"one": "error", "two": "passed"})
    assert "a.ATest.one" in (tmp_path / "plan2/done").read_text().split()


def test_a_jvm_that_ends_outside_any_class_leaves_the_run_unfinished(replay):
    status, run = replay([("test", "one()", "", "SUCCESS"), ("died", "Gradle Test Executor 1")])
    assert (status, run.finished) == (1, False)


def test_a_narrowed_run_selects_and_reports_only_what_is_wanted(replay, tmp_path):
    records = [("test", name, "", "SUCCESS") for name in ("one()", "oneMore()")]
    _, run = replay(records, functions=[f"{FILE}::one"])
    assert _statuses(run) == {"one": "passed"}
    assert (tmp_path / "plan1/patterns").read_text().split() == ["a.ATest.one*", "a.ATest$*.one*"]


def test_a_build_script_that_does_not_compile_is_a_build_error(replay, tmp_path):
    script = tmp_path / "build.gradle"
    (tmp_path / "output").write_text(f"""Build file '{script}' line: 3

* What went wrong:
Could not compile build file '{script}'.
> startup failed:
  build file '{script}': 3: Unexpected input: '{{' @ line 3, column 6.
""")
    status, run = replay([])
    assert status == 1
    assert str(run.build_errors[0]).startswith("build.gradle:3: Unexpected input")


def test_the_wrappers_java_hands_over_to_gradle(tmp_path):
    (tmp_path / "bin").mkdir()
    for name in ("gradle", "java"):
        (tmp_path / "bin" / name).write_text(f'#!/bin/sh\necho {name} "$@"')
        (tmp_path / "bin" / name).chmod(0o755)
    java = Path(gradle.__file__).parent / "wrapper/bin/java"
    env = {"PATH": f"{tmp_path}/bin:{os.defpath}", "PROOFPATCH_JAVA_HOME": str(tmp_path)}
    for given, ran in {
        "-Da -classpath w/gradle-wrapper.jar org.gradle.wrapper.GradleWrapperMain a": "gradle a",
        "-classpath x -jar w/gradle-wrapper.jar a b": "gradle a b",
        "-version": "java -version",
    }.items():
        assert subprocess.check_output([java, *given.split()], env=env, text=True) == f"{ran}\n"
