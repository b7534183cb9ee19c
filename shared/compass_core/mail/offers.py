"""Chooses the next batch. It follows from its request and the time, so equal agents share it."""

import heapq
import math
import time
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
from compass_core.mail.records import EncodedMessage, LogPosition

# A channel's id, the positions waiting in it, and the last of those that was offered before.
Lane = tuple[str, Positions, int]

# A batch looks past so many. The sweeper settles them within a second.
_MOST_EXPIRED = 1_000


class Budget(NamedTuple):
    messages: int
    bytes: int


# Structs, which cost a fifth of a NamedTuple to make. A fan-out makes these for every agent.
class Capacity(Struct, frozen=True, gc=False):
    """How much more of one kind may be out unacked."""

    messages: int
    bytes: int
    nothing_out: bool


class Purpose(IntEnum):
    MAIL = auto()
    # The same, for an agent whose turns have failed lately.
    MAIL_AFTER_FAILURE = auto()
    # One message of a failed turn.
    RETRY = auto()
    # Pinned messages, in the place of delivers.
    PINS = auto()


class BatchRequest(Struct, frozen=True, gc=False):
    budget: Budget
    steers: tuple[Lane, ...]
    steer_capacity: Capacity
    delivers: tuple[Lane, ...]
    deliver_capacity: Capacity
    # Owed and not kept back for a turn, but in no lane above.
    beyond: int
    purpose: Purpose
    # The access version. No message may have been read before it.
    judged_at: int = 0


@dataclass(frozen=True, slots=True)
class BatchPart:
    """The steers, or the delivers, of an offer."""

    messages: list[EncodedMessage]
    # By message id: the location and size of each.
    out: dict[str, tuple[LogPosition, int]]
    size: int
    # For each channel drawn from: the last position taken, and those still waiting.
    lanes: list[tuple[str, int, Positions]]
    redelivered: set[str]


@dataclass(frozen=True, slots=True, eq=False)
class Offer:
    steers: BatchPart
    delivers: BatchPart
    remaining: int
    purpose: Purpose
    # The first deadline among its messages, in Unix seconds.
    good_until: float = math.inf

    def __bool__(self) -> bool:
        return bool(self.steers.messages or self.delivers.messages)


class MissingMessages(Exception):
    """Load these, and choose again."""

    def __init__(self, locations: list[LogPosition]) -> None:
        self.locations = locations


_NOTHING = BatchPart([], {}, 0, [], set())
NO_OFFER = Offer(_NOTHING, _NOTHING, 0, Purpose.MAIL)


def choose(
    request: BatchRequest, message_at: Callable[[LogPosition], EncodedMessage | None]
) -> Offer:
    def fresh_at(location: LogPosition) -> EncodedMessage | None:
        message = message_at(location)
        return message if message and message.access_version >= request.judged_at else None

    steers, steers_left = _fill_part(
        request.steers, request.budget, request.steer_capacity, True, fresh_at
    )
    left = Budget(request.budget.messages - len(steers.out), request.budget.bytes - steers.size)
    if steers_left and request.steer_capacity.messages > len(steers.out):
        left = Budget(0, 0)  # A small deliver must not pass a steer that did not fit.
    delivers, delivers_left = _fill_part(
        request.delivers, left, request.deliver_capacity, not steers.out, fresh_at
    )
    remaining = request.beyond + steers_left + delivers_left
    deadlines = (each.deadline for each in steers.messages + delivers.messages if each.deadline)
    return Offer(steers, delivers, remaining, request.purpose, min(deadlines, default=math.inf))


def _fill_part(
    lanes: tuple[Lane, ...],
    budget: Budget,
    capacity: Capacity,
    starts_batch: bool,
    message_at: Callable[[LogPosition], EncodedMessage | None],
) -> tuple[BatchPart, int]:
    """What fits from these lanes, and how many messages stay behind in them."""
    if not lanes:
        return _NOTHING, 0
    room = max(0, min(budget.messages, capacity.messages))
    most_bytes = min(budget.bytes, capacity.bytes)
    taken: dict[str, list[EncodedMessage]] = defaultdict(list)
    size, expired, now = 0, 0, time.time()
    locations = _in_rotation(lanes)
    while room and expired < _MOST_EXPIRED and (location := next(locations, None)):
        message = message_at(location)
        if message is None:
            wanted = [location, *islice(locations, room - 1 + expired)]
            raise MissingMessages([each for each in wanted if message_at(each) is None])
        if 0 < message.deadline <= now:
            expired += 1
            continue
        may_exceed = not taken and starts_batch and capacity.nothing_out
        if size + len(message.wire) > most_bytes and not may_exceed:
            break
        taken[location.channel_id].append(message)
        size += len(message.wire)
        room -= 1

    drawn = []
    redelivered: set[str] = set()
    for channel_id, waiting, offered_through in lanes:
        if messages := taken.get(channel_id):
            last = messages[-1].location.position
            drawn.append((channel_id, last, positions.without(waiting, ((0, last + 1),))))
            redelivered.update(
                message.message_id
                for message in messages
                if message.location.position <= offered_through
            )
    # A merge, unlike a sort, keeps each channel's own order whatever the timestamps say.
    messages = list(heapq.merge(*taken.values(), key=attrgetter("posted_at")))
    out = {message.message_id: (message.location, len(message.wire)) for message in messages}
    waiting_count = sum(positions.count(waiting) for _, waiting, _ in lanes)
    return BatchPart(messages, out, size, drawn, redelivered), waiting_count - len(
        messages
    ) - expired


def _in_rotation(lanes: tuple[Lane, ...]) -> Iterator[LogPosition]:
    """One from each channel in turn, so that a flood in one cannot starve the others."""
    for row in zip_longest(*(positions.each(waiting) for _, waiting, _ in lanes)):
        for lane, position in zip(lanes, row, strict=True):
            if position is not None:
                yield LogPosition(lane[0], position)
