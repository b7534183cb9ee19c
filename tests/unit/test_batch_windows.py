import asyncio
from itertools import count
from types import SimpleNamespace

import pytest

from compass_api.posting import batch_windows
from compass_api.posting.batch_windows import BatchWindows
from compass_core.timings import Timings

BUSY, OTHER = ("workspace", "busy"), ("workspace", "other")


class Windows(BatchWindows):
    def __init__(self):
        self.requests, self.timers = [], []
        super().__init__(lambda *channel: self.requests.append(channel), Timings().batch_window)

    def call_later(self, seconds, callback, *arguments):
        self.timers.append((seconds, lambda: callback(*arguments)))

    def costs(self, channel, readers, seconds):
        for _ in range(2):
            self.fanned_out(channel, readers, seconds)

    def let_time_pass(self):
        seconds, close = self.timers.pop(0)
        close()
        return seconds


@pytest.fixture
def windows(monkeypatch):
    windows = Windows()
    monkeypatch.setattr(asyncio, "get_running_loop", lambda: windows)
    return windows


def test_posts_in_a_window_share_one_request_and_hold_up_no_other_channel(windows):
    windows.costs(BUSY, 1_000, 0.01)

    for channel in BUSY, BUSY, BUSY, OTHER, OTHER:
        windows.posted(channel, 1)

    assert windows.requests == [BUSY, OTHER, OTHER]
    assert windows.let_time_pass() == pytest.approx(0.03)
    assert windows.requests == [BUSY, OTHER, OTHER, BUSY]
    assert windows.let_time_pass() == pytest.approx(0.04)
    assert (len(windows.requests), windows.timers) == (4, [])
    windows.posted(BUSY, 1)
    assert len(windows.requests) == 5


@pytest.mark.parametrize(
    ("readers", "cost", "posts", "length"),
    [(1_000, 0.01, 64, 0.24), (1_000, 0.5, 64, 1.2), (1, 0.5, 1, 0.009)],
)
def test_a_window_is_bounded(windows, readers, cost, posts, length):
    windows.costs(BUSY, readers, cost)
    windows.posted(BUSY, posts)

    assert windows.let_time_pass() == pytest.approx(length)


def test_a_stopping_node_asks_for_what_waits(windows):
    windows.costs(BUSY, 1_000, 0.01)
    windows.posted(BUSY, 1)
    windows.posted(BUSY, 1)

    windows.close_all()

    assert windows.requests == [BUSY, BUSY]


def test_one_slow_reading_opens_no_window(windows):
    windows.costs(BUSY, 100, 0.001)
    windows.fanned_out(BUSY, 100, 0.1)

    windows.posted(BUSY, 1)

    assert windows.timers == []


@pytest.mark.parametrize(("seconds_apart", "length"), [(0, 0.24), (0.5, 0.12), (60, 0.015)])
def test_cheap_readings_shorten_a_window_only_as_time_passes(
    windows, monkeypatch, seconds_apart, length
):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(batch_windows, "time", clock)
    windows.costs(BUSY, 1_000, 0.08)
    clock.monotonic = count(seconds_apart, seconds_apart).__next__
    for _ in range(4):
        windows.fanned_out(BUSY, 1_000, 0.001)

    windows.posted(BUSY, 1)

    assert windows.let_time_pass() == pytest.approx(length)
