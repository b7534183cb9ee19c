import re

import pytest

from compass_core.errors import StartupError
from compass_core.settings import load_settings


@pytest.fixture
def load(monkeypatch):
    def load(timings):
        monkeypatch.setenv("COMPASS_DATABASE_URL", "postgresql://127.0.0.1/compass")
        monkeypatch.setenv("COMPASS_TIMINGS", timings)
        return load_settings().timings

    return load


def test_some_can_be_shortened_and_the_rest_keep_their_defaults(load):
    timings = load('{"overdue": 0.3, "batch_window": 0.2}')

    assert (timings.overdue, timings.batch_window, timings.unoffered) == (0.3, 0.2, 3)


@pytest.mark.parametrize(
    ("timings", "error"),
    [
        ('{"overdue": 1.2}', "expected batch_window < overdue"),
        ('{"unoffered": 2}', "expected 2 * tick < unoffered"),
        ('{"access_trust": 1}', "expected 2 * access_poll < access_trust"),
        ('{"key_trust": 0.4}', "expected key_renewal < key_trust"),
        ('{"access_trust": 2}', "a revocation would bite later"),
        ('{"event_trust": 1}', "a revocation would bite later"),
        ("quick", "Invalid JSON"),
    ],
)
def test_a_service_does_not_start_with_them_out_of_order(load, timings, error):
    with pytest.raises(StartupError, match=f"^COMPASS_TIMINGS: .*{re.escape(error)}"):
        load(timings)
