"""Asks the workers to route, without ever holding up or failing a post."""

import asyncio
import logging

import redis.asyncio as redis

from compass_core.broker import redis_clients, route_tasks
from compass_core.broker.redis_keys import RedisKeys
from compass_core.observe.logs import described
from compass_core.settings import Settings

log = logging.getLogger(__name__)

_CALL_SECONDS = 2


class RouteRequests:
    def __init__(self, settings: Settings) -> None:
        self._keys = RedisKeys(settings.redis_prefix)
        self._redis = redis_clients.asyncio_client(settings)
        # A set, so a stalled Redis costs one entry for each channel, not for each post.
        self._waiting: set[tuple[str, str]] = set()
        self._sending: asyncio.Task[None] | None = None
        self._failing = False

    def add(self, workspace_id: str, channel_id: str) -> None:
        """Call after the post has committed."""
        self._waiting.add((workspace_id, channel_id))
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._send())

    async def finish(self) -> None:
        if self._sending is not None:
            await self._sending
        await self._redis.aclose()

    async def _send(self) -> None:
        while self._waiting:
            channels, self._waiting = self._waiting, set()
            try:
                async with asyncio.timeout(_CALL_SECONDS):
                    await self._redis.eval(*route_tasks.eval_arguments(self._keys, channels))
                self._failing = False
            except (redis.RedisError, OSError) as error:
                if not self._failing:
                    log.warning("Redis is unavailable, so pushes wait: %s", described(error))
                self._failing = True
