"""An agent that fetches its mail, with turns or without."""

import asyncio
from functools import partial
from random import Random

from chaos.history import OpenTurn
from chaos.load.cast import Habit, Member
from chaos.load.waiting import UNANSWERED_SECONDS, insist
from chaos.load.witness import Witness
from compass_client import Client, CompassError

# So short that faults make turns lapse.
SHORT_LEASE_SECONDS = 3


class Poller:
    """Its client must not retry, because it has to know of every BeginTurn that got no answer."""

    def __init__(self, member: Member, client: Client, witness: Witness, rng: Random) -> None:
        self._member = member
        self._client = client.with_key(member.key, workspace=member.workspace)
        self._witness = witness
        self._recorder = witness.recorder
        self._rng = rng
        self._may_be_replaced_until = 0.0

    async def run(self) -> None:
        while True:
            await asyncio.sleep(self._rng.uniform(0.05, 0.3))
            try:
                ids = await self._fetch(wait=5)
                if ids and self._member.habit is Habit.POLLS_IN_TURNS:
                    await self._take_turn(ids)
                elif ids:
                    await insist(partial(self._client.ack, ids))
            except CompassError as error:
                self._recorder.surprise(f"{self._member.handle} could not poll: {error!r}")

    async def _fetch(self, wait: float) -> list[str]:
        async def attempt() -> list[str]:
            since = self._recorder.now()
            deliveries = (await self._client.fetch(wait=wait)).deliveries
            self._witness.received((self._member.number,), deliveries, since)
            return [delivery.id for delivery in deliveries]

        return await insist(attempt)

    async def _take_turn(self, ids: list[str]) -> None:
        now = self._recorder.now

        def doubt_turns() -> None:
            self._may_be_replaced_until = now() + UNANSWERED_SECONDS

        begun_at = now()
        begin = partial(self._client.begin_turn, ids, lease_seconds=SHORT_LEASE_SECONDS)
        turn_id = await insist(begin, doubt_turns)
        confirmed_at = now()
        # The delivers that the turn took are still unacked, and must not be among these.
        steers = await self._fetch(wait=0)
        if confirmed_at > self._may_be_replaced_until:
            until = min(now(), begun_at + SHORT_LEASE_SECONDS)
            self._recorder.add(OpenTurn(self._member.number, confirmed_at, until))
        await insist(partial(self._client.end_turn, turn_id, ack={*ids, *steers}))
