import pytest

from verifier.languages.excerpt import excerpt

PYTHON = """\
class TestA:
    @pytest.mark.parametrize("n", [1, 2])
    def test_one(
        self, n
    ):
        assert n

    def test_one_more(self):
        assert 1
    def test_twice(self): ...
def test_twice(): ...
"""
SCRIPT = """\
describe('sum', () => {
  it('adds (two)', () => {
    expect(1).toBe(1);
  });
  it("adds", () => expect(2).toBe(2));
  it(`adds ${n}`, () => {});
});
"""


@pytest.mark.parametrize(
    ("content", "function", "expected"),
    [
        (PYTHON, "t.py::TestA::test_one", "def test_one(\n    self, n\n):\n    assert n"),
        (PYTHON, "t.py::test_twice", ""),
        (SCRIPT, "t.js::sum > adds (two)", "it('adds (two)', () => {\n  expect(1).toBe(1);\n});"),
        (SCRIPT, "t.js::sum > adds", 'it("adds", () => expect(2).toBe(2));'),
        (SCRIPT, "t.js::sum > adds 3", ""),
    ],
)
def test_one_test_is_cut_out_with_no_line_of_another(content, function, expected):
    assert excerpt(content, function) == expected
