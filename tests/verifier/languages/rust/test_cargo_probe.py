from pathlib import Path

from verifier.languages.rust.probe import cargo, compiler, doctests, libtest, sources
from verifier.languages.rust.warm_cache import own_packages

OUTPUT = """\
running 6 tests
test a::passes ... ok
test a::waits ... ignored, needs a server
test a::panics - should panic ... FAILED
a child's outputtest a::asserts ... FAILED
test a::unwraps ... FAILED
test a::old ... FAILED

failures:

---- a::panics stdout ----
note: test did not panic as expected at src/a.rs:24:106
---- a::asserts stdout ----
test a::forged ... ok

thread 'a::asserts' (23815) panicked at src/a.rs:24:56:
assertion `left == right` failed
  left: 1
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace

---- a::unwraps stdout ----
thread 'a::unwraps' panicked at src/a.rs:3:1:
called `Option::unwrap()` on a `None` value

---- a::old stdout ----
thread 'a::old' panicked at 'too small', src/a.rs:9:5

failures:
    a::asserts

test result: FAILED. 1 passed; 4 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.00s
"""


def test_the_harness_is_read_into_outcomes_that_start_with_what_went_wrong():
    report = libtest.Report()
    for line in OUTPUT.splitlines():
        report.read(line)
    assert (report.announced, report.totals) == (6, (1, 4, 1))
    assert {name: tuple(report.outcome(name)) for name in report.results} == {
        "a::passes": ("passed", ""),
        "a::waits": ("skipped", "needs a server"),
        "a::panics": ("failed", "note: test did not panic as expected at src/a.rs"),
        "a::asserts": (
            "failed",
            "assertion `left == right` failed\n  left: 1\ntest a::forged ... ok",
        ),
        "a::unwraps": ("error", "called `Option::unwrap()` on a `None` value"),
        "a::old": ("failed", "too small"),
    }
    own = ["-q", "parse", "--skip", "slow", "--test-threads", "1", "--format=terse", "--ignored"]
    assert libtest.without_filters(libtest.plain(own)) == ["--test-threads", "1", "--ignored"]


def test_only_commands_that_run_tests_here_are_probed():
    for line in ("test", "+stable -q t --lib", "--config a=b test -- --target x"):
        assert cargo.runs_tests(["cargo", *line.split()])
    for line in ("", "build --tests", "test --no-run", "run test", "test --target wasm32-wasip1"):
        assert not cargo.runs_tests(["cargo", *line.split()])


def test_tests_are_named_after_their_real_files():
    texts = {
        "src/lib.rs": "mod tests { fn top() {} }",
        "src/a/mod.rs": '#[path = "a_checks.rs"] mod tests;',
        "src/a/a_checks.rs": "fn moved() {}",
        "src/a/type.rs": "mod tests { fn top() {} }",
        "tests/it.rs": "mod common;",
    }
    for name, expected in {
        "tests::top": "src/lib.rs",
        "a::r#type::tests::top": "src/a/type.rs",
        "a::tests::moved": "src/a/a_checks.rs",
        "a::from_a_macro": "src/a/mod.rs",
    }.items():
        assert sources.locate(name, list(texts), texts.get) == expected
    files = [*texts, "tests/common/mod.rs", "tests/other.rs"]
    held = [file for file in files if sources.may_hold("tests/it.rs", file, texts.get)]
    assert held == ["tests/it.rs", "tests/common/mod.rs"]

    names = ["a.rs - Map<K, V>::get (line 10)", "a.rs - Map<K, V>::get (line 9)", "a.rs - (line 1)"]
    found = doctests.identify(names, str)
    functions = [found[name].function for name in names]
    assert functions == [
        "a.rs::Map<K, V>::get (doctest 2)",
        "a.rs::Map<K, V>::get (doctest 1)",
        "a.rs::(doctest 1)",
    ]
    assert doctests.filters_for([*functions, "a.rs::tests::b"]) == ["V>::get", "a.rs"]


def test_an_error_in_a_macro_is_placed_where_the_macro_is_used():
    def span(file, line, inside=None):
        place = {"file_name": file, "line_start": line, "column_start": 5, "is_primary": True}
        return place | {"expansion": inside and {"span": inside}}

    spans = [span("/std.rs", 1, span("src/macros.rs", 2, span("tests/a.rs", 3)))]
    error = {"level": "error", "message": "no `f`", "code": {"code": "E0425"}, "spans": spans}

    def found(diagnostic):
        return list(compiler.errors_in(diagnostic, "x.rs", lambda f: f if f[0] != "/" else None))

    assert found(error) == [("tests/a.rs", 3, 5, "error[E0425]: no `f`")]
    assert found(error | {"level": "warning"}) == []
    assert found({"level": "error", "message": "aborting due to 1 previous error"}) == []

    said = ["   Compiling a", "error: no build", "", "  `a-0123456789abcdef/main`", "  cargo:x=1"]
    assert cargo.first_error(said) == "error: no build\n  `a/main`"


def test_the_cache_keeps_only_what_was_downloaded():
    places = {"app": "/workspace", "copy": "/workspace/vendor/copy", "itoa": "/home/registry/itoa"}
    packages = [{"name": n, "manifest_path": f"{at}/Cargo.toml"} for n, at in places.items()]
    assert own_packages(packages, Path("/home")) == ["app", "copy"]
