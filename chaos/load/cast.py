"""The agents and channels of a run, and how each agent reads.

chief                      #all reaches the whole tree
├─ a lead for each team    #team-N reaches its subtree
│  ├─ settled agents       always subscribed; some post, and two of those are paused
│  └─ squads of two        move between the teams, subscribe, unsubscribe and are paused
                           #club has stored members: two agents in three

The neighbours are in a second workspace, with the same handles and an #all of their own.
"""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import chain, cycle

from chaos.history import Change, Fact, Recorder, Start
from compass_client import Client

HOME, NEXT_DOOR, WORKSHOP = "main", "next-door", "workshop"
TEAMS = 3
ALL, CLUB, NEIGHBOURS = TEAMS, TEAMS + 1, TEAMS + 2
FEWEST_AGENTS = 20
MORTALS = 2

_CHIEF = TEAMS
_FEWEST_SQUADS = 4
_AGENTS_PER_SQUAD = 12
_AUTHORS = 7
_PAUSED_AUTHORS = 2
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
    # These three take turns without the SDK: short ones, long ones, and ones that faults cut off.
    BUSTLES = auto()
    THINKS = auto()
    DIES = auto()


_COMMON = Habit.LISTENS, Habit.TAKES_TURNS, Habit.STUMBLES, Habit.POLLS, Habit.POLLS_IN_TURNS
_SETTLED = *_COMMON, Habit.NEVER_READS, Habit.THINKS, *[Habit.DIES] * MORTALS, *[Habit.LISTENS] * 2
_WANDERING = Habit.BUSTLES, *_COMMON, Habit.BUSTLES, Habit.NEVER_READS
_NEIGHBOURLY = Habit.LISTENS, Habit.LISTENS, Habit.TAKES_TURNS, Habit.POLLS


@dataclass(eq=False)
class Member:
    """Team N has the channel N and the lead N."""

    number: int
    handle: str
    habit: Habit
    team: int | None
    parent: int | None
    wanders: bool = False
    workspace: str = HOME
    is_paused_author: bool = False
    key: str = field(default="", repr=False)
    key_id: str = ""

    @property
    def channels(self) -> list[int]:
        """Those in which it participates now."""
        if self.workspace == NEXT_DOOR:
            return [NEIGHBOURS]
        team = [] if self.team is None else [self.team]
        return [*team, ALL] + [CLUB] * (self.number % 3 != 2)

    @property
    def is_prompt(self) -> bool:
        is_left_alone = not (self.wanders or self.is_paused_author)
        return is_left_alone and self.habit in (Habit.LISTENS, Habit.TAKES_TURNS, Habit.POLLS)


def numbers_of(members: Iterable[Member]) -> tuple[int, ...]:
    return tuple(member.number for member in members)


def workspace_of(channel: int) -> str:
    return NEXT_DOOR if channel == NEIGHBOURS else HOME


class Cast:
    def __init__(self, size: int) -> None:
        """`size` leaves out the neighbours."""
        settled = size - 2 * max(_FEWEST_SQUADS, size // _AGENTS_PER_SQUAD)
        self.members: list[Member] = []
        self.squads: list[tuple[Member, Member]] = []
        self.channel_ids: list[str] = []
        for number, habit in zip(range(settled), _habits(_SETTLED), strict=False):
            team = None if number == _CHIEF else number % TEAMS
            self._add(habit, team, _CHIEF if number < TEAMS else team)
        self.authors = [member for member in self.members if member.is_prompt][:_AUTHORS]
        for member in self.authors[-_PAUSED_AUTHORS:]:
            member.is_paused_author = True
        habits = _habits(_WANDERING)
        for number in range(settled, size, 2):
            team = number % TEAMS
            head = self._add(next(habits), team, team, wanders=True)
            self.squads.append((head, self._add(next(habits), team, number, wanders=True)))
        for index, habit in enumerate(_NEIGHBOURLY):
            number = len(self.members)
            self.members.append(
                Member(number, f"agent-{index}", habit, None, None, workspace=NEXT_DOOR)
            )

    def _add(
        self, habit: Habit, team: int | None, parent: int | None, *, wanders: bool = False
    ) -> Member:
        number = len(self.members)
        self.members.append(Member(number, f"agent-{number}", habit, team, parent, wanders))
        return self.members[-1]

    def those_who(self, *habits: Habit) -> list[Member]:
        return [member for member in self.members if member.habit in habits]

    def those_in(self, workspace: str) -> list[Member]:
        return [member for member in self.members if member.workspace == workspace]

    async def create(self, admins: Mapping[str, Client], recorder: Recorder, seed: int) -> None:
        recorder.add(
            Start(
                seed,
                prompt_agents=numbers_of(each for each in self.members if each.is_prompt),
                thinking_agents=numbers_of(self.those_who(Habit.THINKS)),
                deaf_agents=numbers_of(self.those_who(Habit.NEVER_READS)),
                neighbour_agents=numbers_of(self.those_in(NEXT_DOOR)),
                neighbour_channels=(NEIGHBOURS,),
            )
        )
        await self._create_below(None, admins, asyncio.Semaphore(_CALLS_AT_ONCE))
        for channel in range(NEIGHBOURS + 1):
            admin, invoked = admins[workspace_of(channel)], recorder.now()
            inside = [member for member in self.members if channel in member.channels]
            handles = [member.handle for member in inside]
            name = {ALL: "all", CLUB: "club", NEIGHBOURS: "all"}.get(channel, f"team-{channel}")
            if channel in (CLUB, NEIGHBOURS):
                created = await admin.create_channel(name, members=handles)
            else:
                anchor = self.members[_CHIEF if channel == ALL else channel]
                created = await admin.create_channel(name, anchor=anchor.handle, tree=True)
            await admin.update_members(created, subscribe=handles)
            self.channel_ids.append(created.id)
            fact: Fact
            for fact in "participates", "subscribed":
                agents = numbers_of(inside)
                recorder.add(Change(fact, agents, channel, True, invoked, recorder.now()))

    async def _create_below(
        self, parent: Member | None, admins: Mapping[str, Client], slots: asyncio.Semaphore
    ) -> None:
        async def create(member: Member) -> None:
            admin = admins[member.workspace]
            async with slots:
                await admin.create_agent(member.handle, parent=parent.handle if parent else "")
                await admin.set_grant(member.handle, "write")
                key = await admin.create_key(member.handle)
                member.key, member.key_id = key.secret, key.key_id
            await self._create_below(member, admins, slots)

        above = parent.number if parent else None
        await asyncio.gather(*(create(each) for each in self.members if each.parent == above))


def _habits(first: Iterable[Habit]) -> Iterator[Habit]:
    """Those, and then mostly listeners, which cost the least for each delivery."""
    return chain(first, [Habit.STUMBLES], cycle([Habit.TAKES_TURNS] + [Habit.LISTENS] * 5))
