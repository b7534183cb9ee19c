"""The SDK clients that read: listeners, runners and pollers."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from contextlib import AsyncExitStack
from random import Random

from chaos.cast import Cast, Habit, Member
from chaos.witness import Witness
from compass_client import Agent, Client, CompassError, Listener, Runner, Turn

LISTENERS = 3

_RUNNERS = 2
# So short that faults make turns lapse.
_SHORT_LEASE_SECONDS = 3
# A failed turn's messages come again one to a turn, so large batches would never be worked off.
_STUMBLING_BATCH = 25
_FAILING_SHARE = 0.02
_SLOW_SHARE = 0.05


class Readers:
    def __init__(self, witness: Witness, rng: Random, connect: Callable[[], Client]) -> None:
        # A listener reads while its event is set.
        self.reading = [asyncio.Event() for _ in range(LISTENERS)]
        self.deaf_reading = asyncio.Event()
        self._witness = witness
        self._rng = rng
        self._connect = connect
        self._stack = AsyncExitStack()
        self._tasks: list[asyncio.Task[None]] = []

    async def start(self, cast: Cast) -> None:
        def those_who(habit: Habit) -> list[Member]:
            return [member for member in cast.members if member.habit is habit]

        for index, reading in enumerate(self.reading):
            reading.set()
            await self._start_listener(those_who(Habit.LISTENS)[index::LISTENERS], reading)
        await self._start_listener(those_who(Habit.NEVER_READS), self.deaf_reading)
        for index in range(_RUNNERS):
            members = those_who(Habit.TAKES_TURNS)[index::_RUNNERS]
            await self._start_runner(Runner(self._connect()), members, 100)
        stumbling = Runner(self._connect(), lease_seconds=_SHORT_LEASE_SECONDS)
        await self._start_runner(stumbling, those_who(Habit.STUMBLES), _STUMBLING_BATCH)
        for member in those_who(Habit.POLLS) + those_who(Habit.POLLS_IN_TURNS):
            self._spawn(self._poll(member, self._connect().with_key(member.key)))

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
        agents = await asyncio.gather(*(listener.add(member.key) for member in members))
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
            since = self._witness.received(agents, batch.deliveries, since)
            listener.ack(batch)

    async def _start_runner(self, runner: Runner, members: Sequence[Member], batch: int) -> None:
        self._stack.push_async_callback(runner.close, grace=0)
        adding = (
            runner.add(_Handler(member, self._witness, self._rng), member.key, max_messages=batch)
            for member in members
        )
        for agent in await asyncio.gather(*adding):
            self._spawn(agent.wait())

    async def _poll(self, member: Member, client: Client) -> None:
        recorder = self._witness.recorder
        while True:
            await asyncio.sleep(self._rng.uniform(0.05, 0.3))
            try:
                since = recorder.now()
                deliveries = (await client.fetch(wait=5)).deliveries
                self._witness.received((member.number,), deliveries, since)
                ids = [delivery.id for delivery in deliveries]
                if ids and member.habit is Habit.POLLS_IN_TURNS:
                    turn_id = await client.begin_turn(ids, lease_seconds=_SHORT_LEASE_SECONDS)
                    await client.end_turn(turn_id, ack=ids)
                elif ids:
                    await client.ack(ids)
            except CompassError as error:
                recorder.surprise(f"{member.handle} could not poll: {error!r}")


class _Handler:
    def __init__(self, member: Member, witness: Witness, rng: Random) -> None:
        self._member = member
        self._witness = witness
        self._rng = rng
        # A runner keeps no mail from one turn for the next.
        self._last_ended = 0.0

    async def __call__(self, turn: Turn) -> None:
        agents, stumbles = (self._member.number,), self._member.habit is Habit.STUMBLES
        # Never twice on one message, which would in the end park it.
        is_fresh = not any(delivery.redelivered for delivery in turn.deliveries)
        fails = stumbles and is_fresh and self._rng.random() < _FAILING_SHARE
        is_slow = stumbles and self._rng.random() < _SLOW_SHARE
        self._witness.received(agents, turn.deliveries, self._last_ended, acked=not fails)
        await asyncio.sleep(self._rng.uniform(0, 2) if is_slow else 0.05 if stumbles else 0.2)
        self._witness.received(agents, turn.read_steers(), self._last_ended, acked=not fails)
        self._last_ended = self._witness.recorder.now()
        if fails:
            raise RuntimeError("This turn fails on purpose.")
