"""The delivery machinery that all streams and polls of a node share."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import chain

from compass.v1 import delivery_pb2 as pb
from compass_api.batcher import Batcher
from compass_api.delivery.bus import Bus
from compass_api.delivery.gatekeeper import Gatekeeper
from compass_api.delivery.hub import Hub
from compass_api.delivery.ledger import Ledger
from compass_api.delivery.letters import Letters
from compass_api.delivery.replays import Replays
from compass_api.keys import BAD_KEY
from compass_api.node import Node
from compass_core.broker import Broker
from compass_core.database import OUTAGES
from compass_core.ids import new_id
from compass_core.mail.notices import Changed
from compass_core.redis_keys import RedisKeys
from compass_core.store.readers import keep_node_alive

_TICK_SECONDS = 1
_HEARTBEAT_SECONDS = 1
_ALIVE_SECONDS = 6


class Dispatch:
    def __init__(self, node: Node, broker: Broker) -> None:
        self.node_id = new_id()
        self._node = node
        self._keys = RedisKeys(node.settings.redis_prefix)
        self._hubs: dict[str, Hub] = {}
        self._bus = Bus(node.settings)
        self._announcements = Batcher(self._publish, most=500)
        self.letters = Letters(node.database)
        self.ledger = Ledger(node.database, self.node_id)
        self.replays = Replays(broker, self.node_id)
        self.batch_windows = node.batch_windows
        self.gatekeeper = Gatekeeper(node, self._hubs)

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
        await self._announcements.submit(workspace_id, agent_ids)

    async def _publish(self, workspace_id: str, batch: list[list[str]]) -> list[None]:
        changed = Changed(list(chain.from_iterable(batch)), origin=self.node_id)
        await self._bus.publish(self._keys.workspace_notices(workspace_id), changed)
        return [None] * len(batch)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """If any of the loops fails, the node stops rather than go on half deaf."""
        topic = self._keys.node_notices(self.node_id)
        self._bus.subscribe(topic, self.replays.on_notice, lambda _: None)
        await self._stay_alive(_ALIVE_SECONDS)
        loops = self._bus.run, self.replays.run, self.gatekeeper.run, self._tick, self._heartbeat
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(loop()) for loop in loops]
            yield
            for task in tasks:
                task.cancel()
        await self.ledger.finish()
        await self._stay_alive(0)

    async def _stay_alive(self, seconds: float) -> None:
        with suppress(*OUTAGES):
            await self._node.database.run(None, keep_node_alive, self.node_id, seconds)

    async def _heartbeat(self) -> None:
        while True:
            await asyncio.sleep(_HEARTBEAT_SECONDS)
            await self._stay_alive(_ALIVE_SECONDS)

    async def _tick(self) -> None:
        reoffer_seconds = self._node.settings.reoffer_seconds
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            now, unix_now = time.monotonic(), time.time()
            for workspace_id, hub in list(self._hubs.items()):
                reports = []
                for reader in list(hub.readers.values()):
                    expires_at = reader.caller.key_expires_at
                    if expires_at is not None and expires_at <= unix_now:
                        hub.release(reader, pb.DETACH_REASON_UNAUTHENTICATED, BAD_KEY)
                    elif report := reader.tick(now, reoffer_seconds):
                        reports.append(report)
                if reports:
                    self.ledger.report(workspace_id, reports)
                if hub.is_empty():
                    del self._hubs[workspace_id]
                    self._bus.unsubscribe(self._keys.workspace_notices(workspace_id))
