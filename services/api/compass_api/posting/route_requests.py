"""Asks the workers to route, without ever holding up or failing a post."""

import asyncio
from collections import Counter

import redis.asyncio as redis

from compass_api.batching.batcher import Batcher
from compass_core.broker import route_tasks
from compass_core.broker.availability import Availability
from compass_core.broker.route_tasks import AT_ONCE, Channel
from compass_core.settings import Settings

_CALL_SECONDS = 2


class RouteRequests:
    """Call it after the posts have committed."""

    def __init__(self, settings: Settings, client: redis.Redis, availability: Availability) -> None:
        self._settings = settings
        self._availability = availability
        self._redis = client
        # So that a stalled Redis costs one entry for each channel, not for each post.
        self._queued: set[Channel] = set()
        self._requests = Batcher(self._send, most=5_000)
        # The posts that have not been asked for, or were and met a batch window.
        self._posts = Counter[Channel]()
        self._window_ends: dict[Channel, asyncio.TimerHandle] = {}
        self._urgent: set[Channel] = set()
        self._hurried: set[Channel] = set()

    def add(self, workspace_id: str, channel_id: str) -> None:
        """Whatever window is open."""
        self._urgent.add(channel := (workspace_id, channel_id))
        self._queue(channel)

    def add_patient(self, channel: Channel, posts: int) -> None:
        """Now or, if the channel has a batch window open, when that closes."""
        self._posts[channel] += posts
        if channel not in self._window_ends:
            self._queue(channel)

    def hurry(self, channel: Channel) -> None:
        """If its patient posts have met a window, or are about to, they wait no longer."""
        if channel in self._posts:
            self._hurried.add(channel)
            self._queue(channel)

    async def finish(self) -> None:
        for channel in list(self._posts):
            self.hurry(channel)
        await self._requests.finish()

    def _queue(self, channel: Channel) -> None:
        if channel not in self._queued:
            self._queued.add(channel)
            self._requests.submit(None, channel)

    async def _send(self, _: None, channels: list[Channel]) -> list[None]:
        self._queued.difference_update(channels)
        posts = {channel: self._posts[channel] for channel in channels}
        asked = {
            channel: AT_ONCE if channel in self._urgent or channel in self._hurried else count
            for channel, count in posts.items()
            if count or channel in self._urgent
        }
        self._urgent.difference_update(channels)
        self._hurried.difference_update(channels)
        waits_ms: dict[Channel, int] = {}
        if asked:
            with self._availability.best_effort():
                async with asyncio.timeout(_CALL_SECONDS):
                    answer = await self._redis.eval(
                        *route_tasks.eval_arguments(self._settings, asked)
                    )
                waits_ms = dict(zip(asked, answer, strict=True))
        for channel, count in posts.items():
            self._answered(channel, count, waits_ms.get(channel, 0) / 1000)
        return [None] * len(channels)

    def _answered(self, channel: Channel, posts: int, wait: float) -> None:
        if window_end := self._window_ends.pop(channel, None):
            window_end.cancel()
        if wait:
            loop = asyncio.get_running_loop()
            self._window_ends[channel] = loop.call_later(wait, self._queue, channel)
        elif left := self._posts.pop(channel, 0) - posts:
            self.add_patient(channel, left)
