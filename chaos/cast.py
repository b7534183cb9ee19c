"""The agents and channels of a run, and how each agent reads.

chief                      #all reaches the whole tree
├─ a lead for each team    #team-N reaches its subtree
│  ├─ settled agents       always subscribed
│  └─ squads of two        move between the teams, subscribe and unsubscribe
                           #club has stored members: two agents in three
"""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import chain, cycle

from chaos.history import Change, Fact, Recorder, Start
from compass_client import Client

TEAMS = 3
ALL, CLUB = TEAMS, TEAMS + 1
FEWEST_AGENTS = 20

_CHIEF = TEAMS
_FEWEST_SQUADS = 4
_AGENTS_PER_SQUAD = 12
_CALLS_AT_ONCE = 8


class Habit(Enum):
    LISTENS = auto()
    TAKES_TURNS = auto()
    # Takes turns, some of which fail or are slow.
    STUMBLES = auto()
    POLLS = auto()
    POLLS_IN_TURNS = auto()
    # Is attached, and reads nothing until the load has ended.
    NEVER_READS = auto()


@dataclass(eq=False)
class Member:
    """Team N has the channel N and the lead N."""

    number: int
    habit: Habit
    team: int | None
    parent: int | None
    wanders: bool
    key: str = field(default="", repr=False)

    @property
    def handle(self) -> str:
        return f"agent-{self.number}"

    @property
    def channels(self) -> list[int]:
        """Those in which it participates now."""
        team = [] if self.team is None else [self.team]
        return [*team, ALL] + [CLUB] * (self.number % 3 != 2)

    @property
    def is_prompt(self) -> bool:
        return not self.wanders and self.habit in (Habit.LISTENS, Habit.TAKES_TURNS, Habit.POLLS)


class Cast:
    def __init__(self, size: int) -> None:
        settled = size - 2 * max(_FEWEST_SQUADS, size // _AGENTS_PER_SQUAD)
        self.members: list[Member] = []
        self.squads: list[tuple[Member, Member]] = []
        self.channel_ids: list[str] = []
        for number, habit in zip(range(settled), _habits(), strict=False):
            team = None if number == _CHIEF else number % TEAMS
            parent = _CHIEF if number < TEAMS else team
            self.members.append(Member(number, habit, team, parent, wanders=False))
        habits = _habits()
        for number in range(settled, size, 2):
            team = number % TEAMS
            head = Member(number, next(habits), team, team, wanders=True)
            self.squads.append((head, Member(number + 1, next(habits), team, number, wanders=True)))
            self.members += self.squads[-1]

    async def create(self, admin: Client, recorder: Recorder, seed: int) -> None:
        recorder.add(Start(seed, tuple(each.number for each in self.members if each.is_prompt)))
        await self._create_below(None, admin, asyncio.Semaphore(_CALLS_AT_ONCE))
        for channel in range(CLUB + 1):
            invoked = recorder.now()
            inside = [member for member in self.members if channel in member.channels]
            handles = [member.handle for member in inside]
            if channel == CLUB:
                created = await admin.create_channel("club", members=handles)
            else:
                name = "all" if channel == ALL else f"team-{channel}"
                anchor = self.members[_CHIEF if channel == ALL else channel]
                created = await admin.create_channel(name, anchor=anchor.handle, tree=True)
            await admin.update_members(created, subscribe=handles)
            self.channel_ids.append(created.id)
            agents = tuple(member.number for member in inside)
            fact: Fact
            for fact in "participates", "subscribed":
                recorder.add(Change(fact, agents, channel, True, invoked, recorder.now()))

    async def _create_below(
        self, parent: Member | None, admin: Client, slots: asyncio.Semaphore
    ) -> None:
        async def create(member: Member) -> None:
            async with slots:
                await admin.create_agent(member.handle, parent=parent.handle if parent else "")
                await admin.set_grant(member.handle, "write")
                member.key = (await admin.create_key(member.handle)).secret
            await self._create_below(member, admin, slots)

        above = parent.number if parent else None
        await asyncio.gather(*(create(each) for each in self.members if each.parent == above))


def _habits() -> Iterator[Habit]:
    """Every habit, and then mostly listeners, which cost the least for each delivery."""
    return chain(Habit, [Habit.STUMBLES], cycle([Habit.TAKES_TURNS] + [Habit.LISTENS] * 5))
