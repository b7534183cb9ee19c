"""Kills and freezes the fleet's processes, for as long as a block lasts."""

import asyncio
import signal
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import psutil

from compass_cli.stack.child import Child
from compass_cli.stack.reaper import Reaper, signal_group
from compass_core.errors import StartupError

_RESTART_SECONDS = 60


@asynccontextmanager
async def killed(*children: Child) -> AsyncIterator[None]:
    for child in children:
        await asyncio.to_thread(child.kill)
    yield
    await asyncio.gather(*map(restart, children))


async def restart(child: Child) -> None:
    """A service will not start without PostgreSQL, nor that before its old backends have gone."""
    deadline = time.monotonic() + _RESTART_SECONDS
    while True:
        try:
            return await asyncio.to_thread(child.start)
        except StartupError:
            if time.monotonic() > deadline or child.is_running():
                raise
            await asyncio.sleep(0.2)


@asynccontextmanager
async def frozen(reaper: Reaper, *children: Child) -> AsyncIterator[None]:
    leaders = [child.pid for child in children]
    offspring: list[int] = []
    try:
        for leader in leaders:
            # First, so that it forks no more.
            signal_group(leader, signal.SIGSTOP)
            offspring += (each.pid for each in psutil.Process(leader).children())
        # Each backend of PostgreSQL leads a group of its own, which must thaw even if this dies.
        for pid in offspring:
            reaper.watch(pid, signal.SIGCONT)
            signal_group(pid, signal.SIGSTOP)
        yield
    finally:
        for pid in offspring:
            signal_group(pid, signal.SIGCONT)
            reaper.forget(pid)
        for leader in leaders:
            signal_group(leader, signal.SIGCONT)
