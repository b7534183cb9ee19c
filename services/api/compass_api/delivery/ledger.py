"""Commits acks, turns, attaches and offers, many at a time for each workspace."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from compass_api.batcher import Batcher
from compass_core.database import OUTAGES, AsyncDatabase
from compass_core.store import inboxes, readers, turns

log = logging.getLogger(__name__)


class Committed(NamedTuple):
    access_version: int
    # The agents whose turn the operation did not change.
    stale: set[str]


class _Note(NamedTuple):
    marks: Sequence[inboxes.OfferMark]
    detached: Mapping[str, int]


class Ledger:
    def __init__(self, database: AsyncDatabase, node_id: str) -> None:
        self._database = database
        self._node_id = node_id
        self._operations = Batcher(self._apply, most=2_000)
        self._attaches = Batcher(self._attach, most=500)
        self._notes = Batcher(self._write_notes, most=2_000)

    def apply(self, workspace_id: str, operation: turns.Operation) -> asyncio.Future[Committed]:
        return self._operations.submit(workspace_id, operation)

    def attach(
        self, workspace_id: str, claims: Sequence[readers.Claim]
    ) -> asyncio.Future[list[int | None]]:
        return self._attaches.submit(workspace_id, claims)

    def note(
        self, workspace_id: str, marks: Sequence[inboxes.OfferMark], detached: Mapping[str, int]
    ) -> None:
        """Record offers and detaches in the background. No mail depends on either."""
        self._notes.submit(workspace_id, _Note(marks, detached))

    async def finish(self) -> None:
        for batcher in self._operations, self._attaches, self._notes:
            await batcher.finish()

    async def _apply(self, workspace_id: str, operations: list[turns.Operation]) -> list[Committed]:
        version, stale = await self._database.run(workspace_id, turns.apply, operations)
        return [Committed(version, agent_ids) for agent_ids in stale]

    async def _attach(
        self, workspace_id: str, requests: list[Sequence[readers.Claim]]
    ) -> list[list[int | None]]:
        claims = [claim for request in requests for claim in request]
        epochs = iter(await self._database.run(workspace_id, readers.attach, self._node_id, claims))
        return [[next(epochs) for _ in request] for request in requests]

    async def _write_notes(self, workspace_id: str, notes: list[_Note]) -> list[None]:
        marks = [mark for note in notes for mark in note.marks]
        # Sorted, so that an agent's latest epoch is the one kept.
        detached = dict(sorted(pair for note in notes for pair in note.detached.items()))
        try:
            if marks:
                await self._database.run(workspace_id, inboxes.record_offers, marks)
            if detached:
                await self._database.run(workspace_id, readers.detach, detached)
        except OUTAGES:
            log.warning("could not record offers and detaches: the database is unavailable")
        return [None] * len(notes)
