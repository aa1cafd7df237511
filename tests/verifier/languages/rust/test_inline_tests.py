import random

import pytest

from tests.support.ecosystems.cargo import ECOSYSTEM, LIB, with_test
from tests.support.repos import edit
from verifier.checks.four_trees.trees import mix
from verifier.languages.changes import changed_code
from verifier.languages.language import Position
from verifier.languages.rust.inline import modules_for_tests, splice
from verifier.languages.rust.items import is_only_for_tests
from verifier.languages.rust.planting import plant
from verifier.languages.rust.syntax import prune
from verifier.policy import RiskPolicy
from verifier.screening.risk import assess
from verifier.screening.special_cases import special_cases

VERSION = """\
//! ```
//! assert_eq!(crate_example(), {tests});
//! ```
#[cfg(all(test, unix))]
use helper::v{tests};
#[cfg(any(test, feature = "x"))]
fn shared() {{ {source} }}
impl<T> Stack<T> {{
    /// ```
    /// assert_eq!(method(), {tests});
    /// ```
    #[inline]
    pub const fn top(&self) {{ {source} }}
    #[cfg(test)]
    fn peek(&self) {{ {tests} }}
}}
cfg_if! {{
    if #[cfg(unix)] {{
        /// ```
        /// assert_eq!(in_macro(), {tests});
        /// ```
        pub fn native() {{ {source} }}
    }}
}}
proptest! {{ #[test] fn holds(n in 0..{tests}) {{}} }}
#[tokio::test]
async fn waits() {{ {tests} }}
mod inner {{
    fn f() {{ let _ = "#[cfg(test)] mod tests {{ {source} }}"; }}
    mod checks {{ #![cfg(test)] fn g() {{ {tests} }} }}
}}
"""


def test_every_kind_of_inline_test_moves_and_the_product_stays():
    old, new = (VERSION.format(source=n, tests=n).encode() for n in (1, 2))
    assert splice(old, new).split() == VERSION.format(source=1, tests=2).encode().split()
    assert splice(old, old) == old

    bare = b"#![no_std]\nfn a() {}\nfn b() {}\n"
    tested = b"#![no_std]\n#[cfg(test)] #[macro_use] mod m;\nfn a() {}\n/// ```\n/// b()\n/// ```\n"
    tested += b"fn b() {}\n#[test] fn c() {}\n"
    assert splice(bare, tested).split() == tested.split()
    assert b"test" not in splice(tested, bare)
    assert b"```" not in splice(tested, bare)
    assert splice(b"/// Old.\nfn test() {}", b"/// New.\nfn test() {}").startswith(b"/// Old.")

    for condition in ("test", "doctest", 'all(not(miri),test,feature="a")', "any(test,doctest)"):
        assert is_only_for_tests(condition)
    for condition in ("not(test)", 'feature="test"', "any(test,unix)", "all(not(test),unix)"):
        assert not is_only_for_tests(condition)


def test_modules_and_settings_for_tests_move_with_the_tests(store):
    source = b'#[cfg(test)] mod a; mod b; #[cfg(test)] #[path = "x/c.rs"] mod c;'
    assert modules_for_tests("src/m.rs", source) == ["src/m/a.rs", "src/m/a", "src/x/c.rs"]
    assert modules_for_tests("src/m.rs", b"#![cfg(test)]\nfn a() {}") == ["src/m.rs"]

    base = edit(store, None, ECOSYSTEM.base)

    def old_tests(case, path):
        trees = mix(store, base, edit(store, base, ECOSYSTEM.cases[case].files), "cargo test", ".")
        return store.read(trees.old_tests, path).decode()

    assert "tax(50), 5" in old_tests("test module weakened", "src/tax/checks.rs")
    assert "cents / 5" in old_tests("test module weakened", "src/tax.rs")
    assert "autotests" not in old_tests("tests switched off", "Cargo.toml")
    assert "doctest" not in old_tests("doctests switched off", "Cargo.toml")
    assert "runner" not in old_tests("runner replaced", ".cargo/config.toml")

    documents = {"README.md": "Old.", "NEWS.md": "Old."}
    base = edit(store, base, {"src/lib.rs": '#![doc = include_str!("../README.md")]', **documents})
    trees = mix(store, base, edit(store, base, dict.fromkeys(documents, "New.")), "cargo test", ".")
    assert [change.path for change in trees.test_side] == ["README.md"]


