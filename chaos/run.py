"""One run: set the stage, load it while faults strike, then let every reader finish."""

import asyncio
import sys
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from random import Random

from chaos import checker, history, samples
from chaos.cast import CLUB, Cast
from chaos.faults import Faults
from chaos.fleet import WORKSPACE, Fleet
from chaos.proxy import Proxy
from chaos.readers import Readers
from chaos.schedule import bursts
from chaos.witness import Witness
from chaos.writers import Author, Owner
from compass_client import Client

_AUTHORS = 8
_CALM_SECONDS = 0.5
_QUIET_SECONDS = 1
_SAMPLES = 120
# Clients outlast any outage. The run has deadlines of its own.
_RETRY_SECONDS = 3_600


@dataclass(frozen=True)
class Plan:
    seed: int
    seconds: float
    faults: int
    deliveries: int
    kinds: list[str]
    overlap: int
    lasting: float | None
    agents: int
    rate: float
    steady: bool
    sabotage: bool
    patience: float


class Run:
    def __init__(self, plan: Plan, fleet: Fleet, recorder: history.Recorder) -> None:
        self._plan = plan
        self._fleet = fleet
        self._recorder = recorder
        self._witness = Witness(recorder)
        self._cast = Cast(plan.agents)
        self._proxy = Proxy(fleet.api_ports)
        self._readers = Readers(self._witness, self._rng("readers"), self._connect)
        self._faults = Faults(fleet, self._proxy, self._readers, recorder, self._rng("faults"))
        self._stack = AsyncExitStack()
        self._address = ""

    async def perform(self) -> None:
        async with self._stack, AsyncExitStack() as reading:
            self._address = await self._stack.enter_async_context(self._proxy)
            admin = self._connect()
            await self._cast.create(admin, self._recorder, self._plan.seed)
            reading.push_async_callback(self._readers.close)
            await self._readers.start(self._cast)
            if self._plan.sabotage:
                self._fleet.drop_enqueues(self._cast.channel_ids[CLUB])
            await self._load()
            await self._drain()
            await self._read_back(admin)

    def _rng(self, purpose: str) -> Random:
        return Random(f"{self._plan.seed} {purpose}")

    def _connect(self, retry_for: float = _RETRY_SECONDS) -> Client:
        key = self._fleet.admin_key
        client = Client(self._address, key, workspace=WORKSPACE, tls=False, retry_for=retry_for)
        self._stack.push_async_callback(client.close)
        return client

    async def _load(self) -> None:
        plan, cast, witness, stopping = self._plan, self._cast, self._witness, asyncio.Event()
        members = [None, *(member for member in cast.members if member.is_prompt)][:_AUTHORS]
        authors = [
            Author(member, self._connect(), cast, witness, self._rng(f"author {index}"))
            for index, member in enumerate(members)
        ]
        longest_burst = plan.overlap * (plan.lasting or 0)
        owner = Owner(self._connect(retry_for=0), cast, witness, self._rng("owner"), longest_burst)
        # Retention keeps what a reader has not read, and may drop what a move withholds.
        if plan.steady:
            self._readers.deaf_reading.set()
        async with asyncio.TaskGroup() as group:
            work = [author.run(plan.rate / len(authors), stopping) for author in authors]
            work.append(owner.run(stopping, moves=not plan.steady))
            writers = [group.create_task(each) for each in work]
            await (self._sample() if plan.steady else self._strike())
            stopping.set()
            _, stuck = await asyncio.wait(writers, timeout=plan.patience)
            for writer in stuck:
                self._recorder.surprise("a call never got its answer")
                writer.cancel()
        self._faults.report_the_dead()

    async def _sample(self) -> None:
        now = self._recorder.now
        began = now()
        while True:
            at = now() - began
            self._recorder.add(await asyncio.to_thread(samples.take, self._fleet, at))
            if at >= self._plan.seconds:
                return
            await asyncio.sleep(max(1, self._plan.seconds / _SAMPLES))

    async def _strike(self) -> None:
        plan, now = self._plan, self._recorder.now
        began, struck = now(), 0
        for burst in bursts(plan.seed, plan.kinds, plan.overlap):
            await asyncio.sleep(_CALM_SECONDS)
            try:
                async with asyncio.TaskGroup() as group:
                    for strike in burst:
                        lasting = strike._replace(seconds=plan.lasting or strike.seconds)
                        group.create_task(self._faults.strike(lasting))
            except ExceptionGroup as errors:
                self._recorder.surprise(f"a fault did not heal: {errors.exceptions[0]!r}")
                return
            struck += len(burst)
            # The next burst waits, or it would hide how long this one's recovery takes.
            if not await self._until(self._flows_after(now())):
                self._recorder.surprise(f"mail had not resumed {plan.patience:g} s after a burst")
                return
            seconds, deliveries = now() - began, self._witness.deliveries
            kinds = " ".join(strike.kind for strike in burst)
            progress = f"{seconds:4.0f} s {struck:4} faults {deliveries:9,} deliveries  {kinds}"
            print(progress, flush=True)
            if seconds >= plan.seconds and struck >= plan.faults and deliveries >= plan.deliveries:
                return

    def _flows_after(self, moment: float) -> Callable[[], bool]:
        prompt = [member.number for member in self._cast.members if member.is_prompt]
        return lambda: all(self._witness.newest[agent] > moment for agent in prompt)

    async def _until(self, condition: Callable[[], bool]) -> bool:
        deadline = self._recorder.now() + self._plan.patience
        while not condition():
            if self._recorder.now() > deadline:
                return False
            await asyncio.sleep(0.05)
        return True

    async def _drain(self) -> None:
        """Wait until nothing is owed. What has not come when patience ends is lost."""
        recorder, witness = self._recorder, self._witness
        self._readers.deaf_reading.set()
        deadline, checked_at = recorder.now() + self._plan.patience, -1.0
        while recorder.now() < deadline:
            await asyncio.sleep(_QUIET_SECONDS)
            if checked_at < witness.last_receipt_at < recorder.now() - _QUIET_SECONDS:
                checked_at = recorder.now()
                recorder.flush()
                verdict = await asyncio.to_thread(checker.check, history.read(recorder.path))
                if not verdict.counts["lost"]:
                    return
                deadline += recorder.now() - checked_at

    async def _read_back(self, admin: Client) -> None:
        """A second copy of a post counts even if it was never delivered."""
        for channel_id in self._cast.channel_ids:
            try:
                async with asyncio.timeout(max(self._plan.patience, 60)):
                    messages = await admin.list_messages(channel_id, limit=sys.maxsize)
            except TimeoutError:
                self._recorder.surprise("a channel's history could not be read")
                return
            for message in messages:
                self._witness.identify(message)
