"""Spaces out the routing of a busy channel by what its fan-out costs this node.

A fan-out costs nearly the same for one message as for a hundred. Back to back, fan-outs would fill
the event loop, let few posts in between them, and so stay small. A post to a channel that has been
quiet for a window waits for nothing.
"""

import asyncio
import time
from typing import NamedTuple

from cachetools import TTLCache

from compass_core.db.database import OnQueued

# A window lasts one fan-out's cost for each post that opens it, and two more for the acks. So the
# harder a channel floods, the less of the node it gets.
_SPARE_COSTS, _MOST_COSTS = 2, 24
# Routing itself takes longer.
_SHORTEST_SECONDS = 0.005
_MEMORY_SECONDS = 300
_HALF_LIFE_SECONDS = 2

# A workspace's id and a channel's.
_Channel = tuple[str, str]


class _Cost(NamedTuple):
    seconds: float = 0
    last_reading: float = 0
    read_at: float = 0


class BatchWindows:
    def __init__(self, request_routing: OnQueued, longest_seconds: float) -> None:
        self._longest_seconds = longest_seconds
        self._request_routing = request_routing
        self._costs: TTLCache[_Channel, _Cost] = TTLCache(100_000, _MEMORY_SECONDS)
        # For each open window, how many posts wait for it to close.
        self._waiting: dict[_Channel, int] = {}

    def fanned_out(self, channel: _Channel, readers: int, cpu_seconds: float) -> None:
        # Other work, or the garbage collector's, may have been timed too. So it is bounded, and
        # only two high readings in a row raise the cost.
        reading = min(cpu_seconds, 0.002 + 0.001 * readers)
        cost, now = self._costs.get(channel, _Cost()), time.monotonic()
        # It falls with time, not with each reading: a fan-out to streams that are behind looks
        # cheap, and a run of those would shut the window just when it is needed.
        kept = cost.seconds / 2 ** min(1, (now - cost.read_at) / _HALF_LIFE_SECONDS)
        self._costs[channel] = _Cost(max(min(reading, cost.last_reading), kept), reading, now)

    def posted(self, channel: _Channel, posts: int) -> None:
        """Ask for routing now and open a window or, if one is open, when that closes."""
        if channel in self._waiting:
            self._waiting[channel] += posts
        else:
            self._route(channel, posts)

    def close_all(self) -> None:
        self._costs.clear()
        for channel in list(self._waiting):
            self._close(channel)

    def _route(self, channel: _Channel, posts: int) -> None:
        self._request_routing(*channel)
        cost = self._costs.get(channel, _Cost())
        length = cost.seconds * min(_SPARE_COSTS + posts, _MOST_COSTS)
        if length >= _SHORTEST_SECONDS:
            self._waiting[channel] = 0
            loop = asyncio.get_running_loop()
            loop.call_later(min(length, self._longest_seconds), self._close, channel)

    def _close(self, channel: _Channel) -> None:
        if posts := self._waiting.pop(channel, 0):
            self._route(channel, posts)