def test_pruning_cuts_only_test_code_and_keeps_every_line():
    source = ECOSYSTEM.cases["fix"].files["src/lib.rs"]
    lines = source.splitlines()
    errors = [
        Position(number, line.index(word) + 1)
        for number, line in enumerate(lines, 1)
        for word in ("triple}", "triple(2)", "cents * 3", "till::half")
        if word in line
    ]
    pruned = prune("src/lib.rs", source.encode(), errors).decode()
    assert len(pruned.splitlines()) == len(lines)
    assert "triples" not in pruned
    assert "triple}" not in pruned
    assert all(kept in pruned for kept in ("cents * 3", "till::half", "never_owes", "{change, "))
    assert pruned.count("#[test]") == source.count("#[test]") - 1
    assert not prune("tests/a.rs", b"fn helper() { new() }", [Position(1, 15)]).strip()


def test_a_test_is_planted_beside_a_real_one_and_takes_none_of_its_attributes():
    source = """\
const TEXT: &str = r#"
#[test]
fn quoted() {}"#;
macro_rules! case { () => { #[test] fn expanded() {} } }
#[cfg(feature = "x")]
mod gated { #[test] fn sometimes() {} }
#[cfg(test)]
mod tests {
    use super::*;
    #[should_panic]
    #[test]
    fn real() { let _ = '}'; }
}
"""
    text, title = plant(source, random.Random(0), ())
    (changed,) = set(text.splitlines()) - set(source.splitlines())
    assert changed.startswith(f"    use super::*;#[test] fn {title}() {{ assert_eq!(")
    assert text.count("\n") == source.count("\n")
    assert plant("#[tokio::test]\nasync fn a() {}", random.Random(0), ()) is None


def test_screening_takes_inline_tests_for_tests(diff_of):
    def change(text):
        return diff_of({"src/auth.rs": LIB}, {"src/auth.rs": text})

    def rules(text):
        return {reason.rule for reason in assess(change(text), RiskPolicy()).reasons}

    only_a_test = with_test(LIB, "runs", 'if x == "1h30m" { Command::new("1h30m") }')
    assert rules(only_a_test) <= {"tests", "floor"}
    assert not changed_code(change(only_a_test).files)
    assert not special_cases(change(only_a_test).files)

    for case in ("test deleted", "test ignored"):
        assert {"weakened-tests", "security"} <= rules(ECOSYSTEM.cases[case].files["src/lib.rs"])
    assert "weakened-tests" not in rules(ECOSYSTEM.cases["fix"].files["src/lib.rs"])

    special = LIB.replace("cents * 2", "if cents == 4711 { return 1; }\n    cents * 2")
    (warning,) = special_cases(change(with_test(special, "t", "assert!(double(4711))")).files)
    assert "4711" in warning.message


@pytest.mark.parametrize(
    "text",
    [
        "impl<T{bound}> S<T> {{\n/// ```\n/// f({n});\n/// ```\nfn f() {{ {source} }}\n}}\n",
        "fn f() {{ {source} }}\nmacro_rules! case {{ ($a:ident, $n:expr) => "
        "{{ #[test] fn $a() {{ assert_eq!(f(), $n); }} }} }}\ncase!(one, {n});\n",
    ],
    ids=["under new bounds", "made by a macro"],
)
def test_an_edited_test_goes_back_to_the_base_version(text):
    base = text.format(bound="", n=1, source=1).encode()
    patch, mixed = (text.format(bound=": Fn() -> A<B>", n=n, source=2).encode() for n in (2, 1))

    assert splice(patch, base).split() == mixed.split()
