"""Watches where the event log ends, in each workspace that has subscribers on this node.

It polls PostgreSQL and needs nothing from Redis, so no lost announcement can hide an event.
"""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from compass_core.db.connection_shares import Priority
from compass_core.db.database import AsyncDatabase
from compass_core.db.errors import DatabaseTrouble
from compass_core.observe.logs import RepeatedWarnings
from compass_core.store.oversight import event_feed

_warnings = RepeatedWarnings(logging.getLogger(__name__))

_POLL_SECONDS = 0.05
_OUTAGE_PAUSE_SECONDS = 0.5


@dataclass(slots=True)
class Head:
    seq: int = 0
    subscribers: int = 0
    _moved: asyncio.Event = field(default_factory=asyncio.Event)

    def advance(self, seq: int) -> None:
        if seq > self.seq:
            self.seq = seq
            self._moved.set()
            self._moved = asyncio.Event()

    async def passes(self, seq: int, seconds: float) -> bool:
        if self.seq <= seq:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._moved.wait()
        return self.seq > seq


class EventHeads:
    def __init__(self, database: AsyncDatabase) -> None:
        self._database = database.at(Priority.DELIVERY)
        self._heads: dict[str, Head] = {}
        self._polling: asyncio.Task[None] | None = None
        # By workspace, so that one which is slow or failing delays no other.
        self._numbering: dict[str, asyncio.Task[None]] = {}

    @contextmanager
    def watching(self, workspace_id: str) -> Iterator[Head]:
        head = self._heads.setdefault(workspace_id, Head())
        head.subscribers += 1
        if self._polling is None or self._polling.done():
            self._polling = asyncio.create_task(self._poll())
        try:
            yield head
        finally:
            head.subscribers -= 1
            if not head.subscribers:
                del self._heads[workspace_id]

    def check(self) -> None:
        """Raise whatever stopped the polling, so that no subscriber goes on hearing nothing."""
        if self._polling is not None and self._polling.done():
            self._polling.result()

    async def _poll(self) -> None:
        while heads := dict(self._heads):
            known = {workspace_id: head.seq for workspace_id, head in heads.items()}
            try:
                progress = await self._database.run(None, event_feed.progress, heads)
                for workspace_id, (seq, has_pending) in progress.items():
                    # Behind what had committed before the poll began, so the log was rewound.
                    if seq < known[workspace_id]:
                        heads[workspace_id].seq = seq
                    heads[workspace_id].advance(seq)
                    if has_pending and workspace_id not in self._numbering:
                        numbering = self._number(workspace_id, heads[workspace_id])
                        self._numbering[workspace_id] = asyncio.create_task(numbering)
            except DatabaseTrouble:
                await asyncio.sleep(_OUTAGE_PAUSE_SECONDS)
            await asyncio.sleep(_POLL_SECONDS)

    async def _number(self, workspace_id: str, head: Head) -> None:
        try:
            head.advance((await self._database.run(workspace_id, event_feed.catch_up)).head)
        except Exception as error:
            _warnings.warn("could not number events", error)
            await asyncio.sleep(_OUTAGE_PAUSE_SECONDS)
        finally:
            del self._numbering[workspace_id]
