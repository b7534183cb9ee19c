"""The mail that one agent holds, and its memory of what its handler has and has not seen."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

from compass_client._mail import Batch, Delivery

# A repeat is an offer that crossed its ack, so it concerns the last turn or two.
_HANDLED_PER_GENERATION = 100
# Forgetting one only shows the handler a needless `redelivered`.
_MOST_UNSEEN = 2_000


class HeldMail:
    def __init__(self) -> None:
        self._steers: dict[str, Delivery] = {}
        self._delivers: dict[str, Delivery] = {}
        self._retries: set[str] = set()
        self._remaining = 0
        # The ids that the open turn has taken, in order, and whether each is to be acked.
        self._taken: dict[str, bool] = {}
        # Ids whose first offer came here and that no handler has been shown.
        self._unseen: dict[str, None] = {}
        self._handled: set[str] = set()
        self._handled_before: set[str] = set()

    @property
    def has_mail(self) -> bool:
        return bool(self._steers or self._delivers)

    def receive(self, batch: Batch) -> tuple[str, ...]:
        """Hold what is new. Returns the ids that were handled already and need another ack."""
        repeats = []
        for delivery in batch.deliveries:
            message_id = delivery.id
            if message_id in self._handled or message_id in self._handled_before:
                repeats.append(message_id)
                continue
            if message_id in self._taken:
                continue
            if not (delivery.redelivered or batch.retry):
                self._unseen[message_id] = None
            if batch.retry:
                self._retries.add(message_id)
            (self._steers if delivery.is_steer else self._delivers)[message_id] = delivery
        self._remaining = batch.remaining
        while len(self._unseen) > _MOST_UNSEEN:
            del self._unseen[next(iter(self._unseen))]
        return tuple(repeats)

    def take_batch(self, max_messages: int, max_bytes: int) -> tuple[list[Delivery], int]:
        """A turn's mail and how much remains. Only steers that it may yet read stay held."""
        held = [*self._steers.values(), *self._delivers.values()]
        batch, is_retry = held[:1], held[0].id in self._retries
        room = max_bytes - held[0].message.ByteSize()
        for delivery in held[1:max_messages]:
            room -= delivery.message.ByteSize()
            if room < 0 or (delivery.id in self._retries) != is_retry:
                break
            batch.append(delivery)
        self._taken = {delivery.id: True for delivery in batch}
        for message_id in (*self._taken, *self._retries):
            self._steers.pop(message_id, None)
        self._delivers.clear()
        self._retries.clear()
        return batch, self._remaining + len(held) - len(batch)

    def take_steers(self, most: int | None) -> list[Delivery]:
        fresh = (each for each in self._steers.values() if each.id not in self._retries)
        steers = list(islice(fresh, most))
        for steer in steers:
            del self._steers[steer.id]
            self._taken[steer.id] = True
        return steers

    def withhold_ack(self, message_id: str) -> None:
        """Nor does it count as handled, so the handler sees it again if it is offered again."""
        if message_id in self._taken:
            self._taken[message_id] = False

    def show(self, deliveries: Iterable[Delivery]) -> list[Delivery]:
        """As the handler should see them: an offer that the SDK itself dropped does not count."""
        shown = []
        for delivery in deliveries:
            is_new = delivery.id in self._unseen
            self._unseen.pop(delivery.id, None)
            needless = is_new and delivery.redelivered
            shown.append(replace(delivery, redelivered=False) if needless else delivery)
        return shown

    def finish_turn(self, *, handled: bool) -> tuple[str, ...]:
        """Returns the ids to ack."""
        taken = tuple(message_id for message_id, acked in self._taken.items() if acked)
        self._taken = {}
        if not handled:
            return ()
        if len(self._handled) >= _HANDLED_PER_GENERATION:
            self._handled_before, self._handled = self._handled, set()
        self._handled.update(taken)
        return taken

    def forget_held(self) -> None:
        """For when the server is about to offer it all again."""
        self._steers.clear()
        self._delivers.clear()
        self._retries.clear()
