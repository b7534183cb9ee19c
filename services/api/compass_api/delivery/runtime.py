"""The delivery machinery that all streams and polls of a node share."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import chain
from typing import Any

from compass.v1 import delivery_pb2 as pb
from compass_api.batching.batcher import Batcher
from compass_api.delivery.committer import Ledger
from compass_api.delivery.fanout.access_poller import Gatekeeper
from compass_api.delivery.fanout.bus import Bus
from compass_api.delivery.fanout.mail_watch import MailWatch
from compass_api.delivery.fanout.message_cache import Letters
from compass_api.delivery.fanout.reader import Reader
from compass_api.delivery.fanout.replays import Replays
from compass_api.delivery.fanout.workspace_fanout import Hub
from compass_api.edge.keys import BAD_KEY
from compass_api.node import Node
from compass_core.broker.broker import REPLAY_TASK, Broker
from compass_core.broker.redis_keys import RedisKeys
from compass_core.db.connection_shares import Priority
from compass_core.db.errors import DatabaseTrouble
from compass_core.ids import new_id
from compass_core.mail.announcements import Changed
from compass_core.mail.records import Inbox
from compass_core.store.delivery.inboxes import load_inboxes
from compass_core.store.delivery.readers import keep_node_alive

_TICK_SECONDS = 1
_READERS_AT_ONCE = 500
_HEARTBEAT_SECONDS = 1
_ALIVE_SECONDS = 6


class Dispatch:
    def __init__(self, node: Node, broker: Broker) -> None:
        self.node_id = new_id()
        self._node = node
        self._broker = broker
        self._keys = RedisKeys(node.settings.redis_prefix)
        self._hubs: dict[str, Hub] = {}
        self._bus = Bus(node.settings)
        self._announcements = Batcher(self._publish, most=10_000)
        self.letters = Letters(node.database)
        self.ledger = Ledger(node.database, self.node_id)
        self.replays = Replays(self._queue_replay_task, self._load_inboxes)
        self.batch_windows = node.batch_windows
        self.gatekeeper = Gatekeeper(node, self._hubs, self.letters)
        self._mail_watch = MailWatch(node.database, self._hubs)

    def hub(self, workspace_id: str) -> Hub:
        """The workspace's hub. Join it before the next await: an empty one is dropped."""
        if workspace_id not in self._hubs:
            hub = self._hubs[workspace_id] = Hub(workspace_id, self)
            topic = self._keys.workspace_notices(workspace_id)
            self._bus.subscribe(topic, hub.on_notice, hub.on_live)
        return self._hubs[workspace_id]

    async def announce(self, workspace_id: str, agent_ids: list[str], *, here: bool) -> None:
        """Tell other nodes, and with `here` this one, that these agents' state has changed."""
        if here and workspace_id in self._hubs:
            self._hubs[workspace_id].changed(agent_ids)
        await self._announcements.submit(workspace_id, agent_ids, weight=len(agent_ids))

    async def _publish(self, workspace_id: str, batch: list[list[str]]) -> list[None]:
        changed = Changed(list(chain.from_iterable(batch)), origin=self.node_id)
        await self._bus.publish(self._keys.workspace_notices(workspace_id), changed)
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
        for hub in self._hubs.values():
            hub.wake_pollers(hub.pollers)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """If any of the loops fails, the node stops rather than go on half deaf."""
        topic = self._keys.node_notices(self.node_id)
        self._bus.subscribe(topic, self.replays.on_notice, lambda _: None)
        await self._stay_alive(_ALIVE_SECONDS)
        loops = self._bus.run, self.replays.run, self.gatekeeper.run, self._mail_watch.run
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(loop()) for loop in (*loops, self._tick, self._heartbeat)]
            yield
            for task in tasks:
                task.cancel()
        await self.ledger.finish()
        await self._stay_alive(0)

    async def _stay_alive(self, seconds: float) -> None:
        def beat(conn: Any) -> None:
            # Before the commit, whose answer may be lost.
            for workspace_id, agent_id, epoch in keep_node_alive(conn, self.node_id, seconds):
                if hub := self._hubs.get(workspace_id):
                    hub.displaced(agent_id, epoch)

        with suppress(DatabaseTrouble):
            await self._node.database.at(Priority.VITAL).run(None, beat)

    async def _heartbeat(self) -> None:
        while True:
            await asyncio.sleep(_HEARTBEAT_SECONDS)
            await self._stay_alive(_ALIVE_SECONDS)

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            for workspace_id, hub in list(self._hubs.items()):
                readers = list(hub.readers.values())
                for start in range(0, len(readers), _READERS_AT_ONCE):
                    self._tick_readers(hub, readers[start : start + _READERS_AT_ONCE])
                    await asyncio.sleep(0)
                if hub.is_empty():
                    del self._hubs[workspace_id]
                    self._bus.unsubscribe(self._keys.workspace_notices(workspace_id))

    def _tick_readers(self, hub: Hub, readers: list[Reader]) -> None:
        now, unix_now = time.monotonic(), time.time()
        reoffer_seconds, reports = self._node.settings.reoffer_seconds, []
        for reader in readers:
            if not reader.attached:
                continue
            expires_at = reader.caller.key_expires_at
            if expires_at is not None and expires_at <= unix_now:
                hub.release(reader, pb.DETACH_REASON_UNAUTHENTICATED, BAD_KEY)
            elif report := reader.tick(now, reoffer_seconds):
                reports.append(report)
        self.ledger.report(hub.workspace_id, reports)
