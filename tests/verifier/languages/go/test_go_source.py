import random

from tests.support.repos import edit
from verifier.languages.go.language import GO
from verifier.languages.go.planting import plant
from verifier.languages.go.probe.packages import functions_in
from verifier.languages.language import Position
from verifier.patch.diff import read_diff

TESTS = """package a

import (
	"strconv"
	check "testing"
)

var (
	kept = 1
	lost = New()
)

func TestOld(t *check.T) { t.Log(kept) }

func TestNew(t *check.T) {
	t.Log(strconv.Itoa(New()))
}

func ExampleOld() {
	// Output: 1
}
"""


def changed(checkpoint, path, before, after):
    old, new = (edit(checkpoint, None, {path: text}) for text in (before, after))
    return read_diff(checkpoint, old, new).files[0]


def test_directives_and_cgo_are_code_and_other_comments_are_not(checkpoint):
    def is_same(template):
        texts = (f"package a\n{template % n}\n" for n in "xy")
        return GO.same_code(changed(checkpoint, "a.go", *texts))

    assert is_same('// %s\nimport "os"')
    assert not is_same("//go:embed %s\nvar s string")
    assert not is_same('// int %s;\n// int z;\nimport "C"')


def test_a_change_in_a_case_is_that_statement_and_a_constant_takes_effect_on_load(checkpoint):
    source = "package a\nconst N = 1\nfunc F(n int) {\n\tswitch n {\n\tcase 1:\n\t\tn = 2\n\t}\n}\n"
    [case] = GO.changed_code([changed(checkpoint, "a.go", source, source.replace("= 2", "= 3"))])
    [top] = GO.changed_code([changed(checkpoint, "a.go", source, source.replace("= 1", "= 3"))])
    assert (case.in_functions, case.on_load) == ({6}, set())
    assert (top.in_functions, top.on_load) == (set(), {0})


def test_pruning_cuts_what_does_not_compile_with_its_imports_and_moves_no_line():
    pruned = GO.prune("a_test.go", TESTS.encode(), [Position(10, 9), Position(16, 21)]).decode()
    assert list(functions_in(pruned)) == ["TestOld", "ExampleOld"]
    assert [word in pruned for word in ("New", "strconv", "kept = 1", '"testing"')] == [0, 0, 1, 1]
    assert pruned.count("\n") == TESTS.count("\n")


def test_a_planted_test_follows_the_files_own_and_uses_their_import():
    text, title = plant(TESTS, random.Random(1), ())
    assert text.startswith(TESTS) and f"func {title}(t *check.T)" in text
    assert plant(TESTS, random.Random(1), {title})[1] != title
    assert (
        plant("package a\nvar s = `\nfunc TestA(t *testing.T) {}\n`", random.Random(), ()) is None
    )


def test_an_examples_output_is_part_of_the_test(checkpoint):
    after = TESTS.replace("Output: 1", "Output: 2").replace("{ t.Log(kept)", "{ /**/ t.Log(kept)")
    assert GO.edited_tests(changed(checkpoint, "a_test.go", TESTS, after)) == {
        "a_test.go::ExampleOld"
    }


def test_removed_names_are_those_that_another_module_could_use(checkpoint):
    source = "package a\nconst A, b = 1, 2\nfunc (s *S[T]) M() {}\nfunc (p p) N() {}\ntype S int\n"
    gone = [
        GO.removed_names(changed(checkpoint, path, source, "package a\ntype S int\n"))
        for path in ("a.go", "internal/a.go")
    ]
    assert gone == [{"A", "S.M"}, set()]
