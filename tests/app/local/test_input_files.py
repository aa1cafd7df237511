import pytest

from app.local.input_files import split_issue


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("first", ["Wrong sum", "Wrong sum ", "## Wrong sum", "#\xa0Wrong sum"])
def test_the_title_is_found_however_it_was_typed(first, newline):
    text = newline.join([first, "", "It gives 4.", "It should give 3.", ""])
    assert split_issue(text) == ("Wrong sum", "It gives 4.\nIt should give 3.")


def test_a_number_sign_that_starts_no_heading_stays():
    assert split_issue("#include is dropped\nAlways.") == ("#include is dropped", "Always.")
