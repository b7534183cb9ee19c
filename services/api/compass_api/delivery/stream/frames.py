"""Builds one frame of mail for the readers of a stream."""

import time
from collections import defaultdict
from collections.abc import Mapping

from compass.v1 import delivery_pb2 as pb
from compass_api.delivery.deliveries import remaining_after
from compass_api.delivery.fanout.message_cache import Letters
from compass_api.delivery.fanout.reader import Reader
from compass_api.observe import metrics
from compass_core.mail.offers import MissingLetters, Offer, Purpose, Want
from compass_core.mail.records import Letter, Place
from compass_core.observe import logs
from compass_core.settings import MIB

# With one more batch it stays under the 4 MiB that gRPC clients accept.
_FULL_BYTES = MIB
# Pairs of an agent and a message. The node does nothing else while it makes a frame.
_FULL_DELIVERIES = 200_000
_MOST_MISSING = 2_000

_PINS = Purpose.PINS
_STEERS, _DELIVERS = metrics.FANOUT.steers, metrics.FANOUT.delivers


def count_offer(
    workspace_id: str, offer: Offer, recipients: int, online_at: float, free_at: float
) -> None:
    """Record a hand-over to agents that came online, and were last busy, at these Unix times."""
    now = time.time()
    if offer.steers.letters:
        _STEERS.count(offer.steers, recipients, online_at, now, workspace_id)
    if offer.delivers.letters:
        _DELIVERS.count(offer.delivers, recipients, free_at, now, workspace_id)


def trace_offer(offer: Offer, agent_ids: list[str]) -> None:
    for kind, share in ("steer", offer.steers), ("deliver", offer.delivers):
        logs.trace("handed over", share.out, kind=kind, agent_ids=agent_ids)


class MailFrame:
    def __init__(self, letters: Letters, loaded: Mapping[Place, Letter]) -> None:
        self._letters = letters
        self._loaded = loaded
        # An offer, or None where letters are missing, and who gets it.
        self._batches: dict[Want, tuple[Offer | None, list[Reader]]] = {}
        self._last: tuple[Want, Offer | None, list[Reader]] | None = None
        self._indexes: dict[str, int] = {}
        self._wires: list[bytes] = []
        self._size = self._deliveries = 0
        # By workspace: the letters to load for `blocked`.
        self.missing: dict[str, dict[Place, None]] = defaultdict(dict)
        self.blocked: list[Reader] = []

    @property
    def has_mail(self) -> bool:
        return bool(self._wires)

    @property
    def is_full(self) -> bool:
        return self._size >= _FULL_BYTES or self._deliveries >= _FULL_DELIVERIES

    def add(self, reader: Reader, want: Want) -> bool:
        """Hand the reader its next batch. Returns whether it may have another after this one."""
        # Neighbours mostly want the same, and comparing is cheaper than hashing.
        if self._last is None or want != self._last[0]:
            if (batch := self._batches.get(want)) is None:
                batch = self._batches[want] = self._choose(reader.hub.workspace_id, want), []
            self._last = want, *batch
        _, offer, readers = self._last
        if offer is None:
            self.blocked.append(reader)
        elif offer.delivers.out or offer.steers.out:
            reader.mailbox.hand_out(offer)
            readers.append(reader)
            self._deliveries += len(offer.delivers.out) + len(offer.steers.out)
            return offer.remaining > 0 or offer.purpose is _PINS
        else:
            reader.is_full = True
        return False

    def _choose(self, workspace_id: str, want: Want) -> Offer | None:
        try:
            offer = self._letters.choose(want, self._loaded)
        except MissingLetters as missing:
            if len(self.missing[workspace_id]) < _MOST_MISSING:
                self.missing[workspace_id].update(dict.fromkeys(missing.places))
            return None
        for letter in offer.steers.letters + offer.delivers.letters:
            self._size += 4  # Its index in the batch.
            if letter.message_id not in self._indexes:
                self._indexes[letter.message_id] = len(self._wires)
                self._wires.append(letter.wire)
                self._size += len(letter.wire)
        return offer

    def serialise(self, number: int) -> bytes:
        """The bytes of a ListenResponse."""
        batches = []
        for offer, readers in self._batches.values():
            if offer is None or not readers:
                continue
            batches.append((offer, [reader.slot for reader in readers]))
            if offer.purpose is not _PINS:
                first = readers[0]
                count_offer(
                    first.hub.workspace_id, offer, len(readers), first.online_at, first.free_at
                )
                if logs.is_tracing():
                    trace_offer(offer, [reader.caller.id for reader in readers])
        # The streams of a fan-out come one after another, mostly with the same mail.
        if batches != self._letters.last_frame[0]:
            self._letters.last_frame = batches, self._mail_bytes(batches)
        return pb.ListenResponse(frame=number).SerializeToString() + self._letters.last_frame[1]

    def _mail_bytes(self, batches: list[tuple[Offer, list[int]]]) -> bytes:
        response = pb.ListenResponse()
        index = self._indexes.__getitem__
        for offer, slots in batches:
            steers, delivers = offer.steers, offer.delivers
            if offer.purpose is _PINS:
                response.batches.add(slots=slots, pins=map(index, delivers.out))
            else:
                response.batches.add(
                    slots=slots,
                    steers=map(index, steers.out),
                    delivers=map(index, delivers.out),
                    redelivered=map(index, steers.redelivered | delivers.redelivered),
                    remaining=remaining_after(offer),
                    retry=offer.purpose is Purpose.RETRY,
                )
        return b"".join([response.SerializeToString(), *self._wires])
