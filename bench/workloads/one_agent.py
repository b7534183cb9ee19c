"""One recipient, beside the bare parts that Compass is made of."""

from dataclasses import replace

from bench.load import System
from bench.report import Target
from bench.stage import Stage
from bench.systems.compass import compass_system, new_team
from bench.systems.floor import echo_system, hop_and_commit

_POSTERS = 64
_MOST_UNDER_WAY = 2_000


async def latency(stage: Stage) -> list[Target]:
    team = await new_team(stage.fleet, 1)
    async with (
        compass_system(team) as deliver,
        echo_system(stage) as echo,
        hop_and_commit(stage) as (hop, commit),
    ):
        ours = {
            "Compass, a deliver": deliver,
            "Compass, a steer": replace(deliver, ending=f" @{next(iter(team.readers))}"),
        }
        parts: dict[str, System] = {"A gRPC echo": echo, "A Celery hop": hop, "A commit": commit}
        seconds = await stage.latencies({**ours, **parts}, 40, per_second=50)
    p50 = stage.record_ms("One agent", seconds, 50)
    floor = p50["A gRPC echo"] + p50["A Celery hop"] + 2 * p50["A commit"]
    return [
        Target(f"One agent: p50 of {name.removeprefix('Compass, ')} / the floor", value, 1.5)
        for name in ours
        for value in [p50[name] / floor]
    ]


async def posts(stage: Stage) -> list[Target]:
    title = "64 posters to one agent"
    async with (
        compass_system(await new_team(stage.fleet, 1, _POSTERS)) as compass,
        echo_system(stage) as echo,
    ):
        systems: dict[str, System] = {"Compass": compass, "A gRPC echo": echo}
        rates = await stage.rates(systems, _POSTERS, _MOST_UNDER_WAY, seconds=2)
    stage.record(f"{title}, calls", "/s", rates)
    ratio = rates["Compass"] / rates["A gRPC echo"]
    return [Target(f"{title}: posts/s / gRPC echoes/s", ratio, 0.3, at_least=True)]
