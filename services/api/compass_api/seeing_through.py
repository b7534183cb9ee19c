"""Work that goes on when the client who waits for it hangs up."""

import asyncio
from collections.abc import Awaitable
from typing import Any, TypeVar

T = TypeVar("T")

# The event loop's own references are weak.
_running: set[asyncio.Future[Any]] = set()


async def see_through(work: Awaitable[T]) -> T:
    if (task := asyncio.ensure_future(work)) not in _running:
        _running.add(task)
        task.add_done_callback(_release)
    return await asyncio.shield(task)


def _release(task: asyncio.Future[Any]) -> None:
    _running.discard(task)
    if not task.cancelled():
        task.exception()  # Or asyncio would log a refusal whose client has gone.
