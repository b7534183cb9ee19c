"""A request's round trip, beside a steer's one way."""

from dataclasses import dataclass, replace

from bench.load import System, Tally
from bench.report import Target, medians
from bench.stage import Stage
from bench.systems.compass import compass_system, new_team
from compass_client import Client, Runner, Turn

_STEER, _REQUEST = "Compass, a steer", "Compass, a request and its answer"


@dataclass
class _Requests:
    tally: Tally
    requester: Client

    async def send(self, text: str, sender: int) -> None:
        (worker,) = self.tally.recipients
        result = await self.requester.request(str(worker), text)
        self.tally.received([result.text], [worker])

    async def settle(self) -> None:
        """An answer is acked as it is given."""


async def _echo(turn: Turn) -> None:
    for delivery in turn.deliveries:
        await turn.finish(delivery, delivery.text)


async def run(stage: Stage) -> list[Target]:
    steered, asked = [await new_team(stage.fleet, 1) for _ in range(2)]
    async with (
        compass_system(steered, turns=True) as deliver,
        Client(asked.url, asked.posters[0]) as requester,
        Runner(requester) as runner,
    ):
        await runner.add(_echo, *asked.readers.values())
        systems: dict[str, System] = {
            _STEER: replace(deliver, ending=f" @{next(iter(steered.readers))}"),
            _REQUEST: _Requests(Tally(asked.readers), requester),
        }
        seconds = await stage.latencies(systems, 100, per_second=10)
    p50 = stage.record(medians("One request", seconds), in_chart=False)
    return [p50.target("A request's round trip: p50 / a steer's", _REQUEST, [_STEER], 2.5)]
