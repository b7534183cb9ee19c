"""Counts a workspace's backlog, however many people are watching it."""

import asyncio
import time

from compass.v1 import oversight_pb2 as pb
from compass_api.seeing_through import see_through
from compass_core.db.database import AsyncDatabase
from compass_core.store.oversight import fleet_health

_AGENTS_AT_ONCE = 2_000
# A count stands for this many times as long as it took. A small fleet's is then always fresh,
# and watching a large one takes a twentieth of one connection.
_REST = 20

# A workspace, and an owner or None for all of them.
_Scope = tuple[str, str | None]


class Backlogs:
    def __init__(self, database: AsyncDatabase) -> None:
        self._database = database
        self._counts: dict[_Scope, asyncio.Task[pb.Backlog]] = {}

    async def get(self, workspace_id: str, owner_id: str | None) -> pb.Backlog:
        scope = workspace_id, owner_id
        if scope not in self._counts:
            self._counts[scope] = asyncio.create_task(self._count(scope))
        return await see_through(self._counts[scope])

    async def _count(self, scope: _Scope) -> pb.Backlog:
        workspace_id, owner_id = scope
        backlog, after, rest = pb.Backlog(), "", 0.0
        counted_at, began = time.time(), time.monotonic()
        try:
            while True:
                backlog, after = await self._database.run(
                    workspace_id,
                    fleet_health.add_backlog,
                    backlog,
                    owner_id,
                    after,
                    _AGENTS_AT_ONCE,
                )
                if not after:
                    break
            rest = (time.monotonic() - began) * _REST
        finally:
            asyncio.get_running_loop().call_later(rest, self._counts.pop, scope)
        backlog.counted_at_unix_ms = int(counted_at * 1_000)
        return backlog
