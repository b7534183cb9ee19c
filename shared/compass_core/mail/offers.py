"""Chooses the next batch. It is a pure function of a Want, so equal agents share one answer."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum, auto
from itertools import islice, zip_longest
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

from compass_core.mail import positions
from compass_core.mail.positions import Positions
from compass_core.mail.records import Letter, Place

# A channel's id, the positions waiting in it, and the last of those that was offered before.
Lane = tuple[str, Positions, int]


class Budget(NamedTuple):
    messages: int
    bytes: int


# Structs, which cost a fifth of a NamedTuple to make. A fan-out makes these for every agent.
class Room(Struct, frozen=True, gc=False):
    """How much more of one kind may be out unacked."""

    messages: int
    bytes: int
    nothing_out: bool


class Purpose(IntEnum):
    MAIL = auto()
    # One message of a failed turn.
    RETRY = auto()
    # Pinned messages, in the place of delivers.
    PINS = auto()


class Want(Struct, frozen=True, gc=False):
    budget: Budget
    steers: tuple[Lane, ...]
    steer_room: Room
    delivers: tuple[Lane, ...]
    deliver_room: Room
    # Owed and not kept back for a turn, but in no lane above.
    beyond: int
    purpose: Purpose


@dataclass(frozen=True, slots=True)
class Share:
    """The steers, or the delivers, of an offer."""

    letters: list[Letter]
    # By message id: the place and size of each.
    out: dict[str, tuple[Place, int]]
    size: int
    # For each channel drawn from: the last position taken, and those still waiting.
    lanes: list[tuple[str, int, Positions]]
    redelivered: set[str]


@dataclass(frozen=True, slots=True, eq=False)
class Offer:
    steers: Share
    delivers: Share
    remaining: int
    purpose: Purpose

    def __bool__(self) -> bool:
        return bool(self.steers.letters or self.delivers.letters)


class MissingLetters(Exception):
    """Load these, and choose again."""

    def __init__(self, places: list[Place]) -> None:
        self.places = places


_NOTHING = Share([], {}, 0, [], set())
NO_OFFER = Offer(_NOTHING, _NOTHING, 0, Purpose.MAIL)


def choose(want: Want, letter_at: Callable[[Place], Letter | None]) -> Offer:
    steers, steers_left = _share(want.steers, want.budget, want.steer_room, True, letter_at)
    left = Budget(want.budget.messages - len(steers.out), want.budget.bytes - steers.size)
    if steers_left and want.steer_room.messages > len(steers.out):
        left = Budget(0, 0)  # A small deliver must not pass a steer that did not fit.
    delivers, delivers_left = _share(
        want.delivers, left, want.deliver_room, not steers.out, letter_at
    )
    return Offer(steers, delivers, want.beyond + steers_left + delivers_left, want.purpose)


def _share(
    lanes: tuple[Lane, ...],
    budget: Budget,
    room: Room,
    starts_batch: bool,
    letter_at: Callable[[Place], Letter | None],
) -> tuple[Share, int]:
    """What fits from these lanes, and how many messages stay behind in them."""
    if not lanes:
        return _NOTHING, 0
    places = list(islice(_in_rotation(lanes), max(0, min(budget.messages, room.messages))))
    most_bytes = min(budget.bytes, room.bytes)
    taken: dict[str, list[Letter]] = defaultdict(list)
    size = 0
    for index, place in enumerate(places):
        letter = letter_at(place)
        if letter is None:
            raise MissingLetters([each for each in places[index:] if letter_at(each) is None])
        may_exceed = index == 0 and starts_batch and room.nothing_out
        if size + len(letter.wire) > most_bytes and not may_exceed:
            break
        taken[place.channel_id].append(letter)
        size += len(letter.wire)

    drawn = []
    redelivered: set[str] = set()
    for channel_id, waiting, offered_through in lanes:
        if letters := taken.get(channel_id):
            last = letters[-1].place.position
            drawn.append((channel_id, last, positions.without(waiting, ((0, last + 1),))))
            redelivered.update(
                letter.message_id for letter in letters if letter.place.position <= offered_through
            )
    # A merge, unlike a sort, keeps each channel's own order whatever the timestamps say.
    letters = list(heapq.merge(*taken.values(), key=attrgetter("posted_at")))
    out = {letter.message_id: (letter.place, len(letter.wire)) for letter in letters}
    waiting_count = sum(positions.count(waiting) for _, waiting, _ in lanes)
    return Share(letters, out, size, drawn, redelivered), waiting_count - len(letters)


def _in_rotation(lanes: tuple[Lane, ...]) -> Iterator[Place]:
    """One from each channel in turn, so that a flood in one cannot starve the others."""
    for row in zip_longest(*(positions.each(waiting) for _, waiting, _ in lanes)):
        for lane, position in zip(lanes, row, strict=True):
            if position is not None:
                yield Place(lane[0], position)
