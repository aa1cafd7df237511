from types import SimpleNamespace

from tests.support.repos import edit
from verifier.checks.silent_files import silent_files
from verifier.verdict.suite_run import ReportedTest, SuiteRun, by_id


def test_a_class_that_reports_nothing_is_named_unless_it_is_abstract(store):
    kinds = {"Ran": "class", "LeftOut": "class", "Shared": "public abstract class"}
    files = {f"{n}Test.java": f"{kind} A {{ @Test void a() {{}} }}" for n, kind in kinds.items()}
    ran = ReportedTest("RanTest.java::a", "RanTest.java::a", "RanTest.java", "passed")
    executor = SimpleNamespace(checkpoint=store, project=SimpleNamespace(path="."))
    run = SuiteRun("Maven", by_id([ran]))

    assert silent_files(executor, edit(store, None, files), run) == ["LeftOutTest.java"]
