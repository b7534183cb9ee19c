"""One agent's mail and turn, and the rules for what it may be handed now.

A mailbox holds positions, never bodies, so a backlog of any length costs the same. Listen keeps
one up to date for each attached agent; Fetch builds one for a single batch.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain

from cachetools import LRUCache

from compass_core.mail import positions
from compass_core.mail.offers import BatchRequest, Budget, Capacity, Offer, Purpose
from compass_core.mail.pending_mail import PendingMail, by_channel
from compass_core.mail.positions import Positions
from compass_core.mail.records import Audience, Inbox, LogPosition, Retry
from compass_core.mail.retries import next_batch
from compass_core.rules.jobs import Taker
from compass_core.settings import MIB

# Steers must reach an agent whose budget is used up, so they have a bound of their own.
_STEERS_OUT = Budget(1_000, 8 * MIB)
_NO_CAPACITY = Capacity(0, 0, False)
# A fan-out passes here once for each agent, and looking up an enum's member is slow.
_MAIL, _RETRY, _PINS = Purpose.MAIL, Purpose.RETRY, Purpose.PINS
# Thousands of agents may each have the same thousand messages out.
_POSITIONS_OF: LRUCache[tuple[str, ...], Mapping[str, Positions]] = LRUCache(32)


class Mailbox:
    __slots__ = (
        "backing_off",
        "budget",
        "counts_turns",
        "delivers",
        "has_failed",
        "heads",
        "heeded",
        "judged_at",
        "most_jobs",
        "paused",
        "pins",
        "queue_ids",
        "resting",
        "retries",
        "retrying",
        "snoozed",
        "steers",
        "turn_id",
        "turn_open",
        "unlisted_retries",
    )

    def __init__(self, budget: Budget, *, wants_pins: bool = False, most_jobs: int = 0) -> None:
        self.budget = budget
        self.most_jobs = min(most_jobs, budget.messages) or 1
        self.queue_ids: tuple[str, ...] = ()
        self.steers = PendingMail()
        self.delivers = PendingMail()
        # None once they have all been handed over.
        self.pins = PendingMail() if wants_pins else None
        # By channel: the position through which the steers and delivers are complete.
        self.heads: dict[str, int] = {}
        # The oldest access version at which its mail was judged.
        self.judged_at = 0
        self.turn_id: str | None = None
        self.turn_open = False
        self.paused = self.counts_turns = False
        # Unless it is None, only these channels' delivers start a turn. Others come along.
        self.heeded: set[str] | None = None
        # What turns left undone: those that are due, and those that are not yet.
        self.retries: list[Retry] = []
        self.resting: list[Retry] = []
        self.unlisted_retries = 0
        # What the agent has put off. It is no failure, and does not count as remaining.
        self.snoozed: Sequence[Retry] = ()
        # Delivers wait while those that are due go first, and while an ill agent backs off.
        self.retrying = False
        self.backing_off = False
        # Lately: some of its mail is to be tried again, or its last turn failed.
        self.has_failed = False

    def load(self, inbox: Inbox, handed: Mapping[str, Positions] = {}) -> None:
        """Take the database's view. `handed` is what was out when that view was asked for."""
        if not inbox.turn_open and (self.turn_open or inbox.turn_id != self.turn_id):
            # A turn ended elsewhere or lapsed, so everything unacked comes again.
            self.forget_out()
            handed = {}
        if handed and not _lists_all(inbox, self.out_positions()):
            may_be_owed = _may_be_owed(inbox)
            self.steers.forget_unowed(may_be_owed)
            self.delivers.forget_unowed(may_be_owed)
        self.turn_id, self.turn_open = inbox.turn_id, inbox.turn_open
        self.counts_turns = inbox.counts_turns
        self.paused, self.queue_ids = inbox.paused, inbox.queue_ids
        self.heeded = None if inbox.heeded_ids is None else set(inbox.heeded_ids)
        self.heads = {mail.channel_id: mail.head for mail in inbox.channels}
        self.steers.replace(((mail.channel_id, mail.steers) for mail in inbox.channels), handed)
        self.delivers.replace(((mail.channel_id, mail.delivers) for mail in inbox.channels), handed)
        if self.pins is not None:
            pinned = ((mail.channel_id, mail.pins) for mail in inbox.channels)
            self.pins.replace(pinned, by_channel(self.pins.out_locations()))
            self.pins = self.pins if self.pins.waiting else None
        self._load_retries(inbox, handed)

    def _load_retries(self, inbox: Inbox, handed: Mapping[str, Positions]) -> None:
        self.retries, self.resting, self.unlisted_retries = [], [], inbox.unlisted_retries
        self.snoozed, is_one_out = tuple(each for each in inbox.retries if each.is_put_off), False
        for retry in inbox.retries:
            if retry.is_put_off:
                continue
            if positions.contains(
                handed.get(retry.location.channel_id, ()), retry.location.position
            ):
                is_one_out = True
            else:
                (self.resting if retry.wait_seconds > 0 else self.retries).append(retry)
        self.has_failed = len(inbox.retries) > len(self.snoozed) or inbox.failures > 0
        self.backing_off = bool(inbox.retries) and inbox.backoff_seconds > 0
        # Once trying again has failed too, newer mail has its turn first.
        yields = inbox.failures > 1 and self._has_delivers_due()
        self.retrying = self.backing_off or is_one_out or (bool(self.retries) and not yields)

    def receive(self, channel_id: str, first: int, last: int, audience: Audience) -> bool:
        """Add a routed batch. False if it leaves a gap, which only a replay can fill."""
        head = self.heads.get(channel_id, -1)
        if head >= last:
            return True
        if audience.in_sweep_set:
            if head != first - 1:
                return False
            self.heads[channel_id] = last
        if audience.steers:
            self.steers.add(channel_id, audience.steers)
        if audience.delivers:
            self.delivers.add(channel_id, audience.delivers)
            if self.heeded is not None and not audience.in_sweep_set:  # So it is from a queue.
                self.heeded.add(channel_id)
        return True

    def request_batch(self) -> BatchRequest | None:
        """What may be handed over now, if anything. Pins go first, as context for any turn."""
        return (
            self.request_mail() if self.pins is None else self.request_pins(self.budget, alone=True)
        )

    def request_pins(self, budget: Budget, *, alone: bool) -> BatchRequest | None:
        if self.pins is None or self.paused:
            return None
        capacity = Capacity(*budget, nothing_out=alone)
        return BatchRequest(
            budget, (), _NO_CAPACITY, self.pins.lanes(), capacity, 0, _PINS, self.judged_at
        )

    def request_mail(self) -> BatchRequest | None:
        if self.paused:
            return None
        steers, delivers = self.steers, self.delivers
        if self.retrying and not (self.retries or self.backing_off or self.has_out()):
            self.retrying = False
        flowing = not (self.turn_open or self.retrying)
        if steers.waiting or (flowing and self._has_delivers_due()):
            beyond = sum(steers.unlisted.values()) if steers.unlisted else 0
            if self.has_failed and not self.turn_open:
                beyond += self._failed_count()
            if not (flowing or self.turn_open):
                beyond += delivers.count()
            elif flowing and delivers.unlisted:
                beyond += sum(delivers.unlisted.values())
            lanes = delivers.lanes() if flowing else ()
            if heeded := self.heeded:
                lanes = tuple(sorted(lanes, key=lambda lane: lane[0] not in heeded))
            return BatchRequest(
                self.budget,
                steers.lanes() if steers.waiting else (),
                steers.capacity(_STEERS_OUT) if steers.waiting else _NO_CAPACITY,
                lanes,
                delivers.capacity(self.budget),
                beyond,
                Purpose.MAIL_AFTER_FAILURE if self.has_failed else _MAIL,
                self.judged_at,
            )
        if self.retries and not (self.turn_open or self.backing_off or self.has_out()):
            return self._request_retry()
        return None

    def _has_delivers_due(self) -> bool:
        waiting = self.delivers.waiting
        return bool(waiting) if self.heeded is None else not self.heeded.isdisjoint(waiting)

    def _request_retry(self) -> BatchRequest:
        batch = next_batch(self.retries)
        steers, delivers = (
            tuple(
                (channel_id, some, some[-1][1])
                for channel_id, some in by_channel(
                    each.location for each in batch if each.is_steer == is_steer
                ).items()
            )
            for is_steer in (True, False)
        )
        capacity = Capacity(*self.budget, nothing_out=True)
        beyond = self._failed_count() - len(batch) + self.delivers.count()
        return BatchRequest(
            self.budget, steers, capacity, delivers, capacity, beyond, _RETRY, self.judged_at
        )

    def _failed_count(self) -> int:
        return len(self.retries) + len(self.resting) + self.unlisted_retries

    def hand_out(self, offer: Offer) -> None:
        if self.pins is not None and offer.purpose is _PINS:
            self.pins.hand_out(offer.delivers, from_waiting=True)
            self.pins = self.pins if self.pins.waiting else None
            return
        is_retry = offer.purpose is _RETRY
        if self.retries:
            self.retrying = True
        if is_retry:
            handed = {
                each.location for each in chain(offer.steers.messages, offer.delivers.messages)
            }
            self.retries = [each for each in self.retries if each.location not in handed]
        if offer.steers.out:
            self.steers.hand_out(offer.steers, not is_retry)
        if offer.delivers.out:
            self.delivers.hand_out(offer.delivers, not is_retry)

    def settle(self, message_ids: frozenset[str]) -> bool:
        """Note an ack. False if it names a message that is not out, and so may be waiting."""
        settled = self.delivers.settle(message_ids)
        if self.steers.out:
            settled += self.steers.settle(message_ids)
        return settled == len(message_ids)

    def begin_turn(self, turn_id: str) -> None:
        self.turn_id, self.turn_open = turn_id, True

    def end_turn(self) -> None:
        """After a turn that went well: whatever is still unacked waits again."""
        self.turn_open = False
        for pending in self.steers, self.delivers:
            if pending.out:
                pending.take_back()

    def lift_holds(self) -> None:
        """For a peek: let everything through that a turn, a pause or a failure keeps back."""
        self.turn_open = self.paused = self.retrying = False
        self.heeded = None
        failed, self.retries, self.resting = [*self.retries, *self.resting, *self.snoozed], [], []
        for retry in failed:
            pending = self.steers if retry.is_steer else self.delivers
            pending.add(retry.location.channel_id, positions.of([retry.location.position]))

    def forget_out(self) -> None:
        """So that the next `load` offers it again."""
        self.steers.forget_out()
        self.delivers.forget_out()

    def has_out(self) -> bool:
        return bool(self.delivers.out or self.steers.out)

    def has_handed(self, message_ids: frozenset[str]) -> bool:
        return self.delivers.out.keys() >= message_ids.difference(self.steers.out)

    def has_failed_mail(self) -> bool:
        return self.retrying or self._failed_count() > 0

    def has_waiting(self) -> bool:
        return bool(self.delivers.waiting or self.steers.waiting or self.retries or self.pins)

    def is_free(self) -> bool:
        """Whether it would start on a job at once."""
        is_held = self.paused or self.turn_open or self.backing_off
        return not (
            is_held
            or self.has_out()
            or self._has_delivers_due()
            or self.steers.waiting
            or self.retries
        )

    def as_taker(self, agent_id: str) -> Taker:
        return Taker(agent_id, self.queue_ids, self.most_jobs, self.has_failed)

    def ran_dry(self) -> bool:
        """Whether a channel has mail that was only counted, and none listed ahead of it."""
        return any(
            not pending.out and not pending.unlisted.keys() <= pending.waiting.keys()
            for pending in (self.steers, self.delivers)
        )

    def out_positions(self) -> Mapping[str, Positions]:
        if not (message_ids := (*self.steers.out, *self.delivers.out)):
            return {}
        if (found := _POSITIONS_OF.get(message_ids)) is None:
            found = by_channel(self.steers.out_locations() + self.delivers.out_locations())
            _POSITIONS_OF[message_ids] = found
        return found

    def offer_marks(self) -> list[tuple[str, int, int]]:
        """How far steers and delivers were offered, in each channel that has something out."""
        steers, delivers = self.steers.offered_through, self.delivers.offered_through
        return [
            (channel_id, steers.get(channel_id, 0), delivers.get(channel_id, 0))
            for channel_id in self.out_positions()
        ]


def _lists_all(inbox: Inbox, out: Mapping[str, Positions]) -> bool:
    listed = {
        mail.channel_id: positions.union(mail.steers.listed, mail.delivers.listed)
        for mail in inbox.channels
        if mail.channel_id in out
    }
    return not any(positions.without(some, listed.get(each, ())) for each, some in out.items())


def _may_be_owed(inbox: Inbox) -> Callable[[LogPosition], bool]:
    retries = {retry.location for retry in inbox.retries if not retry.is_put_off}
    channels = {mail.channel_id: (mail.steers, mail.delivers) for mail in inbox.channels}

    def may_be_owed(location: LogPosition) -> bool:
        return location in retries or any(
            positions.contains(owed.listed, location.position)
            or (owed.unlisted and location.position >= owed.listed[-1][1])
            for owed in channels.get(location.channel_id, ())
        )

    return may_be_owed
