"""Commits acks, turns, attaches and offers, many at a time for each workspace."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from compass_api.batcher import Batcher
from compass_core.database import OUTAGES, AsyncDatabase
from compass_core.store import readers, turns

_OUTAGE_PAUSE_SECONDS = 1


class Committed(NamedTuple):
    access_version: int
    # The agents whose turn the operation did not change.
    stale: set[str]


class Ledger:
    def __init__(self, database: AsyncDatabase, node_id: str) -> None:
        self._database = database
        self._node_id = node_id
        self._operations = Batcher(self._apply, most=2_000)
        self._attaches = Batcher(self._attach, most=500, most_rest=0.2)
        self._reports = Batcher(self._report, most=2_000, most_rest=0.2)
        self._finishing = False

    def apply(self, workspace_id: str, operation: turns.Operation) -> asyncio.Future[Committed]:
        return self._operations.submit(workspace_id, operation)

    async def attach(self, workspace_id: str, claims: Sequence[readers.Claim]) -> list[int | None]:
        """The epoch of each claim that holds. If the stream ends first, they are given up again."""

        def give_up(done: asyncio.Future[list[int | None]]) -> None:
            if not done.exception():
                held = zip(claims, done.result(), strict=True)
                reports = [readers.Report(c.agent_id, n, False, {}, []) for c, n in held if n]
                self.report(workspace_id, reports)

        epochs = self._attaches.submit(workspace_id, claims)
        try:
            return await asyncio.shield(epochs)
        except asyncio.CancelledError:
            epochs.add_done_callback(give_up)
            raise

    def report(self, workspace_id: str, reports: Sequence[readers.Report]) -> None:
        """Record unacked offers and detaches in the background."""
        self._reports.submit(workspace_id, reports)

    async def finish(self) -> None:
        self._finishing = True
        for batcher in self._operations, self._attaches, self._reports:
            await batcher.finish()

    async def _apply(self, workspace_id: str, operations: list[turns.Operation]) -> list[Committed]:
        if all(operation.step is turns.Step.ACK for operation in operations):
            version = await self._database.commit(workspace_id, turns.acks_of(operations))
            return [Committed(version, set())] * len(operations)
        version, stale = await self._database.run(workspace_id, turns.apply, operations)
        return [Committed(version, agent_ids) for agent_ids in stale]

    async def _attach(
        self, workspace_id: str, requests: list[Sequence[readers.Claim]]
    ) -> list[list[int | None]]:
        claims = [claim for request in requests for claim in request]
        epochs = iter(await self._database.run(workspace_id, readers.attach, self._node_id, claims))
        return [[next(epochs) for _ in request] for request in requests]

    async def _report(self, workspace_id: str, batch: list[Sequence[readers.Report]]) -> list[None]:
        reports = [report for some in batch for report in some]
        # A lost detach would leave its agent listed as listening for as long as this node lives.
        while True:
            try:
                await self._database.run(workspace_id, readers.record_reports, reports)
                break
            except OUTAGES:
                if self._finishing:
                    break
                await asyncio.sleep(_OUTAGE_PAUSE_SECONDS)
        return [None] * len(batch)
