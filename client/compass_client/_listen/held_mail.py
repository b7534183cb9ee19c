"""The mail that one agent holds, and its memory of what its handler has and has not seen."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from time import time

from compass_client._listen.send_queue import is_ack_awaited
from compass_client._mail import Batch, Delivery

# A repeat is an offer that crossed its ack, so it concerns the last turn or two.
_HANDLED_PER_GENERATION = 100
# Forgetting one only shows the handler a needless `redelivered`.
_MOST_UNSEEN = 2_000


class Parcel:
    """A batch, sorted once for all the agents that get it."""

    __slots__ = ("batch", "deadlines", "delivers", "is_new", "steers")

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.steers: dict[str, Delivery] = {}
        self.delivers: dict[str, Delivery] = {}
        self.deadlines: dict[str, float] = {}
        self.is_new = not batch.retry
        for delivery in batch.deliveries:
            (self.steers if delivery.is_steer else self.delivers)[delivery.id] = delivery
            if delivery.redelivered:
                self.is_new = False
            # Compass sends nothing that has expired, so one that seems so shows a wrong clock here.
            if (unix_ms := delivery.message.deadline_unix_ms) and unix_ms / 1000 > time():
                self.deadlines[delivery.id] = unix_ms / 1000


class HeldMail:
    """In the usual case no step of it loops over messages in Python, since each agent has one."""

    def __init__(self) -> None:
        self._steers: dict[str, Delivery] = {}
        self._delivers: dict[str, Delivery] = {}
        self._retries: set[str] = set()
        self._deadlines: dict[str, float] = {}
        # No less than the size of what is held.
        self._size = 0
        self._has_repeats = False
        self._has_failed_lately = self._is_worker = False
        self._remaining = 0
        # What the turn has taken, in order, and those of them that it is not to ack.
        self._taken: dict[str, Delivery] = {}
        self._withheld: set[str] = set()
        # The answers to its requests, which it acks too, though it was not handed them as mail.
        self._answers: set[str] = set()
        # Ids whose first offer came here and was dropped before any handler saw it.
        self._unseen: dict[str, None] = {}
        self._handled: set[str] = set()
        self._handled_before: set[str] = set()
        # Of the batch that was taken last: how many more were waiting, its size at most, and
        # whether its turn must be on record before a handler, which it may kill, sees it.
        self.remaining = self._taken_size = 0
        self.is_suspect = False

    def has_mail(self) -> bool:
        return bool(self._steers or self._delivers)

    @property
    def taken_ids(self) -> tuple[str, ...]:
        return tuple(self._taken)

    def receive(self, parcel: Parcel) -> tuple[str, ...]:
        """Hold what is new. Returns the ids that were handled already and need another ack."""
        batch, delivers = parcel.batch, parcel.delivers
        self._remaining, self._has_failed_lately = batch.remaining, batch._begin_first
        self._size += batch._size
        self._is_worker = batch._is_for_worker
        if parcel.deadlines:
            self._deadlines |= parcel.deadlines
        if (
            parcel.is_new
            and not (parcel.steers or self._taken or self._unseen)
            and self._handled.isdisjoint(delivers)
            and self._handled_before.isdisjoint(delivers)
        ):
            self._delivers |= delivers
            return ()
        repeats = []
        for delivery in batch.deliveries:
            if delivery.id in self._handled or delivery.id in self._handled_before:
                repeats.append(delivery.id)
            elif delivery.id not in self._taken and delivery.id not in self._answers:
                self._hold(delivery, batch.retry)
        return tuple(repeats)

    def _hold(self, delivery: Delivery, is_retry: bool) -> None:
        message_id = delivery.id
        if message_id in self._unseen:
            # An offer that the SDK itself dropped does not count.
            del self._unseen[message_id]
            delivery = replace(delivery, redelivered=False)
        if is_retry:
            self._retries.add(message_id)
        self._has_repeats |= is_retry or delivery.redelivered
        (self._steers if delivery.is_steer else self._delivers).setdefault(message_id, delivery)

    def _drop_expired(self) -> None:
        """With no ack, since no handler has seen it. Compass settles it."""
        deadlines, self._deadlines, now = self._deadlines, {}, time()
        for message_id, deadline in deadlines.items():
            if deadline <= now:
                self._drop(message_id)
            elif message_id in self._steers or message_id in self._delivers:
                self._deadlines[message_id] = deadline

    def _drop(self, message_id: str) -> None:
        self._steers.pop(message_id, None)
        self._delivers.pop(message_id, None)
        self._retries.discard(message_id)

    def take_batch(self, max_messages: int, max_bytes: int) -> list[Delivery]:
        """A turn's mail, steers first, if there is any. The rest stays held."""
        if self._deadlines:
            self._drop_expired()
        if not (held := self._steers | self._delivers if self._steers else self._delivers):
            return []
        self.is_suspect = self._has_repeats or self._has_failed_lately
        self._taken_size = self._size
        if len(held) <= max_messages and self._size <= max_bytes and not self._retries:
            self._taken, self._delivers = held, {}
            self._steers.clear()
            self._size, self._has_repeats = 0, False
            self.remaining = self._remaining
        else:
            count = len(held)
            self._taken = self._first_of(list(held.values()), max_messages, max_bytes)
            for message_id in self._taken:
                self._drop(message_id)
            if not self.has_mail():
                self.forget_held()
            self.remaining = self._remaining + count - len(self._taken)
        return list(self._taken.values())

    def _first_of(
        self, held: list[Delivery], max_messages: int, max_bytes: int
    ) -> dict[str, Delivery]:
        first = held[0]
        batch, is_retry = {first.id: first}, first.id in self._retries
        room = max_bytes - first.message.ByteSize()
        for delivery in held[1:max_messages]:
            room -= delivery.message.ByteSize()
            if room < 0 or (delivery.id in self._retries) != is_retry:
                break
            batch[delivery.id] = delivery
        return batch

    def take_steers(self, most: int | None) -> list[Delivery]:
        self._drop_expired()
        fresh = (each for each in self._steers.values() if each.id not in self._retries)
        steers = list(islice(fresh, most))
        for steer in steers:
            self._taken[steer.id] = self._steers.pop(steer.id)
        return steers

    def take_answers(self, message_ids: Iterable[str]) -> None:
        for message_id in message_ids:
            self._drop(message_id)
            self._answers.add(message_id)

    def withhold_ack(self, message_id: str) -> None:
        """Nor does it count as handled, so the handler sees it again if it is offered again."""
        if message_id in self._taken:
            self._withheld.add(message_id)

    def finish_turn(self, *, handled: bool, failed: bool = False) -> tuple[str, ...]:
        """Returns the ids to ack."""
        taken, self._taken = self._taken, {}
        while self._withheld:
            del taken[self._withheld.pop()]
        acks = tuple(taken) if handled else ()
        if self._answers:
            # A turn that fails is run again, and must not find them among its jobs.
            acks += tuple(self._answers.difference(acks)) if handled or failed else ()
            self._answers.clear()
        if len(self._handled) >= _HANDLED_PER_GENERATION:
            self._handled_before, self._handled = self._handled, set()
        self._handled.update(acks)
        return acks

    def is_ack_awaited(self, count: int, max_messages: int, max_bytes: int) -> bool:
        """Whether more mail may be waiting for the ack of the batch that was taken last."""
        return (
            self._is_worker
            or 4 * self._taken_size >= max_bytes
            or is_ack_awaited(count, self.remaining, max_messages)
        )

    def forget_held(self) -> None:
        """For when the server is about to offer it all again."""
        for delivery in (self._steers | self._delivers).values():
            if not delivery.redelivered:
                self._unseen[delivery.id] = None
        while len(self._unseen) > _MOST_UNSEEN:
            del self._unseen[next(iter(self._unseen))]
        self._steers, self._delivers = {}, {}
        self._retries.clear()
        self._deadlines.clear()
        self._size, self._has_repeats = 0, False
