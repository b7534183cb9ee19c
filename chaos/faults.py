"""Does each fault and heals it. It touches only what this run started."""

import asyncio
import signal
import time
from collections import defaultdict
from random import Random

from chaos.fleet import DATABASE, Fleet
from chaos.history import Fault, Recorder
from chaos.proxy import Proxy
from chaos.readers import Readers
from chaos.schedule import KINDS, Strike
from compass_cli.stack.child import Child
from compass_cli.stack.reaper import signal_group
from compass_core.errors import StartupError

_RESTART_SECONDS = 60


class Faults:
    def __init__(
        self, fleet: Fleet, proxy: Proxy, readers: Readers, recorder: Recorder, rng: Random
    ) -> None:
        self._fleet = fleet
        self._proxy = proxy
        self._reading = dict(zip(KINDS["stall_listener"], readers.reading, strict=True))
        self._recorder = recorder
        self._rng = rng
        # One fault at a time for each target.
        self._busy: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def strike(self, strike: Strike) -> None:
        """Returns once it has healed."""
        await asyncio.sleep(strike.delay)
        async with self._busy[strike.target]:
            child = self._fleet.processes.get(strike.target)
            if child is not None and not self._has_survived(child):
                await _restart(child)
            began = self._recorder.now()
            await self._do(strike)
            self._recorder.add(Fault(strike.kind, strike.target, began, self._recorder.now()))

    def report_the_dead(self) -> None:
        for child in self._fleet.processes.values():
            self._has_survived(child)

    def _has_survived(self, child: Child) -> bool:
        """A service must outlive the faults of the others."""
        if not (is_running := child.is_running()):
            self._recorder.surprise(f"{child.name} is not running")
        return is_running

    async def _do(self, strike: Strike) -> None:
        match strike.kind.split("_"):
            case ["kill", _]:
                await _kill(self._fleet.processes[strike.target], strike.seconds)
            case ["freeze", _]:
                await _freeze(self._fleet.processes[strike.target], strike.seconds)
            case ["empty", "redis"]:
                await asyncio.to_thread(self._empty_redis)
            case ["cut", "redis"]:
                await asyncio.to_thread(self._cut_redis)
            case ["cut", "postgres"]:
                await asyncio.to_thread(self._cut_postgres)
            case ["cut", "clients"]:
                await self._cut_clients(strike.seconds)
            case ["reconnect", "all"]:
                await self._reconnect_all(strike.seconds)
            case ["stall", "listener"]:
                self._reading[strike.target].clear()
                await asyncio.sleep(strike.seconds)
                self._reading[strike.target].set()
            case _:
                raise ValueError(f"There is no fault called {strike.kind}.")

    def _empty_redis(self) -> None:
        with self._fleet.redis.client() as redis:
            redis.flushall()

    def _cut_redis(self) -> None:
        with self._fleet.redis.client() as redis:
            for kind in "normal", "pubsub":
                redis.client_kill_filter(_type=kind, skipme=True)

    def _cut_postgres(self) -> None:
        with self._fleet.postgres.connect_as_superuser() as conn:
            conn.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s",
                [DATABASE],
            )

    async def _cut_clients(self, seconds: float) -> None:
        links = self._rng.sample(self._proxy.links, len(self._proxy.links) // 2)
        for link in links:
            link.loses_answers = True
        await asyncio.sleep(seconds)
        for link in links:
            link.cut()

    async def _reconnect_all(self, seconds: float) -> None:
        self._proxy.refusing = True
        self._proxy.cut_all()
        await asyncio.sleep(seconds)
        self._proxy.refusing = False


async def _kill(child: Child, seconds: float) -> None:
    await asyncio.to_thread(child.kill)
    await asyncio.sleep(seconds)
    await _restart(child)


async def _restart(child: Child) -> None:
    """A service will not start without PostgreSQL, nor that before its old backends have gone."""
    deadline = time.monotonic() + _RESTART_SECONDS
    while True:
        try:
            return await asyncio.to_thread(child.start)
        except StartupError:
            if time.monotonic() > deadline:
                raise
            await asyncio.sleep(0.2)


async def _freeze(child: Child, seconds: float) -> None:
    leader = child.pid
    signal_group(leader, signal.SIGSTOP)
    try:
        await asyncio.sleep(seconds)
    finally:
        signal_group(leader, signal.SIGCONT)
