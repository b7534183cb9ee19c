"""Waiting for a condition, with a deadline."""

import asyncio
import inspect
import time

_POLL_SECONDS = 0.02


def wait_until(condition, timeout=10):
    """Call `condition` until it returns something truthy, and return that."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still {value!r} after {timeout} s"
        time.sleep(_POLL_SECONDS)
    return value


async def eventually(condition, timeout=10):
    """`wait_until` for an event loop. The condition may be a coroutine function."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        value = condition()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        assert time.monotonic() < deadline, f"still {value!r} after {timeout} s"
        await asyncio.sleep(_POLL_SECONDS)
