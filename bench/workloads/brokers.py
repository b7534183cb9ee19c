"""1,000 agents beside the brokers, all on one connection or on one each."""

from contextlib import AsyncExitStack
from typing import NamedTuple

from bench.fanout_profile import Profiled
from bench.load import System
from bench.report import FEWEST_FOR_P99, Figures, Target, medians, tails
from bench.stage import Stage
from bench.systems import jetstream, redis_streams
from bench.systems.compass import LISTENER, RUNNER, compass_system, new_team
from bench.systems.floor import BARE_HANDLERS, BARE_STREAMS, HandledBroadcast, broadcast_system

_AGENTS = 1_000
_POSTERS = 16
_MOST_UNDER_WAY = 200


class _Results(NamedTuple):
    rates: Figures
    p50: Figures
    tail: Figures


async def one_connection(stage: Stage) -> list[Target]:
    title = "1,000 agents on one connection"
    rates, p50, p99 = await _contest(stage, title, 1, messages=FEWEST_FOR_P99, per_second=8)
    peer = [jetstream.NAME]
    handlers, listener = f"{title}, a handler each", f"{title}, Listener"
    return [
        rates.target(f"{handlers}: deliveries/s / JetStream's", RUNNER, peer, 4, at_least=True),
        p50.target(f"{handlers}: p50 / JetStream's", RUNNER, peer, 1),
        rates.target(f"{listener}: deliveries/s / JetStream's", LISTENER, peer, 4, at_least=True),
        p50.target(f"{listener}: p50 / JetStream's", LISTENER, peer, 0.5),
        p99.target(f"{listener}: p99 / JetStream's", LISTENER, peer, 0.5),
    ]


async def stream_each(stage: Stage) -> list[Target]:
    title = "1,000 agents on a stream each"
    rates, p50, _ = await _contest(stage, title, _AGENTS, messages=16, per_second=1)
    peers = jetstream.NAME, redis_streams.NAME
    return [
        target
        for ours, kind, least_rate, most_p50 in (
            (RUNNER, "a handler each", 1, 1.5),
            (LISTENER, "Listener", 1.2, 1),
        )
        for target in (
            rates.target(
                f"{title}, {kind}: deliveries/s / the better peer's",
                ours,
                peers,
                least_rate,
                at_least=True,
            ),
            p50.target(f"{title}, {kind}: p50 / the better peer's", ours, peers, most_p50),
        )
    ]


async def _contest(
    stage: Stage, title: str, connections: int, messages: int, per_second: float
) -> _Results:
    async with AsyncExitStack() as stack:
        start = stack.enter_async_context
        systems: dict[str, System] = {}
        for name, turns in (RUNNER, True), (LISTENER, False):
            team = await new_team(stage.fleet, _AGENTS, _POSTERS)
            systems[name] = await start(compass_system(team, connections, connections, turns=turns))
        systems[jetstream.NAME] = await start(
            jetstream.jetstream_system(stage, _AGENTS, connections, consumers=_AGENTS)
        )
        systems[redis_streams.NAME] = await start(
            redis_streams.redis_streams_system(stage, _AGENTS, connections)
        )
        floor: dict[str, System] = {}
        if connections == 1:
            systems[jetstream.ONE_CONSUMER] = await start(
                jetstream.jetstream_system(stage, _AGENTS, connections, consumers=1)
            )
        else:
            floor[BARE_STREAMS] = await start(broadcast_system(stage, _AGENTS))
            floor[BARE_HANDLERS] = await start(broadcast_system(stage, _AGENTS, HandledBroadcast))

        profiled = {name: Profiled(each) for name, each in (systems | floor).items()}
        at_rest = await stage.latencies(profiled, messages, per_second)
        p50 = stage.record(medians(title, at_rest))
        tail = stage.record(tails(title, at_rest), in_chart=False)
        first = {name: each.until_first_receipt for name, each in profiled.items()}
        stage.record(medians(f"{title}, until the first receipt", first), in_chart=False)
        cpu = {name: each.client_cpu for name, each in profiled.items()}
        stage.record(medians(f"{title}, the client's CPU until the last", cpu), in_chart=False)
        stage.record_cpu(f"{title}, at rest", RUNNER, LISTENER, jetstream.NAME, *floor)

        floor.pop(BARE_HANDLERS, None)
        throughputs = await stage.throughputs(systems | floor, _POSTERS, _MOST_UNDER_WAY)
        rates = stage.record_rates(f"{title}, deliveries", throughputs, _AGENTS)
        stage.record_cpu(title, RUNNER, LISTENER, jetstream.NAME)
        batches = {name: each.mean_batch for name, each in throughputs.items()}
        stage.record(Figures(f"{title}, mean batch", "messages", batches), in_chart=False)

        halves = {name: each.messages_per_second / 2 for name, each in throughputs.items()}
        loaded = await stage.latencies_under_load(systems, _POSTERS, halves)
        for figures in medians, tails:
            stage.record(figures(f"{title}, at half of that load", loaded), in_chart=False)
    return _Results(rates, p50, tail)
