import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.github.commands import COMMANDS, Command, Mistyped, may_hold_command, parse_command
from templates import render

PIECES = ["/agent ", "/AGENT", "fix", "help", "x", " ", "    ", "\n", "\n\n", "\r\n", "> ", "- "]
PIECES += ["`", "```", "~~~", "<!--", "-->", "<pre>", "</pre>", "\t", "\0", "\u2028", "_"]
texts = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)
seeded = settings(derandomize=True, max_examples=200, deadline=None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/agent fix", Command("fix")),
        ("  /Agent   FIX. ", Command("fix")),
        ("Thanks!\r\n/agent fix Keep it\r\nsmall.", Command("fix", "Keep it\nsmall.")),
        ("/agent revise\n\n```\nx = 1\n```", Command("revise", "```\nx = 1\n```")),
        ("/agent revise: use `x`", Command("revise", "use `x`")),
        ("> /agent cancel\n\n/agent retry", Command("retry")),
        ("```\ncode\n```\n/agent fix", Command("fix")),
        ("<!-- note -->\n/agent fix", Command("fix")),
        ("Not `<!--` here.\n/agent fix", Command("fix")),
        ("/agent plan\n/agent cancel", Command("plan", "/agent cancel")),
        ("/agent", Command("help")),
        ("/agent aprove", Mistyped("aprove", "approve")),
        ("/agent please fix", Mistyped("please", "plan")),
        ("/agent " + "z" * 99, Mistyped("z" * 40, None)),
    ],
)
def test_a_command_starts_a_line(text, expected):
    assert parse_command(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Try /agent fix",
        "/agents fix",
        "/agent/fix",
        "`/agent fix`",
        "`one span\n/agent fix`",
        "    /agent fix",
        "> /agent fix",
        "> A quote runs on\n/agent fix",
        "- /agent fix",
        "```\n/agent fix",
        "~~~\n```\n/agent fix\n~~~",
        "<!--\n\n/agent fix\n\n-->",
        "Text <!--\n/agent fix\n-->",
        "<blockquote>\n\n/agent fix\n\n</blockquote>",
        "<pre>\n/agent fix\n</pre>",
    ],
)
def test_anything_else_is_only_text(text):
    assert parse_command(text) is None


@seeded
@given(texts)
def test_the_webhooks_quick_look_misses_no_command(text):
    assert parse_command(text) is None or may_hold_command(text)


@seeded
@given(texts)
def test_quoting_or_fencing_any_text_takes_its_command_away(text):
    lines = re.split(r"\r\n|\n", text)
    assert parse_command("\n".join(f"> {line}" for line in lines)) is None
    assert parse_command(f"{'`' * 99}\n{text}\n{'`' * 99}") is None


@seeded
@given(st.sampled_from(COMMANDS), texts)
def test_what_follows_a_command_is_its_argument(name, text):
    argument = text.replace("\r\n", "\n").strip()
    assert parse_command(f"/agent {name} {text}") == Command(name, argument)


def test_the_help_and_the_manual_list_every_command():
    table = render("comments/help.md.j2")
    assert tuple(re.findall(r"(?m)^\| `/agent (\w+)", table)) == COMMANDS
    assert table in (Path(__file__).parents[3] / "docs/commands.md").read_text()
