"""Does each fault and heals it. It touches only what this run started."""

import asyncio
from collections import defaultdict
from contextlib import AbstractAsyncContextManager
from random import Random

from chaos.faults import stores
from chaos.faults.processes import frozen, killed, restart
from chaos.faults.schedule import KINDS, Strike
from chaos.history import Fault, Recorder
from chaos.load.readers import Readers
from chaos.stage.fleet import Fleet
from chaos.stage.proxy import Proxy, Way
from compass_cli.stack.child import Child

_WAYS: dict[str, list[Way]] = {
    "requests": ["requests"],
    "answers": ["answers"],
    "both": ["requests", "answers"],
}


class Faults:
    def __init__(
        self, fleet: Fleet, proxy: Proxy, readers: Readers, recorder: Recorder, rng: Random
    ) -> None:
        self._fleet = fleet
        self._proxy = proxy
        self._readers = readers
        self._reading = dict(zip(KINDS["stall_listener"].targets, readers.reading, strict=True))
        self._mortals = dict(zip(KINDS["kill_agent"].targets, readers.mortals, strict=True))
        self._recorder = recorder
        self._rng = rng
        # One fault at a time for each target.
        self._busy: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def strike(self, strike: Strike) -> None:
        """Returns once it has healed."""
        await asyncio.sleep(strike.delay)
        async with self._busy[strike.target]:
            for child in self._processes_of(strike.target):
                if not self._has_survived(child):
                    await restart(child)
            began = self._recorder.now()
            try:
                await self._do(strike)
            finally:
                target = f"{strike.target} ({strike.manner})" if strike.manner else strike.target
                self._recorder.add(Fault(strike.kind, target, began, self._recorder.now()))

    def report_the_dead(self) -> None:
        for child in self._fleet.processes.values():
            self._has_survived(child)

    def _has_survived(self, child: Child) -> bool:
        """A service must outlive the faults of the others."""
        if not (is_running := child.is_running()):
            self._recorder.surprise(f"{child.name} is not running")
        return is_running

    def _processes_of(self, target: str) -> list[Child]:
        names = KINDS["kill_worker"].targets if target == "workers" else (target,)
        return [child for name, child in self._fleet.processes.items() if name in names]

    async def _do(self, strike: Strike) -> None:
        fleet, target, seconds = self._fleet, strike.target, strike.seconds
        match strike.kind.split("_"):
            case ["kill", "agent"]:
                await self._mortals[target].kill(seconds)
            case ["displace", "agent"]:
                await self._mortals[target].displace()
            case ["revoke", "key"]:
                await self._mortals[target].revoke_key(seconds)
            case ["kill", _]:
                await _lasting(seconds, killed(*self._processes_of(target)))
            case ["freeze", _]:
                await _lasting(seconds, frozen(fleet.reaper, *self._processes_of(target)))
            case ["outage", _]:
                await self._outage(strike)
            case ["partition", _]:
                await self._partition(strike)
            case ["empty", "redis"]:
                await stores.empty_redis(fleet.redis)
            case ["cut", "redis"]:
                await stores.cut_redis(fleet.redis)
            case ["readonly", "redis"]:
                await _lasting(seconds, stores.readonly_redis(fleet.redis))
            case ["cut", "postgres"]:
                await stores.cut_postgres(fleet.postgres)
            case ["readonly", "postgres"]:
                anew = strike.manner == "reconnected"
                await _lasting(seconds, stores.readonly_postgres(fleet.postgres, reconnected=anew))
            case ["cut", "clients"]:
                await self._cut_clients(seconds)
            case ["reconnect", "all"]:
                await self._reconnect_all(seconds)
            case ["stall", "listener"]:
                self._reading[target].clear()
                await asyncio.sleep(seconds)
                self._reading[target].set()
            case _:
                raise ValueError(f"There is no fault called {strike.kind}.")

    async def _outage(self, strike: Strike) -> None:
        """A long turn lasts through it."""
        children = self._processes_of(strike.target)
        is_kill = strike.manner == "killed"
        self._readers.thinking_on = True
        try:
            down = killed(*children) if is_kill else frozen(self._fleet.reaper, *children)
            await _lasting(strike.seconds, down)
        finally:
            self._readers.thinking_on = False

    async def _partition(self, strike: Strike) -> None:
        ways, healing = strike.manner.split()
        self._fleet.network.hold(strike.target, _WAYS[ways])
        try:
            await asyncio.sleep(strike.seconds)
        finally:
            self._fleet.network.heal(strike.target, reset=healing == "reset")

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


async def _lasting(seconds: float, fault: AbstractAsyncContextManager[None]) -> None:
    async with fault:
        await asyncio.sleep(seconds)
