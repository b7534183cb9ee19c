"""The SDK clients that write: authors, and an owner who moves and subscribes its agents."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from functools import partial
from random import Random

from chaos.cast import ALL, CLUB, TEAMS, Cast, Member
from chaos.history import PERSON, Change, Fact, Post
from chaos.witness import Witness
from compass_client import Client, CompassError, Unavailable

_MENTIONING_SHARE = 0.2
_SENT_TWICE_SHARE = 0.05
_MOVING_SHARE = 0.4
_CHANGES_PER_SECOND = 2
# An attempt that got no answer may yet take effect, in a node that was frozen for instance. For
# this long nothing contradicts it, so that it can only repeat what its retry has done.
_UNANSWERED_SECONDS = 60


async def _rest(stopping: asyncio.Event, seconds: float) -> bool:
    """False once it is time to stop."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await stopping.wait()
    return not stopping.is_set()


class Author:
    """Posts one message at a time, as an agent or else as the owner."""

    def __init__(
        self, member: Member | None, client: Client, cast: Cast, witness: Witness, rng: Random
    ) -> None:
        self._number = member.number if member else PERSON
        self._client = client.with_key(member.key) if member else client
        self._channels = [ALL, *(member.channels if member else range(CLUB + 1))]
        self._cast = cast
        self._witness = witness
        self._rng = rng

    async def run(self, rate: float, stopping: asyncio.Event) -> None:
        now = self._witness.recorder.now
        due = now()
        while await _rest(stopping, due - now()):
            due = now() + self._rng.uniform(0, 2 / rate)
            await self._post()

    async def _post(self) -> None:
        rng, witness, recorder = self._rng, self._witness, self._witness.recorder
        channel = rng.choice(self._channels)
        mentioned: list[Member] = []
        if rng.random() < _MENTIONING_SHARE:
            mentioned = [*rng.sample(self._cast.members, 2), *rng.choice(self._cast.squads)]
        number, text = witness.new_post(mentioned)
        post = partial(
            self._client.post, self._cast.channel_ids[channel], text, client_request_id=str(number)
        )
        completed = None
        try:
            copies = 2 if rng.random() < _SENT_TWICE_SHARE else 1
            for message in await asyncio.gather(*(post() for _ in range(copies))):
                witness.identify(message)
            completed = recorder.now()
        except CompassError as error:
            recorder.surprise(f"post {number} was refused: {error!r}")
        finally:
            mentions = tuple(member.number for member in mentioned)
            invoked = witness.invoked[number]
            recorder.add(Post(number, channel, self._number, mentions, invoked, completed))


class Owner:
    """Its client must not retry, because it has to know of every attempt that got no answer."""

    def __init__(
        self, client: Client, cast: Cast, witness: Witness, rng: Random, extra_wait: float
    ) -> None:
        self._client = client
        self._unanswered_seconds = _UNANSWERED_SECONDS + extra_wait
        self._cast = cast
        self._recorder = witness.recorder
        self._rng = rng
        self._subscribed = {
            (member, channel) for member in cast.members for channel in member.channels
        }
        self._left_alone_until: dict[Hashable, float] = {}

    async def run(self, stopping: asyncio.Event, *, moves: bool) -> None:
        rng = self._rng
        while await _rest(stopping, rng.uniform(0, 2 / _CHANGES_PER_SECOND)):
            squad = rng.choice(self._cast.squads)
            member = rng.choice(squad)
            if moves and rng.random() < _MOVING_SHARE:
                await self._move(squad, rng.choice([t for t in range(TEAMS) if t != member.team]))
            else:
                await self._subscribe(member, rng.choice(member.channels))

    async def _move(self, squad: tuple[Member, Member], team: int) -> None:
        head, lead = squad[0], self._cast.members[team]
        assert head.team is not None
        call = partial(self._client.move_agent, head.handle, parent=lead.handle)
        if await self._change(head, call, "participates", squad, {head.team: False, team: True}):
            for member in squad:
                member.team = team

    async def _subscribe(self, member: Member, channel: int) -> None:
        """Or unsubscribe. Half of those who are subscribed already do so again."""
        pair = member, channel
        value = pair not in self._subscribed or self._rng.random() < 0.5
        call = partial(
            self._client.update_members,
            self._cast.channel_ids[channel],
            subscribe=[member.handle] * value,
            unsubscribe=[member.handle] * (not value),
        )
        if await self._change(pair, call, "subscribed", (member,), {channel: value}):
            (self._subscribed.add if value else self._subscribed.discard)(pair)

    async def _change(
        self,
        subject: Hashable,
        call: Callable[[], Awaitable[object]],
        fact: Fact,
        members: tuple[Member, ...],
        values: dict[int, bool],
    ) -> bool:
        recorder = self._recorder
        invoked, completed = recorder.now(), None
        if invoked < self._left_alone_until.get(subject, 0):
            return False
        try:
            while completed is None:
                try:
                    await call()
                    completed = recorder.now()
                except Unavailable:
                    self._left_alone_until[subject] = recorder.now() + self._unanswered_seconds
                    await asyncio.sleep(0.2)
        except CompassError as error:
            recorder.surprise(f"a change of {members[0].handle} was refused: {error!r}")
            self._left_alone_until[subject] = float("inf")
        finally:
            agents = tuple(member.number for member in members)
            for channel, value in values.items():
                recorder.add(Change(fact, agents, channel, value, invoked, completed))
        return completed is not None
