from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from compass_core.errors import InvalidArgument
from compass_core.rules.times import next_firing, zone_name

BERLIN = "Europe/Berlin"


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("cron", "after", "due"),
    [
        ("0 8 * * *", "2031-01-10T07:00", "2031-01-11T07:00"),
        ("0 8 * * *", "2031-07-10T05:59:59.999", "2031-07-10T06:00"),
        (" 0  8 * * mon-fri ", "2031-01-10T08:00", "2031-01-13T07:00"),
        ("0 8 ? * MON-SUN", "2031-01-11T08:00", "2031-01-12T07:00"),
        ("0 8 * * SUN-SUN", "2031-01-10T08:00", "2031-01-12T07:00"),
        ("@Daily", "2031-01-10T08:00", "2031-01-10T23:00"),
        # The clocks skip from 02:00 to 03:00.
        ("30 2 * * *", "2031-03-29T12:00", "2031-03-30T01:00"),
        # They go through 02:00 to 03:00 twice. Before either, between them, and after both.
        ("30 2 * * *", "2031-10-25T12:00", "2031-10-26T00:30"),
        ("30 2 * * *", "2031-10-26T00:30:01", "2031-10-27T01:30"),
        ("30 2 * * *", "2031-10-26T01:10", "2031-10-27T01:30"),
    ],
)
def test_the_next_firing_in_a_zone_whose_clocks_change(cron, after, due):
    assert next_firing(cron, BERLIN, utc(after)) == utc(due)


@pytest.mark.parametrize("start", ["2031-03-29T22:00", "2031-10-25T22:00"])
def test_an_hourly_schedule_stays_hourly_through_a_change_of_the_clocks(start):
    firings = [utc(start)]
    for _ in range(6):
        firings.append(next_firing("@hourly", BERLIN, firings[-1]))

    assert {b - a for a, b in pairwise(firings)} == {timedelta(hours=1)}


@pytest.mark.parametrize(
    "cron", ["", "daily", "* * * * * *", "61 * * * *", "0 0 31 2 *", "*/0 * * * *", "² * * * *"]
)
def test_a_wrong_expression_is_refused_with_an_example(cron):
    with pytest.raises(InvalidArgument, match=r"0 8 \* \*"):
        next_firing(cron, "UTC", utc("2031-01-01T00:00"))


def test_a_zone_is_taken_as_people_type_it():
    assert [zone_name(each) for each in ("", "utc", " america/new york")] == [
        "UTC",
        "UTC",
        "America/New_York",
    ]
    for wrong in "Berlin", "localtime", "../../etc/passwd":
        with pytest.raises(InvalidArgument, match="Europe/Berlin"):
            zone_name(wrong)
