import sys
from xml.etree import ElementTree

import pytest

from verifier.checks.reports.events import read_events
from verifier.languages import shim
from verifier.languages.jvm.probe import compiler, maven, reports
from verifier.languages.jvm.scripts import java_network, maven_setup

FILE = "m/src/test/java/p/ATest.java"
SOURCE = """package p;
@DisplayName("A nice class") class ATest {
  String brace = "}"; // }
  @Nested @DisplayName("when inner") class In { }
}
class Other { }
"""
# Prints and writes what Surefire does, and loses its fork in ATest until that is excluded.
SCRIPTED_MAVEN = """
import pathlib, sys, time
plan = pathlib.Path(sys.argv[-1].partition("=")[2])
(plan.parent / "0").mkdir()
(plan.parent / "0/module").write_text(sys.argv[1])
if "done=p/ATest.java" in plan.read_text():
    (plan.parent / "0/TEST-p.Other.xml").write_text(
        '<testsuite name="p.Other"><testcase classname="p.Other" name="later"/></testsuite>')
else:
    # Like a report that is deleted between being listed and being read.
    (gone := plan.parent / "0/TEST-p.Gone.xml").symlink_to("nowhere")
    print("[INFO] Running p.ATest", flush=True)
    time.sleep(0.3)
    gone.unlink()
    print("[ERROR] The forked VM terminated without properly saying goodbye.")
(plan.parent / "ended").touch()
"""


@pytest.fixture
def root(tmp_path, monkeypatch):
    (tmp_path / FILE).parent.mkdir(parents=True)
    (tmp_path / FILE).write_text(SOURCE)
    monkeypatch.setattr(shim, "ROOT", tmp_path)
    return tmp_path


def test_each_frameworks_names_become_ids_that_no_run_changes(root):
    (root / "report.xml").write_text("""<testsuite name="p.ATest">
      <testcase classname="p.ATest" name="five(String, int[])[2]"/>
      <testcase classname="p.ATest" name="four[java.lang.Object@1b2c3d4e]"/>
      <testcase classname="p.ATest" name="four[x]"><skipped/></testcase>
      <testcase classname="p.ATest$In" name="deep()">
        <failure type="java.lang.AssertionError">java.lang.AssertionError: was Foo@1b2c3d4e
          at org.junit.Assert.fail(Assert.java:1)</failure></testcase>
      <testcase classname="when inner" name="shown"><flakyFailure/></testcase>
      <testcase classname="p.Other" name="boom"><failure type="java.io.IOException"/></testcase>
      <testcase classname="library.Tester" name="borrowed"/>
      <testcase classname="p.ATest" name=""><error type="E" message="no"/></testcase>
    </testsuite>""")
    cases = reports.read_cases(root / "report.xml")
    results = list(reports.results_of(cases, reports.Sources(root / "m")))
    assert [(each.id.removeprefix(FILE), each.status) for each in results] == [
        ("::five[2]", "passed"),
        ("::four[1]", "passed"),
        ("::four[2]", "skipped"),
        ("::In::deep", "failed"),
        ("::In::shown", "passed"),
        ("::Other::boom", "error"),
        ("::Tester::borrowed", "passed"),
        ("", "error"),
    ]
    assert results[0].function == f"{FILE}::five"
    assert results[3].message == "java.lang.AssertionError: was Foo"
    (root / "report.xml").write_text("<testsuite><testc")
    assert reports.read_cases(root / "report.xml") is None


def test_compiler_errors_are_found_once_as_either_tool_prints_them(root):
    output = f"""[WARNING] {root}/W.java:[1,1] unused
[\x1b[1;31mERROR\x1b[m] {root}/A.java:[7,27] cannot find symbol
  symbol:   method f()
[ERROR] {root}/A.java:[7,27] cannot find symbol
{root}/B.java:3: error: ';' expected
  int x
       ^
e: file://{root}/my%20app/C.kt:4:9 Unresolved reference 'g'.
[ERROR] {root}/D.kt: (5, 2) Type mismatch
"""
    assert compiler.errors_in(output) == [
        ("A.java", 7, 27, "cannot find symbol: method f()"),
        ("B.java", 3, 8, "';' expected"),
        ("my app/C.kt", 4, 9, "Unresolved reference 'g'."),
        ("D.kt", 5, 2, "Type mismatch"),
    ]
    strict = compiler.errors_in(f"{output}[ERROR] warnings found and -Werror specified")
    assert strict[0] == ("W.java", 1, 1, "unused")


def test_a_fork_that_exits_0_is_an_error_and_hides_no_other_class(root, monkeypatch, capfd):
    options = {"files": None, "functions": None, "named": None, "trace": {}}
    monkeypatch.setenv("PROOFPATCH_PROBE", str(root))
    monkeypatch.setattr(shim, "options", lambda: options)
    monkeypatch.setattr(maven.coverage, "agent_option", lambda: None)
    monkeypatch.setattr(maven, "EXTENSION", root)
    (root / "mvn").write_text(f"#!{sys.executable}{SCRIPTED_MAVEN}")
    (root / "mvn").chmod(0o755)

    assert maven.main([str(root / "mvn"), str(root / "m"), "test"]) == 1
    run = read_events((root / "events").read_bytes())
    statuses = {name: test.status for name, test in run.tests.items()}
    assert run.finished and statuses == {FILE: "error", f"{FILE}::Other::later": "passed"}
    assert "Running p.ATest" in capfd.readouterr().out


def test_commands_are_read_and_narrowed(root):
    testing = ("test", "-B", "-pl core clean verify", "surefire:test")
    others = ("compile", "-P test compile", "install -D skipTests", "--version", "spotless:check")
    assert all(maven.runs_tests(command.split()) for command in testing)
    assert not any(maven.runs_tests(command.split()) for command in others)
    assert "--also-make" in maven.extra_arguments(["-pl", "core", "test"])
    wanted = maven.patterns_for([FILE], [f"{FILE}::a", f"{FILE}::In::b"], reports.Sources(root))
    assert {(FILE, "p/ATest#a*+b*"), (FILE, "p/ATest$*#a*+b*")} <= set(wanted)


def test_the_operators_mirror_and_proxy_reach_mavens_settings():
    environ = {"HTTPS_PROXY": "http://me:p%26ss@proxy.test:3128", "no_proxy": ".inner.test"}
    properties = java_network.proxy_properties(environ)
    settings = ElementTree.fromstring(
        maven_setup.settings_xml("https://bot:s%3Ccret@mirror.test/all", properties)
    )
    assert settings.findtext("mirrors/mirror/url") == "https://mirror.test/all"
    assert settings.findtext("servers/server/password") == "s<cret"
    assert [each.text for each in settings.find("proxies/proxy")] == [
        *("https", "https", "proxy.test", "3128", "me", "p&ss"),
        "localhost|127.*|inner.test|*.inner.test",
    ]


def test_set_up_fails_for_a_download_and_not_for_a_broken_base():
    goal = "[ERROR] Failed to execute goal on project a: "
    missing = f"{goal}Could not resolve dependencies for project a\n"
    broken = f"{goal}Compilation failure\n"
    assert maven_setup.could_not_fetch(missing)
    assert not maven_setup.could_not_fetch(broken + missing)
    assert maven_setup.could_not_fetch(f"{broken}{goal}Could not transfer artifact b\n")
