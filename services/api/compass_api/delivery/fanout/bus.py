"""The node's one subscription to Redis, and its own publishes."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec
import redis.asyncio as redis
from redis.asyncio.client import PubSub

from compass_core.broker import redis_clients
from compass_core.broker.availability import Availability
from compass_core.broker.redis_keys import RedisKeys
from compass_core.ids import new_id
from compass_core.mail import announcements
from compass_core.settings import Settings

_PING_SECONDS = 1
_SILENCE_SECONDS = 5
_CALL_SECONDS = 2
_RECONNECT_SECONDS = 0.25

OnAnnouncement = Callable[[announcements.Announcement], None]
# Called with True when announcements start to arrive, and with False when they may be missed.
OnLive = Callable[[bool], None]


class AnnouncementBus:
    def __init__(self, settings: Settings, availability: Availability) -> None:
        self._availability = availability
        self._redis = redis_clients.asyncio_client(settings)
        self._keys = RedisKeys(settings.redis_prefix)
        # The node pings itself here. A PING would be answered by a demoted primary too.
        self._echo = self._keys.node_topic(new_id())
        self._topics: dict[bytes, tuple[OnAnnouncement, OnLive]] = {}
        # Topics to subscribe to again or to leave, whichever `_topics` says by then.
        self._changed: set[bytes] = set()
        self._has_changes = asyncio.Event()
        self._heard_at = 0.0
        # Until Redis is heard from again, acks and turns do not wait for it.
        self._may_publish = True

    def subscribe(self, topic: str, on_announcement: OnAnnouncement, on_live: OnLive) -> None:
        self._topics[topic.encode()] = on_announcement, on_live
        self._change(topic)

    def unsubscribe(self, topic: str) -> None:
        del self._topics[topic.encode()]
        self._change(topic)

    def _change(self, topic: str) -> None:
        self._changed.add(topic.encode())
        self._has_changes.set()

    async def publish(self, topic: str, announcement: announcements.Announcement) -> None:
        """Best effort. Nodes that lost Redis too will replay, and the sweeper covers the rest."""
        if self._may_publish:
            try:
                async with asyncio.timeout(_CALL_SECONDS):
                    await self._publish(topic, announcements.encode(announcement))
            except (redis.RedisError, OSError) as error:
                self._may_publish = False
                self._availability.failed(error)

    async def run(self) -> None:
        try:
            while True:
                try:
                    await self._stay_subscribed()
                except* (redis.RedisError, OSError) as errors:
                    self._availability.failed(errors.exceptions[0])
                self._may_publish = False
                for _, on_live in list(self._topics.values()):
                    on_live(False)
                await asyncio.sleep(_RECONNECT_SECONDS)
        finally:
            await self._redis.aclose()

    async def _publish(self, topic: str, data: bytes) -> int:
        """Returns how many subscribe to it on the primary."""
        commands = self._redis.pipeline(transaction=False)
        commands.execute_command(*redis_clients.primary_check(self._keys))
        commands.publish(topic, data)
        return int((await commands.execute())[-1])

    async def _stay_subscribed(self) -> None:
        async with self._redis.pubsub() as pubsub, asyncio.TaskGroup() as tasks:
            self._changed.clear()
            async with asyncio.timeout(_CALL_SECONDS):
                # A replica would take the subscription, and Redis would seem to be back.
                await self._publish(self._echo, b"")
                await pubsub.subscribe(self._echo, *self._topics)
            self._availability.answered()
            self._may_publish, self._heard_at = True, time.monotonic()
            tasks.create_task(self._read(pubsub))
            tasks.create_task(self._write(pubsub))

    async def _read(self, pubsub: PubSub) -> None:
        while True:
            message = await pubsub.get_message(timeout=_SILENCE_SECONDS)
            if message is None:
                continue
            self._may_publish, self._heard_at = True, time.monotonic()
            if message["channel"] not in self._topics:
                continue
            on_announcement, on_live = self._topics[message["channel"]]
            if message["type"] == "subscribe":
                on_live(True)
            elif message["type"] == "message":
                try:
                    on_announcement(announcements.decode(message["data"]))
                except msgspec.DecodeError:
                    # From a newer release, perhaps. A replay stands in for it.
                    on_live(True)

    async def _write(self, pubsub: PubSub) -> None:
        pinged_at = time.monotonic()
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_PING_SECONDS):
                    await self._has_changes.wait()
            self._has_changes.clear()
            changed, self._changed = self._changed, set()
            # Measured between pings, so that a pause of this process is not blamed on Redis.
            if pinged_at - self._heard_at > _SILENCE_SECONDS:
                raise redis.TimeoutError("no answer to pings")
            async with asyncio.timeout(_SILENCE_SECONDS):
                if left := changed - self._topics.keys():
                    await pubsub.unsubscribe(*left)
                if joined := changed - left:
                    await pubsub.subscribe(*joined)
                if time.monotonic() - pinged_at >= _PING_SECONDS:
                    if not await self._publish(self._echo, b""):
                        raise redis.ConnectionError("the subscription is not on the primary")
                    pinged_at = time.monotonic()
