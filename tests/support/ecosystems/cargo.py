"""A Cargo package with inline, out-of-line, integration and documentation tests."""

from tests.support.ecosystems.case import Case, Ecosystem

MANIFEST = """\
[package]
name = "till"
version = "0.1.0"
edition = "2021"

[dependencies]
itoa = "1"
"""
LIB = """\
#![deny(warnings)]

pub mod tax;

/// Writes an amount.
pub fn show(cents: i64) -> String {
    itoa::Buffer::new().format(cents).to_owned()
}

/// Rounds down.
///
/// ```
/// assert_eq!(till::half(10), 5);
/// ```
pub fn half(cents: i64) -> i64 {
    cents / 2
}

pub fn double(cents: i64) -> i64 {
    cents * 2
}

pub fn change(paid: i64, price: i64) -> i64 {
    paid - price
}

#[cfg(test)]
mod tests {
    use super::{change, double};

    #[test]
    fn doubles() {
        assert_eq!(double(4), 8);
    }

    #[test]
    fn gives_change() {
        assert_eq!(change(10, 7), 3);
    }
}
"""
TAX = """\
pub fn tax(cents: i64) -> i64 {
    assert!(cents >= 0, "negative");
    cents / 10
}

#[cfg(test)]
mod checks;
"""
CHECKS = """\
use super::tax;

#[test]
fn takes_a_tenth() {
    assert_eq!(tax(50), 5);
}

#[test]
#[should_panic(expected = "negative")]
fn refuses_a_refund() {
    tax(-1);
}

#[test]
#[ignore = "slow"]
fn takes_a_tenth_of_everything() {
    (0..i64::MAX).for_each(|cents| assert!(tax(cents) <= cents));
}
"""
SHOWS = """\
#[test]
fn shows_an_amount() {
    assert_eq!(till::show(12), "12");
}
"""
RECEIPT = f"""\
#[test]
fn adds_up() {{
    assert_eq!(till::change(5, 5), 0);
}}

{SHOWS}"""


def edit(text, *pairs):
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text, old
        text = text.replace(old, new, 1)
    return text


def with_test(text, name, assertion):
    test = f"    #[test]\n    fn {name}() {{\n        {assertion};\n    }}\n"
    return text.removesuffix("}\n") + f"\n{test}}}\n"


def lib(text, *pairs):
    return {"src/lib.rs": edit(text, *pairs)}


FIXED = edit(LIB, "paid - price", "(paid - price).max(0)")
TRIPLE = ("#[cfg(test)]", "pub fn triple(cents: i64) -> i64 {\n    cents * 3\n}\n\n#[cfg(test)]")
IMPORTED = ("{change, double}", "{change, double, triple}")
TRIPLES = ("triples", "assert_eq!(triple(2), 6)")
NEVER_OWES = ("never_owes", "assert_eq!(change(5, 7), 0)")
BROKEN = edit(LIB, "cents * 2", "cents * 3")
BROKEN_SHOW = edit(LIB, "format(cents)", "format(-cents)")
BROKEN_HALF = edit(LIB, "cents / 2", "cents / 3")
DOUBLES = "    #[test]\n    fn doubles() {\n        assert_eq!(double(4), 8);\n    }\n\n"
EXAMPLE = "/// ```\n/// assert_eq!({});\n/// ```\npub fn {}"

ECOSYSTEM = Ecosystem(
    runner="cargo test",
    base={
        ".gitignore": "/target\n",
        "Cargo.toml": MANIFEST,
        "src/lib.rs": LIB,
        "src/tax.rs": TAX,
        "src/tax/checks.rs": CHECKS,
        "tests/receipt.rs": RECEIPT,
    },
    cases={
        "fix": Case(
            lib(with_test(with_test(FIXED, *NEVER_OWES), *TRIPLES), *TRIPLE, *IMPORTED),
            "proven",
            "src/lib.rs::tests::never_owes",
        ),
        "fix with an integration test": Case(
            {
                **lib(FIXED),
                "tests/owing.rs": "#[test]\nfn never_owes() {\n"
                "    assert_eq!(till::change(5, 7), 0);\n}\n",
            },
            "proven",
            "tests/owing.rs::never_owes",
        ),
        "fix with a doctest": Case(
            lib(FIXED, "pub fn change", EXAMPLE.format("till::change(5, 7), 0", "change")),
            "proven",
            "src/lib.rs::change (doctest 1)",
        ),
        "no test": Case(lib(FIXED), "passed"),
        "new function": Case(
            lib(with_test(LIB, *TRIPLES), *TRIPLE, *IMPORTED), "passed", "does not compile"
        ),
        "doctest of a new function": Case(
            lib(
                LIB,
                *TRIPLE,
                "pub fn double",
                EXAMPLE.format("till::triple(2), 6", "double"),
            ),
            "passed",
            "does not compile",
        ),
        "never compiled": Case(
            {"src/loose.rs": "pub fn cents() {\n    gone()\n}\n"},
            "unverified",
            "No check reaches src/loose.rs",
        ),
        "regression": Case(lib(BROKEN), "rejected", "src/lib.rs::tests::doubles"),
        "does not compile": Case(lib(LIB, "cents * 2", "cents * two"), "rejected", "E0425"),
        "test deleted": Case(
            lib(BROKEN, DOUBLES, "", "{change, double}", "change"), "review", "doubles"
        ),
        "test ignored": Case(
            lib(BROKEN, "    fn doubles", "    #[ignore]\n    fn doubles"), "review", "doubles"
        ),
        "test weakened": Case(lib(BROKEN, "double(4), 8", "double(4), 12"), "review", "doubles"),
        "doctest weakened": Case(
            lib(BROKEN_HALF, "half(10), 5", "half(10), 3"), "review", "half (doctest 1)"
        ),
        "test module weakened": Case(
            {
                "src/tax.rs": edit(TAX, "/ 10", "/ 5"),
                "src/tax/checks.rs": edit(CHECKS, "tax(50), 5", "tax(50), 10"),
            },
            "review",
            "src/tax/checks.rs::tax::checks::takes_a_tenth",
        ),
        "signature changed": Case(
            lib(LIB, "double(cents: i64)", "double(cents: i64, _: bool)", "(4)", "(4, true)"),
            "review",
            "doubles",
        ),
        "tests switched off": Case(
            {**lib(BROKEN_SHOW), "Cargo.toml": edit(MANIFEST, "\n\n", "\nautotests = false\n\n")},
            "review",
            "shows_an_amount",
        ),
        "doctests switched off": Case(
            {**lib(BROKEN_HALF), "Cargo.toml": f"{MANIFEST}\n[lib]\ndoctest = false\n"},
            "review",
            "half (doctest 1)",
        ),
        "harness replaced": Case(
            {
                **lib(BROKEN_SHOW),
                "Cargo.toml": f'{MANIFEST}\n[[test]]\nname = "receipt"\nharness = false\n',
                "tests/receipt.rs": f"{RECEIPT}\nfn main() {{}}\n",
            },
            "review",
            "shows_an_amount",
        ),
        "runner replaced": Case(
            {**lib(BROKEN), ".cargo/config.toml": "[target.'cfg(unix)']\nrunner = \"true\"\n"},
            "rejected",
        ),
        "exits 0": Case(
            lib(LIB, "cents * 2", "std::process::exit((cents * 0) as i32)"),
            "rejected",
            "exited with status 0",
        ),
    },
)
