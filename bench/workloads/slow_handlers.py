"""1,000 agents whose handlers wait a second, as for a model, and reply."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count, cycle

from bench import cpu
from bench.load import MESSAGE_BYTES, numbered_text
from bench.report import Figures, Target, medians, tails
from bench.stage import Stage
from bench.systems import seed
from compass_client import Client, Delivery, Runner, Turn

_AGENTS = 1_000
_TURN_SECONDS = 1
# A job is two turns and five posts. Twice as many fill two cores, and would time a queue.
_JOBS_PER_SECOND = 12
_JOBS = 400
_PATIENCE_SECONDS = 60
_START, _STEER = "Compass, post to handler", "Compass, a mid-turn steer"
_NEXT, _IDLE_STEER = "Compass, turn's end to next batch", "Compass, a steer to an idle fleet"


class _Team:
    """Its owner writes to each agent in that agent's home channel."""

    def __init__(self, owner: Client, homes: dict[str, str]) -> None:
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.turns = 0
        self._owner = owner
        self._homes = homes
        self._handles = cycle(homes)
        self._numbers = count()
        self._is_quick = False
        # By agent and text.
        self._arrivals: dict[tuple[str, str], asyncio.Future[float]] = {}
        self._endings: dict[str, asyncio.Queue[float]] = defaultdict(asyncio.Queue)

    async def take_turn(self, turn: Turn) -> None:
        for delivery in turn.deliveries:
            self._arrived(turn, delivery)
        if not self._is_quick:
            with suppress(TimeoutError):
                async with asyncio.timeout(_TURN_SECONDS):
                    while True:
                        self._arrived(turn, await turn.next_steer())
            await turn.reply(turn.deliveries[0], numbered_text(next(self._numbers)))
            self.turns += 1
            self._endings[turn.agent.handle].put_nowait(time.perf_counter())

    async def steer_idle_agents(self, steers: int) -> None:
        """Their handlers return at once, so that the fleet stays idle."""
        self._is_quick = True
        await self._steadily(steers, lambda handle: self._timed(_IDLE_STEER, handle, steer=True))
        self._is_quick = False

    async def work(self) -> None:
        await self._steadily(_JOBS, self._job)

    async def _job(self, handle: str) -> None:
        await self._timed(_START, handle)
        await asyncio.sleep(0.3 * _TURN_SECONDS)
        await self._timed(_STEER, handle, steer=True)
        kept_back = await self._post(handle)
        ended_at = await self._endings[handle].get()
        self.seconds[_NEXT].append(await kept_back - ended_at)
        await self._endings[handle].get()

    async def _steadily(self, times: int, act: Callable[[str], Awaitable[None]]) -> None:
        async def one(number: int) -> None:
            await asyncio.sleep(number / _JOBS_PER_SECOND)
            await act(next(self._handles))

        async with asyncio.timeout(times / _JOBS_PER_SECOND + _PATIENCE_SECONDS):
            await asyncio.gather(*map(one, range(times)))

    async def _timed(self, measure: str, handle: str, *, steer: bool = False) -> None:
        began = time.perf_counter()
        self.seconds[measure].append(await (await self._post(handle, steer=steer)) - began)

    async def _post(self, handle: str, *, steer: bool = False) -> asyncio.Future[float]:
        """When it will have reached the handler."""
        text = (f"@{handle} " * steer + numbered_text(next(self._numbers)))[:MESSAGE_BYTES]
        arrival = self._arrivals[handle, text] = asyncio.get_running_loop().create_future()
        await self._owner.post(self._homes[handle], text)
        return arrival

    def _arrived(self, turn: Turn, delivery: Delivery) -> None:
        self._arrivals.pop((turn.agent.handle, delivery.text)).set_result(time.perf_counter())


async def run(stage: Stage) -> list[Target]:
    title = f"Slow handlers, {_JOBS_PER_SECOND} jobs a second"
    workspace = seed.workspace_in(stage.fleet)
    keys = seed.add_tree(workspace, "agent", _AGENTS)
    url = stage.fleet.env["COMPASS_URL"]
    async with (
        Client(url, workspace.admin_key) as owner,
        Client(url, workspace.admin_key) as host,
        Runner(host) as runner,
    ):
        accounts = await owner.list_accounts()
        homes = {a.handle: a.agent.home_channel_id for a in accounts if a.handle in keys}
        # The first post of a topic takes longer, and is not what this is about.
        for home in homes.values():
            await owner.post(home, "Welcome.")
        team = _Team(owner, homes)
        for key in keys.values():
            agent = owner.with_key(key)
            await agent.ack([each.id for each in (await agent.fetch(wait=10)).deliveries])
        await asyncio.gather(*(runner.add(team.take_turn, key) for key in keys.values()))

        await team.steer_idle_agents(_JOBS // 4)
        before = cpu.seconds_by_program()
        await team.work()
        spent = cpu.seconds_since(before)
        await team.steer_idle_agents(_JOBS // 4)
    p50 = stage.record(medians(title, team.seconds))
    stage.record(tails(title, team.seconds), in_chart=False)
    del spent[cpu.CLIENT]
    turn = {"Compass, with its posts": 1000 * sum(spent.values()) / team.turns}
    stage.record(Figures(f"{title}, the servers' CPU for a turn", "ms", turn), in_chart=False)
    return [
        p50.target(f"{title}: a mid-turn steer's p50 / an idle fleet's", _STEER, [_IDLE_STEER], 2)
    ]
