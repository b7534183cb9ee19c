"""Records each change that an agent attempts, around the RPC that makes it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from cachetools import TTLCache

from compass_api.batching.batcher import Batcher
from compass_core.caller import Caller
from compass_core.db.connection_shares import Priority
from compass_core.db.database import AsyncDatabase
from compass_core.db.errors import DatabaseTrouble
from compass_core.errors import Refusal, ResourceExhausted
from compass_core.ids import new_id
from compass_core.observe.logs import RepeatedWarnings
from compass_core.store.base import activity
from compass_core.store.base.activity import Attempt

_warnings = RepeatedWarnings(logging.getLogger(__name__))

T = TypeVar("T")

_THROTTLED_ROW_SECONDS = 60
_THROTTLED_WRITE_SECONDS = 1


class ActivityLog:
    def __init__(self, database: AsyncDatabase) -> None:
        self._database = database.at(Priority.DELIVERY)
        self._writes = Batcher(self._write, most=1_000)
        # By workspace, agent and operation: the row that counts this minute's refusals.
        self._throttled: TTLCache[tuple[str, str, str], list[Attempt]] = TTLCache(
            100_000, _THROTTLED_ROW_SECONDS
        )
        self._unwritten: dict[str, tuple[str, Attempt]] = {}

    async def attempt(
        self, caller: Caller, operation: str, work: Callable[[], Awaitable[T]], *, own_success: bool
    ) -> T:
        """With `own_success`, the operation records success in its own transaction."""
        begun = None
        if not own_success:
            begun = Attempt(new_id(), caller.id, caller.owner_id, operation)
            await self._writes.submit(caller.workspace_id, begun)
        try:
            result = await work()
        except DatabaseTrouble:
            raise  # Its commit may have gone through, so the outcome stays unknown.
        except Exception as error:
            begun = begun or Attempt(new_id(), caller.id, caller.owner_id, operation)
            if isinstance(error, Refusal):
                await self._finish(caller, begun._replace(outcome="refused", status=error.status))
            else:
                await self._finish(caller, begun._replace(outcome="failed"))
            raise
        if begun is not None:
            await self._finish(caller, begun._replace(outcome="succeeded"))
        return result

    def throttled(self, caller: Caller, operation: str) -> None:
        """Count a refusal by the rate limit, which must stay cheap however often it happens."""
        key = caller.workspace_id, caller.id, operation
        # A list, changed in place, because storing the key again would restart its minute.
        if (row := self._throttled.get(key)) is None:
            first = Attempt(new_id(), caller.id, caller.owner_id, operation, "refused", times=0)
            row = self._throttled[key] = [first._replace(status=ResourceExhausted.status)]
        row[0] = row[0]._replace(times=row[0].times + 1)
        if not self._unwritten:
            asyncio.get_running_loop().call_later(_THROTTLED_WRITE_SECONDS, self._write_throttled)
        self._unwritten[row[0].id] = caller.workspace_id, row[0]

    async def finish(self) -> None:
        self._write_throttled()
        await self._writes.finish()

    def _write_throttled(self) -> None:
        unwritten, self._unwritten = self._unwritten, {}
        for workspace_id, attempt in unwritten.values():
            self._writes.submit(workspace_id, attempt).cancel()  # Nobody waits for it.

    async def _finish(self, caller: Caller, attempt: Attempt) -> None:
        try:
            await self._writes.submit(caller.workspace_id, attempt)
        except DatabaseTrouble as error:
            _warnings.warn(f"could not record the outcome of {attempt.operation}", error)

    async def _write(self, workspace_id: str, attempts: list[Attempt]) -> list[None]:
        await self._database.commit(workspace_id, activity.recording(attempts))
        return [None] * len(attempts)
