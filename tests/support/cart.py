"""A pytest project with one bug, and its fix: the total of nothing fails."""

BUG = "def total(prices):\n    return sum(prices[1:], prices[0])\n"
FIXED = "def total(prices):\n    return sum(prices)\n"
SUITE = "tests/test_cart.py"
TESTS = "from cart import total\n\n\ndef test_two():\n    assert total([1, 2]) == 3\n"
NEW_TEST = "\n\ndef test_empty():\n    assert total([]) == 0\n"
CART = {"pytest.ini": "[pytest]\npythonpath = .\n", "cart.py": BUG, SUITE: TESTS}
FIX = {"cart.py": FIXED, SUITE: TESTS + NEW_TEST}
