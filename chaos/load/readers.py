"""Starts every agent's reader, and hosts those that use the SDK's listeners and runners."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from contextlib import AsyncExitStack
from functools import partial
from random import Random

from chaos.load.cast import Cast, Habit, Member
from chaos.load.mortals import Mortal
from chaos.load.pollers import SHORT_LEASE_SECONDS, Poller
from chaos.load.waiting import until
from chaos.load.wire import WireReader
from chaos.load.witness import Witness
from compass_client import Agent, Client, Listener, Runner, Turn

LISTENERS = 3

_RUNNERS = 2
# A failed turn's messages come again one to a turn, so large batches would never be worked off.
_STUMBLING_BATCH = 25
_FAILING_SHARE = 0.02
_SLOW_SHARE = 0.05
# A steer that waited for the end of a long turn would be plainly late.
_TURN_SECONDS = {Habit.BUSTLES: 0.2, Habit.DIES: 0.5, Habit.THINKS: 5}
_ATTACH_SECONDS = 60


class Readers:
    def __init__(self, witness: Witness, rng: Random, connect: Callable[..., Client]) -> None:
        # A listener reads while its event is set.
        self.reading = [asyncio.Event() for _ in range(LISTENERS)]
        self.deaf_reading = asyncio.Event()
        self.mortals: list[Mortal] = []
        # While this is set, long turns do not end.
        self.thinking_on = False
        self._is_hurried = False
        self._witness = witness
        self._rng = rng
        self._connect = connect
        self._stack = AsyncExitStack()
        self._tasks: list[asyncio.Task[None]] = []

    async def start(self, cast: Cast, address: str) -> None:
        those_who = cast.those_who
        for index, reading in enumerate(self.reading):
            reading.set()
            await self._start_listener(those_who(Habit.LISTENS)[index::LISTENERS], reading)
        await self._start_listener(those_who(Habit.NEVER_READS), self.deaf_reading)
        for index in range(_RUNNERS):
            members = those_who(Habit.TAKES_TURNS)[index::_RUNNERS]
            await self._start_runner(Runner(self._connect()), members, 100)
        stumbling = Runner(self._connect(), lease_seconds=SHORT_LEASE_SECONDS)
        await self._start_runner(stumbling, those_who(Habit.STUMBLES), _STUMBLING_BATCH)
        for member in those_who(Habit.POLLS, Habit.POLLS_IN_TURNS):
            self._spawn(Poller(member, self._connect(retry_for=0), self._witness, self._rng).run())
        await self._start_on_the_wire(cast, address)

    def hurry(self) -> None:
        """Everybody reads, and no turn is long."""
        self.deaf_reading.set()
        self._is_hurried = True

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._stack.aclose()

    def _spawn(self, work: Coroutine[None, None, None]) -> None:
        def report(task: asyncio.Task[None]) -> None:
            if not task.cancelled():
                self._witness.recorder.surprise(f"a reader stopped: {task.exception()!r}")

        self._tasks.append(asyncio.create_task(work))
        self._tasks[-1].add_done_callback(report)

    async def _start_listener(self, members: Sequence[Member], reading: asyncio.Event) -> None:
        listener = await self._stack.enter_async_context(Listener(self._connect()))
        agents = await asyncio.gather(
            *(listener.add(member.key, workspace=member.workspace) for member in members)
        )
        numbers = {agent: member.number for agent, member in zip(agents, members, strict=True)}
        self._spawn(self._listen(listener, numbers, reading))
        for agent in agents:
            self._spawn(agent.wait())

    async def _listen(
        self, listener: Listener, numbers: dict[Agent, int], reading: asyncio.Event
    ) -> None:
        # A frame is made after every post in it, and in the frames before it, was invoked.
        since = 0.0
        async for batch in listener:
            await reading.wait()
            agents = tuple(numbers[agent] for agent in batch.agents)
            since = max(since, self._witness.newest_invoked(batch.deliveries))
            self._witness.received(agents, batch.deliveries, since)
            listener.ack(batch)

    async def _start_runner(self, runner: Runner, members: Sequence[Member], batch: int) -> None:
        self._stack.push_async_callback(runner.close, grace=0)
        adding = (
            runner.add(
                _Handler(member, self._witness, self._rng),
                member.key,
                workspace=member.workspace,
                max_messages=batch,
            )
            for member in members
        )
        for agent in await asyncio.gather(*adding):
            self._spawn(agent.wait())

    async def _start_on_the_wire(self, cast: Cast, address: str) -> None:
        def new_reader(member: Member) -> WireReader:
            return WireReader(member, address, self._witness, partial(self._is_done, member.habit))

        async def stay_attached(reader: WireReader) -> None:
            raise RuntimeError(f"It was let go: {await reader.run()}")

        readers = [new_reader(member) for member in cast.those_who(Habit.BUSTLES, Habit.THINKS)]
        for reader in readers:
            self._spawn(stay_attached(reader))
        for member in cast.those_who(Habit.DIES):
            mortal = Mortal(member, self._connect(), self._witness, partial(new_reader, member))
            self._stack.push_async_callback(mortal.stop)
            self.mortals.append(mortal)
        if not await until(lambda: all(each.has_attached for each in readers), _ATTACH_SECONDS):
            self._witness.recorder.surprise("an agent could not attach")

    def _is_done(self, habit: Habit, seconds: float) -> bool:
        if habit is Habit.THINKS and self.thinking_on:
            return False
        return self._is_hurried or seconds >= _TURN_SECONDS[habit]


class _Handler:
    def __init__(self, member: Member, witness: Witness, rng: Random) -> None:
        self._member = member
        self._witness = witness
        self._rng = rng
        # A turn's mail may have come in several frames, but none before the last turn began.
        self._last_began = 0.0

    async def __call__(self, turn: Turn) -> None:
        agents, stumbles = (self._member.number,), self._member.habit is Habit.STUMBLES
        since, self._last_began = self._last_began, self._witness.recorder.now()
        # Never twice on one message, which would in the end park it.
        is_fresh = not any(delivery.redelivered for delivery in turn.deliveries)
        fails = stumbles and is_fresh and self._rng.random() < _FAILING_SHARE
        is_slow = stumbles and self._rng.random() < _SLOW_SHARE
        self._witness.received(agents, turn.deliveries, since, acked=not fails)
        await asyncio.sleep(self._rng.uniform(0, 2) if is_slow else 0.05 if stumbles else 0.2)
        self._witness.received(agents, turn.read_steers(), since, acked=not fails)
        if fails:
            raise RuntimeError("This turn fails on purpose.")
