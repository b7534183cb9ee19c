"""One run: set the stage, load it while faults strike, then let every reader finish."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from random import Random

from chaos import history
from chaos.faults.injector import Faults
from chaos.faults.schedule import Strike, bursts
from chaos.load.audit import Audit
from chaos.load.authors import Author
from chaos.load.cast import CLUB, HOME, NEXT_DOOR, WORKSHOP, Cast
from chaos.load.owner import Owner
from chaos.load.readers import Readers
from chaos.load.waiting import until
from chaos.load.witness import Witness
from chaos.load.workshop import Workshop
from chaos.stage import samples
from chaos.stage.fleet import Fleet
from chaos.stage.proxy import Proxy
from compass_client import Client

# Steers are timed only outside faults, and the bursts leave little room for that.
_OPENING_SECONDS = 5
_CALM_SECONDS = 0.5
_SAMPLES = 120
# The least time that the last calls get, however little patience there is for mail.
_ANSWER_SECONDS = 20
# Clients outlast any outage. The run has deadlines of its own.
_RETRY_SECONDS = 3_600
# Beyond the lengths of a burst's faults, and beyond the deadlines within them.
_HEALING_SECONDS = 120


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
    mutants: tuple[str, ...]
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
        self._stack = AsyncExitStack()
        self._address = ""

    async def perform(self) -> None:
        async with self._stack, AsyncExitStack() as reading:
            self._address = await self._stack.enter_async_context(self._proxy)
            admins = {workspace: self._connect(workspace) for workspace in (HOME, NEXT_DOOR)}
            await self._cast.create(admins, self._recorder, self._plan.seed)
            reading.push_async_callback(self._readers.close)
            await self._readers.start(self._cast, self._address)
            workshop = Workshop(self._connect(WORKSHOP), self._recorder, self._rng("workshop"))
            reading.push_async_callback(workshop.close)
            await workshop.start()
            if self._plan.sabotage:
                self._fleet.drop_enqueues(self._cast.channel_ids[CLUB])
            faults = Faults(
                self._fleet, self._proxy, self._readers, self._recorder, self._rng("faults")
            )
            await self._load(faults, workshop)
            await Audit(admins, self._cast, self._witness, workshop).perform(self._plan.patience)
            faults.report_the_dead()

    def _rng(self, purpose: str) -> Random:
        return Random(f"{self._plan.seed} {purpose}")

    def _connect(self, workspace: str = HOME, retry_for: float = _RETRY_SECONDS) -> Client:
        key = self._fleet.admin_keys[workspace]
        client = Client(self._address, key, workspace=workspace, tls=False, retry_for=retry_for)
        self._stack.push_async_callback(client.close)
        return client

    def _authors(self) -> list[Author]:
        cast, witness = self._cast, self._witness
        people = [
            Author(workspace, self._connect(workspace), cast, witness, self._rng(workspace))
            for workspace in (HOME, NEXT_DOOR)
        ]
        return people + [
            Author(member, self._connect(), cast, witness, self._rng(member.handle))
            for member in cast.authors
        ]

    async def _load(self, faults: Faults, workshop: Workshop) -> None:
        plan, authors, stopping = self._plan, self._authors(), asyncio.Event()
        longest_burst = plan.overlap * (plan.lasting or 0)
        client = self._connect(retry_for=0)
        owner = Owner(client, self._cast, self._recorder, self._rng("owner"), longest_burst)
        # Retention keeps what a reader has not read, and may drop what a move withholds.
        if plan.steady:
            self._readers.deaf_reading.set()
        async with asyncio.TaskGroup() as group:
            work = [author.run(plan.rate / len(authors), stopping) for author in authors]
            work.append(owner.run(stopping, withholds=not plan.steady))
            work.append(workshop.give_errands(stopping))
            if not plan.steady:
                work.append(workshop.kill_agents(stopping))
                work.append(owner.pause_authors(stopping, self._rng("pauses")))
            writers = [group.create_task(each) for each in work]
            await (self._sample() if plan.steady else self._strike(faults))
            stopping.set()
            self._readers.hurry()
            if await self._finish(writers) and not plan.steady:
                await self._finish([group.create_task(owner.bring_everybody_back())])

    async def _finish(self, writers: list[asyncio.Task[None]]) -> bool:
        _, stuck = await asyncio.wait(writers, timeout=max(self._plan.patience, _ANSWER_SECONDS))
        for writer in stuck:
            self._recorder.surprise("a call never got its answer")
            writer.cancel()
        return not stuck

    async def _sample(self) -> None:
        now = self._recorder.now
        began = now()
        while True:
            at = now() - began
            self._recorder.add(await asyncio.to_thread(samples.take, self._fleet, at))
            if at >= self._plan.seconds:
                return
            await asyncio.sleep(max(1, self._plan.seconds / _SAMPLES))

    async def _strike(self, faults: Faults) -> None:
        plan, now = self._plan, self._recorder.now
        began, struck = now(), 0
        await asyncio.sleep(_OPENING_SECONDS)
        for burst in bursts(plan.seed, plan.kinds, plan.overlap):
            await asyncio.sleep(_CALM_SECONDS)
            burst = [strike._replace(seconds=plan.lasting or strike.seconds) for strike in burst]
            kinds = " ".join(strike.kind for strike in burst)
            if not await self._heals(faults, burst):
                return
            struck += len(burst)
            # The next burst waits, or it would hide how long this one's recovery takes.
            if not await until(self._flows_after(now()), plan.patience):
                self._recorder.surprise(f"mail had not resumed {plan.patience:g} s after {kinds}")
                return
            seconds, deliveries = now() - began, self._witness.deliveries
            progress = f"{seconds:4.0f} s {struck:4} faults {deliveries:9,} deliveries  {kinds}"
            print(progress, flush=True)
            if seconds >= plan.seconds and struck >= plan.faults and deliveries >= plan.deliveries:
                return

    async def _heals(self, faults: Faults, burst: list[Strike]) -> bool:
        async def strike_and_heal(strike: Strike) -> bool:
            try:
                async with asyncio.timeout(sum(each.seconds for each in burst) + _HEALING_SECONDS):
                    await faults.strike(strike)
            except Exception as error:
                self._recorder.surprise(f"{strike.kind} did not heal: {error!r}")
                return False
            return True

        return all(await asyncio.gather(*map(strike_and_heal, burst)))

    def _flows_after(self, moment: float) -> Callable[[], bool]:
        prompt = [member.number for member in self._cast.members if member.is_prompt]
        return lambda: all(self._witness.newest[agent] > moment for agent in prompt)
