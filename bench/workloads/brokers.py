"""1,000 agents beside the brokers, all on one connection or on one each."""

from contextlib import AsyncExitStack

from bench.load import System
from bench.report import Figures, Target
from bench.stage import Stage
from bench.systems import jetstream, redis_streams
from bench.systems.compass import compass_system, new_team
from bench.systems.floor import BARE_STREAMS, broadcast_system

_AGENTS = 1_000
_POSTERS = 16
_MOST_UNDER_WAY = 200
_SECONDS = 1.5
_OURS, _WITH_TURNS = "Compass", "Compass, with turns"


async def one_connection(stage: Stage) -> list[Target]:
    title = "1,000 agents on one connection"
    rates, p50, p99 = await _contest(stage, title, 1, messages=14, per_second=5)
    peer = jetstream.NAME
    return [
        Target(f"{title}: deliveries/s / {peer}'s", rates[_OURS] / rates[peer], 4, at_least=True),
        Target(f"{title}: p50 / {peer}'s", p50[_OURS] / p50[peer], 0.5),
        Target(f"{title}: p99 / {peer}'s", p99[_OURS] / p99[peer], 0.5),
    ]


async def stream_each(stage: Stage) -> list[Target]:
    title = "1,000 agents on a stream each"
    rates, p50, _ = await _contest(stage, title, _AGENTS, messages=3, per_second=0.7)
    peers = jetstream.NAME, redis_streams.NAME
    best_rate, best_p50 = max(rates[peer] for peer in peers), min(p50[peer] for peer in peers)
    return [
        Target(f"{title}: deliveries/s / the better peer's", rates[_OURS] / best_rate, 1, True),
        Target(f"{title}: p50 / the better peer's", p50[_OURS] / best_p50, 1),
    ]


async def _contest(
    stage: Stage, title: str, connections: int, messages: int, per_second: float
) -> tuple[Figures, Figures, Figures]:
    async with AsyncExitStack() as stack:
        start = stack.enter_async_context
        systems: dict[str, System] = {}
        for name, turns in (_OURS, False), (_WITH_TURNS, True):
            team = await new_team(stage.fleet, _AGENTS, _POSTERS)
            systems[name] = await start(compass_system(team, connections, connections, turns=turns))
        systems[jetstream.NAME] = await start(
            jetstream.jetstream_system(stage, _AGENTS, connections)
        )
        systems[redis_streams.NAME] = await start(
            redis_streams.redis_streams_system(stage, _AGENTS, connections)
        )
        readers = {name: system for name, system in systems.items() if name != _WITH_TURNS}
        if connections > 1:
            readers[BARE_STREAMS] = await start(broadcast_system(stage, _AGENTS))
        seconds = await stage.latencies(readers, messages, per_second)
        # Turns saturate sooner.
        turning = {_WITH_TURNS: systems[_WITH_TURNS]}
        seconds |= await stage.latencies(turning, max(2, messages // 4), min(1, per_second / 2))
        rates = await stage.rates(systems, _POSTERS, _MOST_UNDER_WAY, _SECONDS)
    deliveries = {name: rate * _AGENTS for name, rate in rates.items()}
    return (
        stage.record(f"{title}, deliveries", "/s", deliveries),
        stage.record_ms(title, seconds, 50),
        stage.record_ms(title, seconds, 99),
    )
