"""100 agents on a stream each, beside one Celery task for each recipient."""

from bench.load import System
from bench.report import Target, medians
from bench.stage import Stage
from bench.systems.compass import compass_system, new_team
from bench.systems.floor import BARE_STREAMS, broadcast_system
from bench.systems.per_recipient import NAME, per_recipient_system

_AGENTS = 100


async def run(stage: Stage) -> list[Target]:
    title = "100 agents on a stream each"
    async with (
        compass_system(await new_team(stage.fleet, _AGENTS), _AGENTS, _AGENTS) as compass,
        per_recipient_system(stage, _AGENTS) as usual,
        broadcast_system(stage, _AGENTS) as bare,
    ):
        systems: dict[str, System] = {"Compass": compass, NAME: usual, BARE_STREAMS: bare}
        seconds = await stage.latencies(systems, 12, per_second=1.5)
    p50 = stage.record(medians(title, seconds), in_chart=False)
    return [p50.target(f"{title}: p50 / a task per recipient's", "Compass", [NAME], 1 / 8)]
