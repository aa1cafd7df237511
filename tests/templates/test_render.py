import jinja2
import pytest
from markdown_it import MarkdownIt

import templates
from templates import wording
from templates.wording import some


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Put a template of the test's own beside the real ones."""

    def write(name, source):
        (tmp_path / name).write_text(source)
        return name

    templates._environment.cache_clear()
    monkeypatch.setattr(templates, "_DIRECTORY", tmp_path)
    yield write
    templates._environment.cache_clear()


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("**{{ x }}**", r"**\*&lt;b>**"),
        ("{{ x|trusted }}", "*<b>"),
        ("{{ ['a'|code, x]|join(', ') }}", r"`a`, \*&lt;b>"),
        ("{{ ('*'|trusted) ~ x }}", r"\*\*&lt;b>"),
        ("{{ x|headline }}", r"\*&lt;b>"),
        ("{{ x|safe }}", r"\*&lt;b>"),
        ("{% macro m(v) %}**{{ v }}**{% endmacro %}{{ m(x) }}", r"**\*&lt;b>**"),
    ],
)
def test_markdown_is_escaped_once_and_by_default(write, source, expected):
    assert templates.render(write("a.md.j2", source), x="*<b>") == expected


def test_the_name_picks_the_escaping(write):
    assert templates.render(write("a.html.j2", "{{ x }}"), x="*<b>") == "*&lt;b&gt;"
    assert templates.render(write("a.txt.j2", "{{ x }}"), x="*<b> @a") == "*<b> @\u200ba"


def test_a_missing_value_is_an_error(write):
    with pytest.raises(jinja2.UndefinedError):
        templates.render(write("a.md.j2", "{{ missing|code }}"))


PAGE = """{% for item in items|few %}
- {{ item }}
{% endfor %}

{{ log|block }}

{{ text|prose }}

<!-- proofpatch:page -->"""


def test_logs_are_cut_first_and_from_the_top(write):
    log = "".join(f"é line {number}\n" for number in range(20_000))
    body = templates.fit(write("a.md.j2", PAGE), items=range(60), log=log, text="Words.")
    assert len(body.encode()) <= 60_000
    assert all(part in body for part in ("- 59\n", "characters cut]\né line", "é line 19999\n"))


def test_then_lists_and_then_text(write):
    name, items = write("a.md.j2", PAGE), ["é" * 500] * 90
    body = templates.fit(name, items=items, log="x", text="Words.")
    assert (body.count("- é"), "Words." in body) == (30, True)
    body = templates.fit(name, items=items, log="x", text="word " * 50_000)
    assert len(body.encode()) <= 60_000
    assert body.endswith("word…\n\n<!-- proofpatch:page -->")


@pytest.mark.parametrize("limit", range(80, 120, 7))
def test_the_last_resort_closes_its_fence_and_keeps_the_marker(write, limit):
    name = write("a.md.j2", "```\n" + "日本語\n" * 100 + "```\n<!-- proofpatch:page -->")
    body = templates.fit(name, limit)
    assert len(body.encode()) <= limit
    assert MarkdownIt().parse(body)[-1].content == "<!-- proofpatch:page -->"


def test_wording():
    durations = [wording.duration(seconds) for seconds in (0.04, 9.96, 59.6, 75, 3700)]
    assert durations == ["0.0 s", "10 s", "1 min 0 s", "1 min 15 s", "1 h 1 min"]
    assert [wording.plural(n, "test") for n in (0, 1, 2000)] == ["0 tests", "1 test", "2,000 tests"]


def test_a_long_list_names_a_few_and_counts_the_rest():
    assert [some(["a", "b", "c"], n) for n in (2, 3)] == ["a, b and 1 more", "a, b, c"]
