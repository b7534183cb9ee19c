"""One recipient, beside the bare parts that Compass is made of."""

from dataclasses import replace

from bench.load import System
from bench.report import Target, medians
from bench.stage import Stage
from bench.systems.compass import compass_system, new_team
from bench.systems.floor import echo_system, hop_and_commit

_POSTERS = 64
_MOST_UNDER_WAY = 2_000


async def latency(stage: Stage) -> list[Target]:
    team = await new_team(stage.fleet, 1)
    async with (
        compass_system(team, turns=True) as deliver,
        echo_system(stage) as echo,
        hop_and_commit(stage) as (hop, commit),
    ):
        ours = {
            "Compass, a deliver": deliver,
            "Compass, a steer": replace(deliver, ending=f" @{next(iter(team.readers))}"),
        }
        parts: dict[str, System] = {"A gRPC echo": echo, "A Celery hop": hop, "A commit": commit}
        seconds = await stage.latencies({**ours, **parts}, 400, per_second=50)
    p50 = stage.record(medians("One agent", seconds))
    stage.record_cpu("One agent", *ours)
    floor = p50["A gRPC echo"] + p50["A Celery hop"] + 2 * p50["A commit"]
    return [
        Target(
            f"One agent: {name.removeprefix('Compass, ')} to its handler, p50 / the floor",
            p50[name] / floor,
            1.5,
            is_valid=parts.keys().isdisjoint(p50.stalled),
        )
        for name in ours
    ]


async def posts(stage: Stage) -> list[Target]:
    title = "64 posters to one agent"
    async with (
        compass_system(await new_team(stage.fleet, 1, _POSTERS)) as compass,
        echo_system(stage) as echo,
    ):
        systems: dict[str, System] = {"Compass": compass, "A gRPC echo": echo}
        throughputs = await stage.throughputs(systems, _POSTERS, _MOST_UNDER_WAY)
    rates = stage.record_rates(f"{title}, calls", throughputs)
    stage.record_cpu(title, *systems)
    name = f"{title}: posts/s / gRPC echoes/s"
    return [rates.target(name, "Compass", ["A gRPC echo"], 0.7, at_least=True)]
