"""The SDK client that moves, subscribes and pauses its agents."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from functools import partial
from math import inf
from random import Random

from chaos.history import EVERYWHERE, Change, Fact, Recorder
from chaos.load.cast import HOME, TEAMS, Cast, Member, numbers_of
from chaos.load.waiting import UNANSWERED_SECONDS, insist, rest
from compass_client import Client, CompassError

_MOVING_SHARE = 0.35
_PAUSING_SHARE = 0.2
_MOST_PAUSED = 2
_CHANGES_PER_SECOND = 2
_AUTHOR_CHANGES_PER_SECOND = 1
# Once every fault has healed and mail flows, nothing is left that could hold an attempt up.
_FLUSH_SECONDS = 5


class Owner:
    """Its client must not retry, because it has to know of every attempt that got no answer.

    While such an attempt may yet take effect, nothing contradicts it. So it can only repeat what
    its retry has done.
    """

    def __init__(
        self, client: Client, cast: Cast, recorder: Recorder, rng: Random, extra_wait: float
    ) -> None:
        self._client = client
        self._unanswered_seconds = UNANSWERED_SECONDS + extra_wait
        self._cast = cast
        self._recorder = recorder
        self._rng = rng
        self._subscribed = {
            (member, channel) for member in cast.members for channel in member.channels
        }
        self._paused: list[Member] = []
        self._left_alone_until: dict[Hashable, float] = {}

    async def run(self, stopping: asyncio.Event, *, withholds: bool) -> None:
        """With `withholds` it moves and pauses too, which keeps mail back."""
        rng = self._rng
        while await rest(stopping, rng.uniform(0, 2 / _CHANGES_PER_SECOND)):
            squad = rng.choice(self._cast.squads)
            member, lot = rng.choice(squad), rng.random()
            if withholds and lot < _MOVING_SHARE:
                await self._move(squad, rng.choice([t for t in range(TEAMS) if t != member.team]))
            elif withholds and lot < _MOVING_SHARE + _PAUSING_SHARE:
                paused = [each for each in self._paused if each.wanders]
                is_full = len(paused) >= _MOST_PAUSED
                await self._pause_or_resume(rng.choice(paused) if is_full else member)
            else:
                await self._subscribe(member, rng.choice(member.channels))

    async def pause_authors(self, stopping: asyncio.Event, rng: Random) -> None:
        """Often, because it is the resumes that race with routing."""
        authors = [member for member in self._cast.authors if member.is_paused_author]
        while await rest(stopping, rng.uniform(0, 2 / _AUTHOR_CHANGES_PER_SECOND)):
            await self._pause_or_resume(rng.choice(authors))

    async def bring_everybody_back(self) -> None:
        """Each lead goes under the one before, and the squads under the last: into every team."""
        doubtful_for = max(self._left_alone_until.values(), default=0) - self._recorder.now()
        await asyncio.sleep(min(doubtful_for, _FLUSH_SECONDS))
        self._left_alone_until.clear()
        for member in list(self._paused):
            await self._pause_or_resume(member)
        members = self._cast.those_in(HOME)
        for team in range(1, TEAMS):
            below = [member for member in members if member.team == team]
            await self._reparent(below, members[team], team - 1, dict.fromkeys(range(team), True))
        for squad in self._cast.squads:
            await self._reparent(squad, squad[0], TEAMS - 1, dict.fromkeys(range(TEAMS), True))

    async def _move(self, squad: tuple[Member, Member], team: int) -> None:
        head = squad[0]
        assert head.team is not None
        if await self._reparent(squad, head, team, {head.team: False, team: True}):
            for member in squad:
                member.team = team

    async def _reparent(
        self, subtree: Sequence[Member], head: Member, team: int, values: dict[int, bool]
    ) -> bool:
        lead = self._cast.members[team]
        call = partial(self._client.move_agent, head.handle, parent=lead.handle)
        return await self._change(head, call, "participates", subtree, values)

    async def _pause_or_resume(self, member: Member) -> None:
        value = member not in self._paused
        call = partial(self._client.set_agent_paused, member.handle, value)
        if await self._change((member, EVERYWHERE), call, "paused", [member], {EVERYWHERE: value}):
            (self._paused.append if value else self._paused.remove)(member)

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
        if await self._change(pair, call, "subscribed", [member], {channel: value}):
            (self._subscribed.add if value else self._subscribed.discard)(pair)

    async def _change(
        self,
        subject: Hashable,
        call: Callable[[], Awaitable[object]],
        fact: Fact,
        members: Sequence[Member],
        values: dict[int, bool],
    ) -> bool:
        recorder = self._recorder
        invoked, completed = recorder.now(), None
        if invoked < self._left_alone_until.get(subject, 0):
            return False

        def leave_alone() -> None:
            self._left_alone_until[subject] = recorder.now() + self._unanswered_seconds

        try:
            await insist(call, leave_alone)
            completed = recorder.now()
        except CompassError as error:
            recorder.surprise(f"a change of {members[0].handle} was refused: {error!r}")
            self._left_alone_until[subject] = inf
        finally:
            for channel, value in values.items():
                recorder.add(Change(fact, numbers_of(members), channel, value, invoked, completed))
        return completed is not None
