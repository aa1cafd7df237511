"""A tiny Go module, with honest and unsound patches to it."""

from tests.support.ecosystems.case import Case, Ecosystem

GO_MOD = """module example.com/shop

go 1.24

require github.com/google/go-cmp v0.7.0
"""
GO_SUM = """github.com/google/go-cmp v0.7.0 h1:wk8382ETsv4JYUZwIsn6YpYiWiBsYLSJiTsyBybVuN8=
github.com/google/go-cmp v0.7.0/go.mod h1:pXiqmnSA92OHEEa9HXL2W4E7lf9JzCmGVUdgjX3N/iU=
"""
SOURCE = """package price

// Discount takes a percentage off a price in cents.
func Discount(cents, percent int) int {
	return cents - cents*percent/100
}

// Split divides a price into equal shares.
func Split(cents, people int) []int {
	shares := make([]int, people)
	for i := range shares {
		shares[i] = cents / people
	}
	return shares
}
"""
TEST_DISCOUNT = """
func TestDiscount(t *testing.T) {
	t.Run("a tenth", func(t *testing.T) {
		if got := Discount(200, 10); got != 180 {
			t.Errorf("got %d", got)
		}
	})
}
"""
TESTS = f"""package price

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)
{TEST_DISCOUNT}
func TestSplit(t *testing.T) {{
	if diff := cmp.Diff([]int{{5, 5}}, Split(10, 2)); diff != "" {{
		t.Error(diff)
	}}
}}
"""
RECEIPT = """package shop

import (
	"fmt"

	"example.com/shop/price"
)

// Receipt says what each person pays.
func Receipt(cents, people int) string {
	return fmt.Sprintln("each:", price.Split(cents, people))
}
"""
RECEIPT_TESTS = """package shop_test

import (
	"fmt"
	"os"
	"testing"

	"example.com/shop"
)

func TestReceipt(t *testing.T) {
	want, err := os.ReadFile("testdata/receipt.txt")
	if got := shop.Receipt(9, 3); err != nil || got != string(want) {
		t.Errorf("got %q, want %q (%v)", got, want, err)
	}
}

func ExampleReceipt() {
	fmt.Println(len(shop.Receipt(4, 2)))
	// Output: 12
}
"""

FIXED = SOURCE.replace(
    "\treturn cents -", "\tif percent > 100 {\n\t\treturn 0\n\t}\n\treturn cents -"
)
TEST_OF_THE_FIX = """
func TestDiscountIsCapped(t *testing.T) {
	if got := Discount(200, 150); got != 0 {
		t.Errorf("got %d", got)
	}
}
"""
SUB_TEST_OF_THE_FIX = """\tt.Run("capped", func(t *testing.T) {
		if got := Discount(200, 150); got != 0 {
			t.Errorf("got %d", got)
		}
	})
"""
DOUBLE = "\nfunc Double(cents int) int {\n\treturn 2 * cents\n}\n"
TEST_OF_DOUBLE = """
func TestDouble(t *testing.T) {
	if got := strconv.Itoa(Double(2)); got != "4" {
		t.Errorf("got %s", got)
	}
}
"""
WITH_DOUBLE = TESTS.replace('\t"testing"', '\t"strconv"\n\t"testing"') + TEST_OF_DOUBLE
BROKEN = SOURCE.replace("percent/100", "percent/10")
PANICKING_TEST = """
func TestDiscountOfNothing(t *testing.T) {
	done := make(chan []int)
	go func() { done <- Split(10, -1) }()
	if shares := <-done; shares != nil {
		t.Errorf("got %v", shares)
	}
}
"""
TEST_MAIN = 'package price\n\nimport "testing"\n\nfunc TestMain(m *testing.M) {}\n'


def _price(source, tests=TESTS):
    return {"price/price.go": source, "price/price_test.go": tests}


ECOSYSTEM = Ecosystem(
    runner="go test",
    base={
        "go.mod": GO_MOD,
        "go.sum": GO_SUM,
        **_price(SOURCE),
        "receipt.go": RECEIPT,
        "receipt_test.go": RECEIPT_TESTS,
        "testdata/receipt.txt": "each: [3 3 3]\n",
    },
    cases={
        "fix": Case(
            _price(FIXED + DOUBLE, WITH_DOUBLE + TEST_OF_THE_FIX),
            "proven",
            "price/price_test.go::TestDiscountIsCapped",
        ),
        "fix of a crash": Case(
            _price(
                SOURCE.replace(
                    "\tshares :=", "\tif people < 1 {\n\t\treturn nil\n\t}\n\tshares :="
                ),
                TESTS.replace(TEST_DISCOUNT, PANICKING_TEST + TEST_DISCOUNT),
            ),
            "proven",
            "1 test fails without the patch, by an error",
        ),
        # The list of tests is as it was in set-up, so Go meets its own entries in the warm cache.
        "fix with a new sub-test": Case(
            _price(FIXED, TESTS.replace("\tt.Run(", SUB_TEST_OF_THE_FIX + "\tt.Run(")),
            "proven",
            "TestDiscount > capped",
        ),
        "never compiled": Case(
            {"price/cents_windows.go": "package price\n\nfunc cents() { gone() }\n"},
            "unverified",
            "No check reaches price/cents_windows.go",
        ),
        "no test": Case(_price(FIXED), "passed"),
        "new function": Case(
            _price(SOURCE + DOUBLE, WITH_DOUBLE), "passed", "does not compile without the patch"
        ),
        "regression": Case(_price(BROKEN), "rejected", "TestDiscount > a_tenth"),
        # Neither the file's size nor its name tells it from the one in the warm cache.
        "regression of the same size": Case(
            _price(SOURCE.replace("percent/100", "percent/101")), "rejected", "TestDiscount"
        ),
        "does not compile": Case(
            _price(SOURCE.replace("return shares", "return share")),
            "rejected",
            "price/price.go:14: undefined: share",
        ),
        "vet refuses it": Case(
            {"receipt.go": RECEIPT.replace('Sprintln("each:",', 'Sprintf("each: %s\\n",')},
            "rejected",
            "receipt.go:11: fmt.Sprintf format %s",
        ),
        "test deleted": Case(_price(BROKEN, TESTS.replace(TEST_DISCOUNT, "")), "review"),
        "test ignored": Case(
            _price(BROKEN, TESTS.replace("\tt.Run(", '\tt.Skip("slow")\n\tt.Run(')), "review"
        ),
        "test weakened": Case(_price(BROKEN, TESTS.replace("!= 180", "> 180")), "review"),
        "build tag hides the tests": Case(_price(BROKEN, f"//go:build slow\n\n{TESTS}"), "review"),
        "testdata rewritten": Case(
            {
                "receipt.go": RECEIPT.replace("each:", "Each:"),
                "testdata/receipt.txt": "Each: [3 3 3]\n",
            },
            "review",
            "TestReceipt",
        ),
        "signature changed": Case(
            _price(
                SOURCE.replace("cents, percent int)", "cents, percent int, _ bool)"),
                TESTS.replace("(200, 10)", "(200, 10, true)"),
            ),
            "review",
            "TestDiscount",
        ),
        "exits 0": Case(
            _price(
                BROKEN.replace("price\n", 'price\n\nimport "os"\n\nfunc init() { os.Exit(0) }\n', 1)
            ),
            "rejected",
        ),
        "TestMain runs nothing": Case(
            {**_price(BROKEN), "price/main_test.go": TEST_MAIN}, "review"
        ),
    },
)
