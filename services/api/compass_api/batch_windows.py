"""Spaces out the routing of a busy channel by what its fan-out costs this node.

A fan-out costs nearly the same for one message as for a hundred. Back to back, fan-outs would fill
the event loop, let few posts in between them, and so stay small. A post to a channel that has been
quiet for a window waits for nothing.
"""

import asyncio

from cachetools import TTLCache

from compass_core.database import OnQueued

# The acks and the finished writes that follow a fan-out cost about twice as much again.
_WINDOW_PER_COST = 4
# Below the two seconds after which the sweeper takes a post for dropped.
_LONGEST_SECONDS = 1.2
# Routing itself takes longer.
_SHORTEST_SECONDS = 0.005
_MEMORY_SECONDS = 300

# A workspace's id and a channel's.
_Channel = tuple[str, str]


class BatchWindows:
    def __init__(self, request_routing: OnQueued) -> None:
        self._request_routing = request_routing
        self._lengths: TTLCache[_Channel, float] = TTLCache(100_000, _MEMORY_SECONDS)
        # Whether posts wait for each to close.
        self._open: dict[_Channel, bool] = {}

    def fanned_out(self, channel: _Channel, cpu_seconds: float) -> None:
        # It shrinks by halves, since a fan-out to streams that are behind looks cheap.
        length = max(cpu_seconds * _WINDOW_PER_COST, self._lengths.get(channel, 0) / 2)
        self._lengths[channel] = min(length, _LONGEST_SECONDS)

    def posted(self, channel: _Channel) -> None:
        """Ask for routing now and open a window or, if one is open, when that closes."""
        if channel in self._open:
            self._open[channel] = True
            return
        self._request_routing(*channel)
        if (length := self._lengths.get(channel, 0)) >= _SHORTEST_SECONDS:
            self._open[channel] = False
            asyncio.get_running_loop().call_later(length, self._close, channel)

    def close_all(self) -> None:
        self._lengths.clear()
        for channel in list(self._open):
            self._close(channel)

    def _close(self, channel: _Channel) -> None:
        if self._open.pop(channel, False):
            self.posted(channel)
