"""What 10,000 idle streams cost an API node, and how soon they are back after its restart."""

import asyncio
import logging
import time

import psutil

from bench.load import latencies
from bench.report import Target
from bench.stage import Stage
from bench.systems.compass import compass_system, new_team
from compass_cli.stack import local_fleet

_STREAMS = 10_000
_CONNECTIONS = 100


async def run(stage: Stage) -> list[Target]:
    logging.getLogger("compass_client.connection").setLevel(logging.ERROR)
    # A node of its own, whose heap has no room left over from other workloads.
    with local_fleet(stage.new_folder()) as fleet:
        team = await new_team(fleet, _STREAMS)
        api = psutil.Process(fleet.services["api"].pid)
        before = api.memory_info().rss
        async with compass_system(team, _STREAMS, _CONNECTIONS) as system:
            # A message that reaches them all shows that every stream has finished attaching.
            await latencies(system, 1, 1)
            kilobytes = (api.memory_info().rss - before) / _STREAMS / 1000
            stopped_at = time.perf_counter()
            api.terminate()  # The fleet starts another.
            while api.is_running():
                await asyncio.sleep(0.05)
            posted_at = time.perf_counter()
            (latency,) = await latencies(system, 1, 1)
            seconds = posted_at + latency - stopped_at
    return [
        Target("10,000 idle streams: KB each", kilobytes, 40),
        Target("10,000 idle streams: seconds from SIGTERM until all have a new post", seconds, 20),
    ]
