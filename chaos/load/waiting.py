"""The ways in which a run waits."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from compass_client import Unavailable

T = TypeVar("T")

# An attempt that got no answer may yet take effect, in a node that was frozen for instance. It is
# taken to do so within this time, or never.
UNANSWERED_SECONDS = 60

_RETRY_SECONDS = 0.2


async def rest(stopping: asyncio.Event, seconds: float) -> bool:
    """False once it is time to stop."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await stopping.wait()
    return not stopping.is_set()


async def until(condition: Callable[[], bool], seconds: float) -> bool:
    """False if it has not come about in that time."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not condition():
                await asyncio.sleep(0.05)
    return condition()


async def insist(
    call: Callable[[], Awaitable[T]], on_no_answer: Callable[[], object] = lambda: None
) -> T:
    """For a call that the SDK does not repeat by itself."""
    while True:
        try:
            return await call()
        except Unavailable:
            on_no_answer()
            await asyncio.sleep(_RETRY_SECONDS)
