from verifier.languages.go.probe.build_errors import build_errors
from verifier.languages.go.probe.command import parse_command
from verifier.languages.go.probe.coverage import lines_run
from verifier.languages.go.probe.packages import functions_in
from verifier.languages.go.probe.results import PackageRun


def feed(run, script):
    """Each line is an action, a test and perhaps what it prints."""
    results = []
    for line in script.strip().splitlines():
        action, test, *text = line.split(maxsplit=2)
        results += run.take({"Action": action, "Test": test, "Output": "".join(text) + "\n"})
    return results


def test_a_command_keeps_its_own_flags_and_choice_of_tests():
    line = "-C a test -race -tags x -failfast -run TestA/one|Fuzz ./b/... -skip=AB -env ci -v"
    command = parse_command(line.split())
    assert (command.patterns, command.loading_flags) == (("./b/...",), ["-race=true", "-tags=x"])
    assert [n for n in ("TestA", "TestAB", "TestC", "FuzzA") if command.selects(n)] == [
        "TestA",
        "FuzzA",
    ]
    words = command.words(["p"], {"run": command.pattern_for(["TestA", "FuzzA"]), "skip": None})
    assert " ".join(words) == (
        "go test -count=1 -race=true -tags=x -run=^(TestA)$/one|^(FuzzA)$ -json=true p -env ci"
    )
    assert not any(parse_command(w.split()) for w in ("", "vet test", "test -c", "test -fuzz A"))


def test_the_functions_that_must_report_are_those_that_go_runs():
    source = """
    func TestMain(m *testing.M) {}
    func Testify(t *testing.T) {}
    func Test_a(
        t *testing.T,
    ) { s := "/*" }
    /* func TestGone(t *testing.T) {} */
    func (s Suite) TestMethod() {}
    func FuzzA(f *testing.F) {}
    func ExampleQuiet() { // Output: x
        if a { b() } // not the last
    }
    func Example() {
        // Unordered output:
        // }
    }
    """
    assert list(functions_in(source)) == [None, "Test_a", "FuzzA", "Example"]


def test_a_panic_is_an_error_of_its_own_sub_test_alone():
    run = PackageRun()
    script = """run TestA
        run TestA/x
        output TestA/x a_test.go:4: got 1
        fail TestA/x
        run TestA/y/z
        fail TestA/y/z
        output TestA --- FAIL: TestA (0.00s)
        output TestA panic: boom
        fail TestA"""
    assert feed(run, script) == [
        ("TestA > x", "failed", "a_test.go:4: got 1"),
        ("TestA > y/z", "error", "panic: boom"),
        ("TestA", "error", "panic: boom"),
    ]
    assert run.crashed_in_test


def test_a_test_that_never_ends_is_an_error_and_one_that_waits_is_not_blamed():
    run = PackageRun()
    script = """run TestWaits
        run TestWaits/a
        pause TestWaits/a
        run TestB
        output TestWaits fatal error: deadlock"""
    assert feed(run, script) == [] and run.running == ["TestB"]
    assert run.close("TestB", "ended") == [("TestB", "error", "fatal error: deadlock")]


def test_a_suite_that_a_passing_test_runs_inside_itself_may_fail():
    script = "run TestA\nrun TestA\nrun TestA/x\nfail TestA/x\nfail TestA\npass TestA"
    assert feed(PackageRun(), script) == [("TestA", "passed", "")]


def test_build_errors_have_a_place_and_nothing_that_differs_between_runs():
    def read(output):
        return build_errors(output, lambda p: None if p[0] == "/" else p.removeprefix("./"), "pkg")

    compiler = "# x [x.test]\n./a.go:3:7: bad call\n\thave ()\n./a.go:3:7: too many errors\nFAIL\tx"
    assert read(compiler) == [("a.go", 3, 7, "bad call\n\thave ()")]
    assert read("# x.test\nld: /tmp/go-link-12/0.o: no f") == [("pkg", 0, 0, "ld: no f")]
    assert read("x: compile: signal: killed") == []


def test_a_line_has_run_if_any_block_on_it_has():
    profile = "mode: set\nx/a.go:2.9,3.8 1 1\nx/a.go:3.8,4.2 1 0\nx/b.go:1.1,2.2 1 1\n"
    assert lines_run(profile, {"x/a.go": "a.go", "x/types.go": "types.go"}) == {
        "a.go": {2: True, 3: True, 4: False},
        "types.go": {},
    }
