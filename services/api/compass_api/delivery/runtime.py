"""The delivery machinery that all streams and polls of a node share."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import chain
from typing import Any

from compass.v1 import delivery_pb2 as pb
from compass_api.batching.batcher import Batcher
from compass_api.delivery.committer import AckCommitter
from compass_api.delivery.fanout.access_lease import AccessLease
from compass_api.delivery.fanout.access_poller import AccessPoller
from compass_api.delivery.fanout.bus import AnnouncementBus
from compass_api.delivery.fanout.dealer import Dealer
from compass_api.delivery.fanout.mail_watch import MailWatch
from compass_api.delivery.fanout.message_cache import MessageCache
from compass_api.delivery.fanout.reader import Reader
from compass_api.delivery.fanout.replays import Replays
from compass_api.delivery.fanout.workspace_fanout import WorkspaceFanout
from compass_api.edge.keys import BAD_KEY
from compass_api.node import Node
from compass_core.broker.broker import REPLAY_TASK, Broker
from compass_core.broker.redis_keys import RedisKeys
from compass_core.db.connection_shares import Priority
from compass_core.db.errors import DatabaseTrouble
from compass_core.ids import new_id
from compass_core.mail.announcements import Changed
from compass_core.mail.records import Inbox, LogPosition
from compass_core.store.delivery.inboxes import load_inboxes
from compass_core.store.delivery.readers import keep_node_alive

_READERS_AT_ONCE = 500
_HEARTBEAT_SECONDS = 1
_ALIVE_SECONDS = 6


class DeliveryRuntime:
    def __init__(self, node: Node, broker: Broker) -> None:
        self.node_id = new_id()
        self._node = node
        self._broker = broker
        self._keys = RedisKeys(node.settings.redis_prefix)
        self._fanouts: dict[str, WorkspaceFanout] = {}
        self._bus = AnnouncementBus(node.settings, broker.availability)
        self._announcements = Batcher(self._publish, most=10_000)
        self.cache = MessageCache(node.database)
        self.committer = AckCommitter(node.database, self.node_id)
        self.dealer = Dealer(node.database, self.cache)
        self.replays = Replays(self._queue_replay_task, self._load_inboxes)
        self.access_poller = AccessPoller(node, self._fanouts, self.cache)
        self._mail_watch = MailWatch(node.database, self._fanouts)

    def fanout(self, workspace_id: str) -> WorkspaceFanout:
        """The workspace's fanout. Join it before the next await: an empty one is dropped."""
        if workspace_id not in self._fanouts:
            fanout = self._fanouts[workspace_id] = WorkspaceFanout(
                workspace_id,
                self.node_id,
                self.cache,
                self._node.fanout_costs,
                AccessLease(self._node.settings.timings.access_trust, self.access_poller.hurry),
                hint_age=self._node.settings.timings.unoffered,
                report=self.committer.report,
                serve_replays=self.replays.consider,
            )
            topic = self._keys.workspace_topic(workspace_id)
            self._bus.subscribe(topic, fanout.on_announcement, fanout.on_live)
        return self._fanouts[workspace_id]

    def announce(
        self, workspace_id: str, agent_ids: list[str], *, here: bool
    ) -> asyncio.Future[None]:
        """Tell other nodes, and with `here` this one, that these agents' state has changed."""
        if here and workspace_id in self._fanouts:
            self._fanouts[workspace_id].changed(agent_ids)
        return self._announcements.submit(workspace_id, agent_ids, weight=len(agent_ids))

    async def announce_rewritten(self, workspace_id: str, locations: list[LogPosition]) -> None:
        """Have every node read these messages again before it hands them over."""
        self.cache.forget(locations)
        changed = Changed([], origin=self.node_id, rewritten=locations)
        await self._bus.publish(self._keys.workspace_topic(workspace_id), changed)

    async def _publish(self, workspace_id: str, batch: list[list[str]]) -> list[None]:
        changed = Changed(list(chain.from_iterable(batch)), origin=self.node_id)
        await self._bus.publish(self._keys.workspace_topic(workspace_id), changed)
        return [None] * len(batch)

    async def _queue_replay_task(
        self, workspace_id: str, agent_ids: list[str], with_pins: list[str], request_id: int
    ) -> None:
        arguments = workspace_id, agent_ids, with_pins, self.node_id, request_id
        await asyncio.to_thread(self._broker.request_replay, REPLAY_TASK, *arguments)

    async def _load_inboxes(
        self, workspace_id: str, agent_ids: list[str], with_pins: list[str]
    ) -> tuple[int, list[Inbox]]:
        database = self._node.database.at(Priority.DELIVERY)
        return await database.run(workspace_id, load_inboxes, agent_ids, with_pins)

    def end_waits(self) -> None:
        """Call once the node is draining."""
        for fanout in self._fanouts.values():
            fanout.wake_pollers([*fanout.pollers, *fanout.watchers])

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """If any of the loops fails, the node stops rather than go on half deaf."""
        topic = self._keys.node_topic(self.node_id)
        self._bus.subscribe(topic, self.replays.on_announcement, lambda _: None)
        await self._stay_alive(_ALIVE_SECONDS)
        loops = self._bus.run, self.replays.run, self.access_poller.run, self._mail_watch.run
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(loop()) for loop in (*loops, self._tick, self._heartbeat)]
            yield
            for task in tasks:
                task.cancel()
        await self.dealer.finish()
        await self.committer.finish()
        await self._stay_alive(0)

    async def _stay_alive(self, seconds: float) -> None:
        def beat(conn: Any) -> None:
            # Before the commit, whose answer may be lost.
            for workspace_id, agent_id, epoch in keep_node_alive(conn, self.node_id, seconds):
                if fanout := self._fanouts.get(workspace_id):
                    fanout.displaced(agent_id, epoch)

        with suppress(DatabaseTrouble):
            await self._node.database.at(Priority.VITAL).run(None, beat)

    async def _heartbeat(self) -> None:
        while True:
            await asyncio.sleep(_HEARTBEAT_SECONDS)
            await self._stay_alive(_ALIVE_SECONDS)

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(self._node.settings.timings.tick)
            self.cache.expire()
            for workspace_id, fanout in list(self._fanouts.items()):
                readers = list(fanout.readers.values())
                for start in range(0, len(readers), _READERS_AT_ONCE):
                    self._tick_readers(fanout, readers[start : start + _READERS_AT_ONCE])
                    await asyncio.sleep(0)
                if fanout.is_empty():
                    del self._fanouts[workspace_id]
                    self._bus.unsubscribe(self._keys.workspace_topic(workspace_id))

    def _tick_readers(self, fanout: WorkspaceFanout, readers: list[Reader]) -> None:
        now, unix_now = time.monotonic(), time.time()
        reoffer_seconds, reports = self._node.settings.reoffer_seconds, []
        for reader in readers:
            if not reader.attached:
                continue
            expires_at = reader.caller.key_expires_at
            if expires_at is not None and expires_at <= unix_now:
                fanout.release(reader, pb.DETACH_REASON_UNAUTHENTICATED, BAD_KEY)
            elif report := reader.tick(now, reoffer_seconds):
                reports.append(report)
        self.committer.report(fanout.workspace_id, reports)
