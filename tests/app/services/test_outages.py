import pytest

from agent.chat import ModelUnavailable
from app.github.errors import GitHubUnavailable
from app.services.outages import pause_after


@pytest.mark.parametrize(
    ("error", "earlier", "pause"),
    [
        (OSError(), 0, 1),
        (OSError(), 3, 8),
        (OSError(), 100, 120),
        (OSError(), 200, None),
        (GitHubUnavailable("Limited.", 900), 0, 900),
        (ModelUnavailable("Busy."), 4, None),
    ],
)
def test_how_long_an_outage_is_waited_for(error, earlier, pause):
    assert pause_after(error, earlier, patience=21_600) == pause
