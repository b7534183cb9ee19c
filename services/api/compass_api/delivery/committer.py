"""Commits acks, turns, attaches and offers, many at a time for each workspace."""

import asyncio
from collections.abc import Hashable, Sequence
from functools import partial

from compass_api.batching.batcher import Batcher
from compass_core.caller import Caller
from compass_core.db.connection_shares import Priority
from compass_core.db.database import AsyncDatabase
from compass_core.db.errors import DatabaseTrouble, Locked, TooHeavy
from compass_core.store.delivery import readers
from compass_core.store.turns import turns
from compass_core.store.turns.plain_turns import PlainTurns
from compass_core.store.turns.turns import Committed

_OUTAGE_PAUSE_SECONDS = 1
_REPORTS_AT_ONCE = 2_000
_BATCH_WEIGHT = 5_000
_MOST_BACKLOG_OF_KEY = 10_000
# An agent's second turn change in a batch cannot share the statements of its first.
_REPEAT_WEIGHT = 50


def weight_of(agents: int, message_ids: int) -> int:
    """The work of an operation, as a number of the smallest ones."""
    return 1 + (agents + message_ids) // 10 + agents * message_ids // 100


class AckCommitter:
    def __init__(self, database: AsyncDatabase, node_id: str) -> None:
        self._database = database.at(Priority.DELIVERY, gives_way=True)
        self._node_id = node_id
        self._operations = Batcher(self._apply, most=_BATCH_WEIGHT)
        # By workspace: the agents whose turn change has been queued since the last batch began.
        self._changing: dict[str, set[str]] = {}
        self._attaches = Batcher(self._attach, most=1_000, most_rest=0.2)
        self._reports = Batcher(self._report, most=_REPORTS_AT_ONCE, most_rest=0.2)
        self._finishing = False

    def apply(
        self, workspace_id: str, operation: turns.Operation, sender: Hashable = None
    ) -> asyncio.Future[Committed]:
        """The sender is a stream or a key's id."""
        weight = weight_of(len(operation.turn_ids), len(operation.message_ids))
        if operation.step is not turns.Step.ACK:
            changing = self._changing.setdefault(workspace_id, set())
            weight += 0 if changing.isdisjoint(operation.turn_ids) else _REPEAT_WEIGHT
            changing.update(operation.turn_ids)
        return self._operations.submit(workspace_id, operation, weight=weight, sender=sender)

    def refuse_backlog(self, caller: Caller) -> None:
        self._operations.refuse_backlog(
            caller.workspace_id, caller.key_id, _MOST_BACKLOG_OF_KEY, "acks and turns"
        )

    async def attach(self, workspace_id: str, claims: Sequence[readers.Claim]) -> list[int | None]:
        """The epoch of each claim that holds. If the stream ends first, they are given up again."""

        def give_up(done: asyncio.Future[list[int | None]]) -> None:
            if not done.exception():
                held = zip(claims, done.result(), strict=True)
                reports = [readers.Report(c.agent_id, n, False, {}, []) for c, n in held if n]
                self.report(workspace_id, reports)

        epochs = self._attaches.submit(workspace_id, claims, weight=len(claims), sender=object())
        try:
            return await asyncio.shield(epochs)
        except asyncio.CancelledError:
            epochs.add_done_callback(give_up)
            raise

    def report(self, workspace_id: str, reports: Sequence[readers.Report]) -> None:
        """Record unacked offers and detaches in the background."""
        for report in reports:
            recorded = self._reports.submit(workspace_id, report, sender=report.agent_id)
            recorded.add_done_callback(partial(self._repeat_if_locked, workspace_id, report))

    def _repeat_if_locked(
        self, workspace_id: str, report: readers.Report, recorded: asyncio.Future[None]
    ) -> None:
        if not isinstance(recorded.exception(), Locked):
            recorded.result()
        elif not (report.attached or self._finishing):
            self.report(workspace_id, [report])

    async def finish(self) -> None:
        self._finishing = True
        for batcher in self._operations, self._attaches, self._reports:
            await batcher.finish()

    async def _apply(self, workspace_id: str, operations: list[turns.Operation]) -> list[Committed]:
        self._changing.pop(workspace_id, None)
        if not PlainTurns.suits(operations):
            return await self._database.run(workspace_id, turns.apply, operations)
        plain = PlainTurns(operations)
        results, left = plain.read(await self._database.commit_all(workspace_id, plain.statements))
        if left:
            others = await self._database.run(workspace_id, turns.apply, list(left.values()))
            for index, committed in zip(left, others, strict=True):
                results[index] = committed
        return results

    async def _attach(
        self, workspace_id: str, requests: list[Sequence[readers.Claim]]
    ) -> list[list[int | None]]:
        claims = [claim for request in requests for claim in request]
        epochs = iter(await self._database.run(workspace_id, readers.attach, self._node_id, claims))
        return [[next(epochs) for _ in request] for request in requests]

    async def _report(self, workspace_id: str, reports: list[readers.Report]) -> list[None]:
        # A lost detach would leave its agent listed as listening for as long as this node lives.
        while True:
            try:
                await self._database.run(workspace_id, readers.record_reports, reports)
                break
            except DatabaseTrouble as error:
                if isinstance(error, Locked) or (isinstance(error, TooHeavy) and len(reports) > 1):
                    raise  # To be halved.
                if self._finishing:
                    break
                await asyncio.sleep(_OUTAGE_PAUSE_SECONDS)
        return [None] * len(reports)
