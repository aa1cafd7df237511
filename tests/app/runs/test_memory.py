import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.runs.memory import NOTES_PER_RUN, files_named, is_stale, relevant
from app.runs.run import Note

PATHS = ["README.md", "src/parser.py", "src/billing/tax.py"]
WORDS = ["parser", "invoices", "always", "README.md", "src/billing/", "tax.py", "gone.py", "/"]
texts = st.lists(st.sampled_from(WORDS), max_size=4).map(" ".join)


def note(number, text):
    return Note(id=number, text=text, author="maintainer", url="", files=files_named(text, PATHS))


@pytest.mark.parametrize(
    ("text", "files"),
    [
        ("See `./src/parser.py`.", ["src/parser.py"]),
        ("Never round in tax.py.", ["src/billing/tax.py"]),
        ("All of src/billing/ is frozen.", ["src/billing/"]),
        ("Use tabs and/or spaces, e.g. in gone.py / elsewhere.", []),
    ],
)
def test_the_files_that_a_note_names(text, files):
    assert files_named(text, PATHS) == files


def test_a_note_goes_stale_when_all_its_files_are_gone():
    both = note(1, "README.md describes src/billing/.")

    assert not is_stale(both, ["src/billing/new.py"])
    assert is_stale(both, ["src/parser.py"])
    assert not is_stale(note(2, "Be brief."), [])


def test_a_note_about_files_must_bear_on_the_task():
    notes = [note(1, "Be brief."), note(2, "tax.py rounds invoices."), note(3, "parser.py is old.")]

    assert [each.id for each in relevant(notes, "The invoice is wrong", PATHS)] == [1, 2]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(texts, max_size=25), texts, st.sets(st.sampled_from(PATHS)))
def test_the_choice_is_bounded_fresh_and_independent_of_order(lessons, task, paths):
    notes = [note(number, text) for number, text in enumerate(lessons)]

    chosen = relevant(notes, task, paths)

    assert len(chosen) <= NOTES_PER_RUN
    assert not any(is_stale(each, paths) for each in chosen)
    assert chosen == relevant(notes[::-1], task, paths)
