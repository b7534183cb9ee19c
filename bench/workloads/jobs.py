"""Jobs through a queue to 100 workers, each of which takes one at a time."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from itertools import chain, pairwise

from bench.load import System, Tally, Throughput
from bench.report import Target
from bench.stage import SATURATED_SECONDS, Stage
from bench.systems import jetstream
from bench.systems.compass import Compass, new_team
from compass_client import Client, Runner, Turn

_WORKERS = 100
_POSTERS = 64
_MOST_UNDER_WAY = 2_000
_BACKLOG = 32_000
_PATIENCE_SECONDS = 180
_ACKING, _ANSWERING = "Compass", "Compass, answering each"


async def run(stage: Stage) -> list[Target]:
    title = f"{_WORKERS} workers on a queue"
    # Workers wait while it is shut.
    (gate := asyncio.Event()).set()
    async with (
        _pool(stage, gate, answers=False) as acking,
        _pool(stage, gate, answers=True) as answering,
        jetstream.work_queue(stage, _WORKERS, gate) as peer,
    ):
        systems: dict[str, System] = {_ACKING: acking, jetstream.NAME: peer, _ANSWERING: answering}
        throughputs = await stage.throughputs(systems, _POSTERS, _MOST_UNDER_WAY)
        flowing = stage.record_rates(f"{title}, jobs", throughputs)
        stage.record_cpu(title, _ACKING, jetstream.NAME)
        del systems[_ANSWERING]
        throughputs = await stage.median_round(systems, lambda name: _drain(systems[name], gate))
    drained = stage.record_rates(f"{title}, jobs of a backlog", throughputs, in_chart=False)
    return [
        rates.target(f"{name} / JetStream's", _ACKING, [jetstream.NAME], 0.5, at_least=True)
        for name, rates in ((f"{title}: jobs/s", flowing), (f"{title}, a backlog: jobs/s", drained))
    ]


async def _drain(system: System, gate: asyncio.Event) -> Throughput:
    """One backlog after another, with the posting left out."""
    gaps: list[float] = []
    jobs = 0

    async def post(sender: int) -> list[asyncio.Future[float]]:
        posted = []
        for _ in range(_BACKLOG // _POSTERS):
            text, complete = system.tally.expect()
            posted.append(complete)
            await system.send(text, sender)
        return posted

    while sum(gaps) < SATURATED_SECONDS:
        gate.clear()
        async with asyncio.timeout(_PATIENCE_SECONDS):
            posted = await asyncio.gather(*map(post, range(_POSTERS)))
            gate.set()
            began = time.perf_counter()
            done_at = await asyncio.gather(*chain(*posted))
            await system.settle()
        moments = sorted([began, *done_at, time.perf_counter()])
        gaps += (later - earlier for earlier, later in pairwise(moments))
        jobs += len(done_at)
    system.tally.refuse_surplus()
    return Throughput(jobs / sum(gaps), mean_batch=1, longest_pause=max(gaps))


@asynccontextmanager
async def _pool(stage: Stage, gate: asyncio.Event, *, answers: bool) -> AsyncIterator[Compass]:
    team = await new_team(stage.fleet, _WORKERS, _POSTERS, queue=True)
    async with (
        Client(team.url, team.posters[0]) as poster,
        Client(team.url, team.posters[0]) as host,
        Runner(host) as runner,
    ):
        tally = Tally([jetstream.POOL])
        for key in team.readers.values():
            await runner.add(partial(_work, tally, gate, answers), key)
        yield Compass(tally, team.channel, list(map(poster.with_key, team.posters)), [runner])


async def _work(tally: Tally, gate: asyncio.Event, answers: bool, turn: Turn) -> None:
    (job,) = turn.deliveries
    await gate.wait()
    if answers:
        await turn.finish(job, job.text)
    tally.received([job.text], [jetstream.POOL])
