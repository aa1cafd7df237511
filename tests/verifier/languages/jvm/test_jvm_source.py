"""Planting in, pruning and tracing Java and Kotlin."""

import random

import pytest

from verifier.languages.jvm.planting import plant
from verifier.languages.jvm.probe import coverage
from verifier.languages.jvm.syntax import READER
from verifier.languages.language import Position
from verifier.languages.syntax_tree import parse_tree

JUNIT = """import static org.junit.Assert.assertEquals;
@SuppressWarnings({"a"})
public class ATest {
    String text = "} @Test void inText() {";
    @Ignore @Test public void leftOut() {}
    static class Input { @Test public void nested() {} }
    @Test(timeout = 5)
    public void addsUp() {}
}
"""


@pytest.mark.parametrize(
    ("suffix", "source", "planted"),
    [
        (".java", JUNIT, "    @Test public void TITLE() { assertEquals("),
        (
            ".java",
            "class A extends TestCase {\n public void testOne() {} }",
            "\n public void TITLE() { throw new AssertionError(",
        ),
        (
            ".java",
            "class A { @ParameterizedTest @MethodSource void one(int a) {} }",
            "{ @org.junit.jupiter.api.Test void TITLE() {",
        ),
        (
            ".kt",
            "class A {\n  @Test\n  fun `it's one`() {\n  }\n}\n",
            "@Test fun `TITLE`() { throw AssertionError(",
        ),
    ],
)
def test_a_planted_test_is_like_its_neighbour_and_shifts_no_line(suffix, source, planted):
    text, title = plant(source, random.Random(1), ())
    assert planted.replace("TITLE", title) in text
    assert text.count("\n") == source.count("\n")
    assert title.startswith("test") == ("TestCase" in source)
    assert plant(source, random.Random(1), {title})[1] != title
    tree = parse_tree(READER.grammars[suffix], text.encode())
    assert "ERROR" not in {node.type for node in tree.walk()}


def test_nothing_is_planted_where_it_would_not_run():
    for source in (
        "abstract class A { @Test void one() {} }",
        "@Disabled class A { @Test void one() {} }",
        "class A { public void testHelper() {} }",
        "class A { /* @Test void one() {} */ }",
    ):
        assert plant(source, random.Random(), ()) is None


def test_what_does_not_compile_is_cut_out_whole(diff_of):
    java = b"""import a.New;
class A {
  @Test
  void bad() { run(() -> New.f()); }
  Object o = new Object() { int g() { return New.f(); } };
  @Test void good() {}
}
"""
    cut = READER.prune("A.java", java, [Position(1, 9), Position(4, 27), Position(5, 47)])
    assert cut.split() == b"class A { @Test void good() {} }".split()
    kotlin = (
        b"import a.new\nclass A {\n  @Test\n  fun bad() {\n    new()\n  }\n  fun good() {}\n}\n"
    )
    cut = READER.prune("A.kt", kotlin, [Position(1, 10), Position(5, 5)])
    assert cut.split() == b"class A { fun good() {} }".split()
    base = {"A.java": java, "A.kt": kotlin}
    edits = {"A.java": b"/** New. */\n" + java, "A.kt": kotlin.replace(b"new()", b"old()")}
    assert [READER.same_code(file) for file in diff_of(base, edits).files] == [True, False]


def test_coverage_is_traced_back_to_files_or_called_opaque():
    texts = {
        "src/A.java": "package p.q;\nclass A {} record Other() {}",
        "src/text-utils.kt": "package p.q\ninline fun f() {}",
        "one/Twin.java": "package p.q;",
        "two/Twin.java": "package p.q;",
        "src/Stripped.java": "package p.q;",
    }
    java, kotlin, *_ = sources = [coverage.read_source(*each) for each in texts.items()]
    assert {"p/q/A", "p/q/Other"} <= java.classes
    assert "p/q/Text_utilsKt" in kotlin.classes
    assert (java.has_inline_code, kotlin.has_inline_code) == (False, True)
    report = b"""<report><package name="p/q"><class name="p/q/Stripped"/>
      <sourcefile name="A.java"><line nr="2" ci="3"/><line nr="4" ci="0"/><counter/></sourcefile>
      <sourcefile name="text-utils.kt"/><sourcefile name="Twin.java"/></package></report>"""
    assert coverage.read_report(report, sources) == (
        {"src/A.java": {2: True, 4: False}, "src/text-utils.kt": {}},
        {"one/Twin.java", "two/Twin.java", "src/Stripped.java"},
    )
