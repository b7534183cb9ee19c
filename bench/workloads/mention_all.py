"""A steer to every one of 1,000 agents, beside a deliver to them."""

from dataclasses import replace

from bench.report import Target, medians
from bench.stage import Stage
from bench.systems.compass import compass_system, new_team

_DELIVER, _STEER = "Compass, a deliver", "Compass, @agents"


async def run(stage: Stage) -> list[Target]:
    title = "@agents to 1,000 agents"
    async with compass_system(await new_team(stage.fleet, 1_000)) as deliver:
        systems = {_DELIVER: deliver, _STEER: replace(deliver, ending=" @agents")}
        seconds = await stage.latencies(systems, 20, per_second=5)
    p50 = stage.record(medians(title, seconds), in_chart=False)
    return [p50.target(f"{title}: p50 / a deliver's", _STEER, [_DELIVER], 3)]
