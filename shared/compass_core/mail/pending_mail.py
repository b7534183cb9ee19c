"""One kind of mail for one agent: what waits, and what is out unacked."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from compass_core.mail import positions
from compass_core.mail.offers import BatchPart, Budget, Capacity, Lane
from compass_core.mail.positions import Positions
from compass_core.mail.records import MOST_RANGES, LogPosition, Owed

_NOTHING_OUT: Mapping[str, tuple[LogPosition, int]] = {}


class PendingMail:
    __slots__ = ("offered_through", "out", "out_bytes", "unlisted", "waiting")

    def __init__(self) -> None:
        # By channel, in the order to serve them.
        self.waiting: dict[str, Positions] = {}
        self.unlisted: dict[str, int] = {}
        self.offered_through: dict[str, int] = {}
        # By message id, oldest first. It is never changed in place, as agents share one batch's.
        self.out = _NOTHING_OUT
        self.out_bytes = 0

    def add(self, channel_id: str, routed: Positions) -> None:
        waiting = self.waiting.get(channel_id, ())
        if channel_id in self.unlisted or len(waiting) >= MOST_RANGES:
            self.unlisted[channel_id] = self.unlisted.get(channel_id, 0) + positions.count(routed)
        else:
            self.waiting[channel_id] = positions.union(waiting, routed) if waiting else routed

    def replace(self, owed: Iterable[tuple[str, Owed]], handed: Mapping[str, Positions]) -> None:
        """Start over from the database's view, leaving out what has been handed over."""
        self.waiting.clear()
        self.unlisted.clear()
        for channel_id, mail in owed:
            if waiting := positions.without(mail.listed, handed.get(channel_id, ())):
                self.waiting[channel_id] = waiting
            if mail.unlisted:
                self.unlisted[channel_id] = mail.unlisted
            if mail.offered_through > self.offered_through.get(channel_id, 0):
                self.offered_through[channel_id] = mail.offered_through

    def forget_unowed(self, is_owed: Callable[[LogPosition], bool]) -> None:
        """Free the budget of what was acked by another route, forfeited or is now withheld."""
        if gone := {id for id, (location, _) in self.out.items() if not is_owed(location)}:
            self._drop(gone)

    def lanes(self) -> tuple[Lane, ...]:
        lanes = []
        for channel_id, waiting in self.waiting.items():
            offered = self.offered_through.get(channel_id, 0)
            # A mark below the waiting mail changes nothing, and would set equal agents apart.
            lanes.append((channel_id, waiting, offered if offered >= waiting[0][0] else 0))
        return tuple(lanes)

    def capacity(self, most: Budget) -> Capacity:
        return Capacity(most.messages - len(self.out), most.bytes - self.out_bytes, not self.out)

    def count(self) -> int:
        return sum(map(positions.count, self.waiting.values())) + sum(self.unlisted.values())

    def hand_out(self, part: BatchPart, from_waiting: bool) -> None:
        self.out = {**self.out, **part.out} if self.out else part.out or _NOTHING_OUT
        self.out_bytes += part.size
        for channel_id, last, left in part.lanes if from_waiting else ():
            del self.waiting[channel_id]
            if left:
                self.waiting[channel_id] = left
            if last > self.offered_through.get(channel_id, 0):
                self.offered_through[channel_id] = last

    def settle(self, message_ids: frozenset[str]) -> int:
        """Forget those that are out, and return how many were."""
        if message_ids.issuperset(self.out):
            settled = len(self.out)
            self.forget_out()
            return settled
        if known := self.out.keys() & message_ids:
            self._drop(known)
        return len(known)

    def _drop(self, message_ids: set[str]) -> None:
        self.out = left = dict(self.out)
        for message_id in message_ids:
            self.out_bytes -= left.pop(message_id)[1]

    def take_back(self) -> None:
        """Make what is out wait again."""
        for channel_id, again in by_channel(self.out_locations()).items():
            self.waiting[channel_id] = positions.union(again, self.waiting.get(channel_id, ()))
        self.forget_out()

    def forget_out(self) -> None:
        self.out = _NOTHING_OUT
        self.out_bytes = 0

    def out_locations(self) -> list[LogPosition]:
        return [location for location, _ in self.out.values()]


def by_channel(locations: Iterable[LogPosition]) -> dict[str, Positions]:
    grouped = defaultdict(list)
    for channel_id, position in locations:
        grouped[channel_id].append(position)
    return {channel_id: positions.of(listed) for channel_id, listed in grouped.items()}
