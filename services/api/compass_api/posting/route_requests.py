"""Asks the workers to route, without ever holding up or failing a post."""

import asyncio

from compass_api.batching.batcher import Batcher
from compass_core.broker import redis_clients, route_tasks
from compass_core.broker.availability import Availability
from compass_core.settings import Settings

_CALL_SECONDS = 2


class RouteRequests:
    def __init__(self, settings: Settings, availability: Availability) -> None:
        self._settings = settings
        self._availability = availability
        self._redis = redis_clients.asyncio_client(settings)
        # So that a stalled Redis costs one entry for each channel, not for each post.
        self._waiting: set[tuple[str, str]] = set()
        self._requests = Batcher(self._send, most=5_000)

    def add(self, workspace_id: str, channel_id: str) -> None:
        """Call after the post has committed."""
        if (channel := (workspace_id, channel_id)) not in self._waiting:
            self._waiting.add(channel)
            self._requests.submit(None, channel)

    async def finish(self) -> None:
        await self._requests.finish()
        await self._redis.aclose()

    async def _send(self, _: None, channels: list[tuple[str, str]]) -> list[None]:
        self._waiting.difference_update(channels)
        with self._availability.best_effort():
            async with asyncio.timeout(_CALL_SECONDS):
                await self._redis.eval(*route_tasks.eval_arguments(self._settings, channels))
        return [None] * len(channels)
