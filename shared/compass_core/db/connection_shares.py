"""Shares an API node's connections, so that no key, workspace or kind of work takes them all.

Of ten, a key's calls may hold three and a workspace's four. All calls together may hold six, and
with delivery eight. The last two are kept for the work that everything else depends on.
"""

import asyncio
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from enum import Enum, auto
from weakref import WeakValueDictionary

from compass_core.db.errors import Contention

WAIT_SECONDS = 10

# The id of the key whose call is being served.
calling_key: ContextVar[str | None] = ContextVar("calling_key", default=None)


class Priority(Enum):
    # Whatever a caller asks for directly.
    CALL = auto()
    # Batches of posts, acks and mail.
    DELIVERY = auto()
    # The access poll, the heartbeat and key checks.
    VITAL = auto()


class Semaphores:
    """One for each name, which lasts while anybody holds it or waits for it."""

    def __init__(self, size: int) -> None:
        self._size = max(1, size)
        self._in_use: WeakValueDictionary[Hashable, asyncio.Semaphore] = WeakValueDictionary()

    def __getitem__(self, name: Hashable) -> asyncio.Semaphore:
        if (semaphore := self._in_use.get(name)) is None:
            semaphore = self._in_use[name] = asyncio.Semaphore(self._size)
        return semaphore


class ConnectionShares:
    def __init__(self, size: int) -> None:
        kept = (size + 2) // 5
        calls = size - 2 * kept
        self._calls_of_key = Semaphores(calls // 2)
        self._calls_of_workspace = Semaphores(calls * 2 // 3)
        self._of_workspace = Semaphores(calls)
        self._calls = asyncio.Semaphore(calls)
        self._not_vital = asyncio.Semaphore(size - kept)
        self._all = asyncio.Semaphore(size)

    @asynccontextmanager
    async def connection_slot(
        self, priority: Priority, workspace_id: str | None
    ) -> AsyncIterator[None]:
        held, deadline = [], asyncio.get_running_loop().time() + WAIT_SECONDS
        try:
            for share in self._shares(priority, workspace_id):
                await (_wait_for(share, deadline) if share.locked() else share.acquire())
                held.append(share)
            yield
        finally:
            for share in held:
                share.release()

    def _shares(self, priority: Priority, workspace_id: str | None) -> list[asyncio.Semaphore]:
        """The narrowest first, so that a crowd waits where it is in nobody else's way."""
        if priority is Priority.VITAL:
            return [self._all]
        if priority is Priority.DELIVERY:
            return [self._of_workspace[workspace_id], self._not_vital, self._all]
        return [
            self._calls_of_key[calling_key.get()],
            self._calls_of_workspace[workspace_id],
            self._calls,
            *self._shares(Priority.DELIVERY, workspace_id),
        ]


async def _wait_for(share: asyncio.Semaphore, deadline: float) -> None:
    try:
        async with asyncio.timeout_at(deadline):
            await share.acquire()
    except TimeoutError:
        raise Contention(f"no connection came free in {WAIT_SECONDS} s") from None
