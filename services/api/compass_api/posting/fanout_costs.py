"""Tells Redis what a channel's fan-out costs this node, which sets that channel's batch windows.

The cost is counted and not timed, so the same fleet always gets the same windows.
"""

import asyncio

import redis.asyncio as redis
from cachetools import TTLCache

from compass_api.batching.batcher import Batcher
from compass_core.broker import route_tasks
from compass_core.broker.availability import Availability
from compass_core.broker.route_tasks import Channel
from compass_core.settings import Settings

_SECONDS_PER_AGENT, _SECONDS_PER_STREAM = 10e-6, 150e-6
_NEGLIGIBLE_SECONDS = 0.0005
# Redis may have lost it, or kept another node's higher one that has expired since.
_REPEAT_SECONDS = 5
_CALL_SECONDS = 2


class FanoutCosts:
    def __init__(self, settings: Settings, client: redis.Redis, availability: Availability) -> None:
        self._settings = settings
        self._redis = client
        self._availability = availability
        self._told: TTLCache[Channel, float] = TTLCache(100_000, _REPEAT_SECONDS)
        self._telling = Batcher(self._tell, most=5_000)

    def fanned_out(self, channel: Channel, agents: int, streams: int) -> None:
        cost = agents * _SECONDS_PER_AGENT + streams * _SECONDS_PER_STREAM
        if cost > self._told.get(channel, _NEGLIGIBLE_SECONDS):
            self._told[channel] = cost
            self._telling.submit(None, (channel, cost))

    async def finish(self) -> None:
        await self._telling.finish()

    async def _tell(self, _: None, costs: list[tuple[Channel, float]]) -> list[None]:
        with self._availability.best_effort():
            async with asyncio.timeout(_CALL_SECONDS):
                await self._redis.eval(*route_tasks.cost_arguments(self._settings, dict(costs)))
        return [None] * len(costs)
