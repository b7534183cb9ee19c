"""A quiet channel's latency, alone and while another workspace posts as fast as it can."""

import asyncio
import multiprocessing
from dataclasses import dataclass
from multiprocessing.connection import Connection

import uvloop

from bench.load import System, Tally, saturate
from bench.report import Target, medians, tails
from bench.stage import Stage
from bench.systems.compass import Compass, Team, compass_system, new_team

_QUIET_AGENTS = 100
_FLOODED_AGENTS = 1_000
_FLOODERS = 16
_MOST_UNDER_WAY = 200
_ALONE, _BESIDE = "Compass, alone", "Compass, beside a flood"


@dataclass
class _BesideFlood:
    """The quiet channel, with the flood on from its first post until it settles."""

    quiet: Compass
    switch: Connection
    tally: Tally
    is_on: bool = False

    async def send(self, text: str, sender: int) -> None:
        if not self.is_on:
            self.is_on = True
            self.switch.send(True)
        await self.quiet.send(text, sender)

    async def settle(self) -> None:
        await self.quiet.settle()
        self.switch.send(False)
        self.is_on = False
        await asyncio.to_thread(self.switch.recv)


async def run(stage: Stage) -> list[Target]:
    flooded = await new_team(stage.fleet, _FLOODED_AGENTS, _FLOODERS)
    # Another process, so that the flood does not hold up the quiet channel's own client.
    switch, theirs = multiprocessing.Pipe()
    flooder = multiprocessing.get_context("spawn").Process(target=_main, args=(flooded, theirs))
    flooder.start()
    theirs.close()
    try:
        await asyncio.to_thread(switch.recv)
        async with compass_system(await new_team(stage.fleet, _QUIET_AGENTS)) as quiet:
            systems: dict[str, System] = {
                _ALONE: quiet,
                _BESIDE: _BesideFlood(quiet, switch, quiet.tally),
            }
            seconds = await stage.latencies(systems, 400, per_second=20)
    finally:
        flooder.kill()
        flooder.join()
    stage.record(medians("A quiet channel", seconds), in_chart=False)
    p99 = stage.record(tails("A quiet channel", seconds))
    return [p99.target("A quiet channel: p99 beside a flood / alone", _BESIDE, [_ALONE], 5)]


def _main(team: Team, switch: Connection) -> None:
    uvloop.run(_flood(team, switch))


async def _flood(team: Team, switch: Connection) -> None:
    """Says when it is at rest, and floods from one word on the switch to the next."""
    async with compass_system(team) as system:
        while True:
            switch.send(None)
            await asyncio.to_thread(switch.recv)
            stop = asyncio.create_task(asyncio.to_thread(switch.recv))
            await saturate(system, _FLOODERS, _MOST_UNDER_WAY, stop)
