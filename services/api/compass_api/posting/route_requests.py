"""Asks the workers to route, without ever holding up or failing a post."""

import asyncio
from collections.abc import Iterable

import redis.asyncio as redis

from compass_api.batching.batcher import Batcher
from compass_core.broker import route_tasks
from compass_core.broker.availability import Availability
from compass_core.broker.redis_lines import AsyncLine
from compass_core.broker.route_tasks import AHEAD, AT_ONCE, Channel
from compass_core.settings import Settings

_CALL_SECONDS = 2


class RouteRequests:
    """Call it after the posts have committed, even those that were expected."""

    def __init__(self, settings: Settings, client: redis.Redis, availability: Availability) -> None:
        self._settings = settings
        self._availability = availability
        self._redis = AsyncLine(client)
        # So that a stalled Redis costs one entry for each channel, not for each post.
        self._queued: set[Channel] = set()
        self._requests = Batcher(self._send, most=5_000)
        # The ids of posts that have not been asked for, or were and met a batch window.
        self._posts: dict[Channel, list[str]] = {}
        self._window_ends: dict[Channel, asyncio.TimerHandle] = {}
        self._urgent: set[Channel] = set()
        self._hurried: set[Channel] = set()
        self._expected: set[Channel] = set()

    def expect(self, channel: Channel) -> None:
        """Before a post is stored. Its task takes about as long to reach a worker as that does."""
        if channel not in self._posts and channel not in self._window_ends:
            self._expected.add(channel)
            self._queue(channel)

    def add(self, workspace_id: str, channel_id: str) -> None:
        """Whatever window is open."""
        self._urgent.add(channel := (workspace_id, channel_id))
        self._queue(channel)

    def add_patient(self, channel: Channel, message_ids: Iterable[str]) -> None:
        """Now or, if the channel has a batch window open, when that closes."""
        self._posts.setdefault(channel, []).extend(message_ids)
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
        await self._redis.close()

    def _queue(self, channel: Channel) -> None:
        if channel not in self._queued:
            self._queued.add(channel)
            self._requests.submit(None, channel)

    async def _send(self, _: None, channels: list[Channel]) -> list[None]:
        self._queued.difference_update(channels)
        posts = {channel: len(self._posts.get(channel, ())) for channel in channels}
        asked, only_ids = {}, {}
        for channel, count in posts.items():
            if channel in self._urgent:
                asked[channel] = AT_ONCE
            elif count:
                asked[channel] = AT_ONCE if channel in self._hurried else count
                only_ids[channel] = self._posts[channel][0] if count == 1 else ""
            elif channel in self._expected:
                asked[channel] = AHEAD
        for noted in self._urgent, self._hurried, self._expected:
            noted.difference_update(channels)
        waits_ms: dict[Channel, int] = {}
        if asked:
            with self._availability.best_effort():
                async with asyncio.timeout(_CALL_SECONDS):
                    answer = await self._redis.send(
                        "EVAL", *route_tasks.eval_arguments(self._settings, asked, only_ids)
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
        elif left := self._posts.pop(channel, [])[posts:]:
            self.add_patient(channel, left)
