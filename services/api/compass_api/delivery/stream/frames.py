"""Builds one frame of mail for the readers of a stream."""

import time
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from operator import attrgetter
from typing import ClassVar

from compass import tracing
from compass.v1 import delivery_pb2 as pb
from compass_api.delivery.deliveries import remaining_after
from compass_api.delivery.fanout.message_cache import MessageCache
from compass_api.delivery.fanout.reader import Reader
from compass_api.observe import metrics
from compass_core.mail.offers import BatchRequest, MissingMessages, Offer, Purpose
from compass_core.mail.records import EncodedMessage, LogPosition
from compass_core.observe import logs, spans
from compass_core.settings import MIB

# With one more batch it stays under the 4 MiB that gRPC clients accept.
_FULL_BYTES = MIB
# Pairs of an agent and a message. The node does nothing else while it makes a frame.
_FULL_DELIVERIES = 200_000
_MOST_MISSING = 2_000

# An offer, the slots that get it, whether any is a worker of a queue, and whether a limit counts
# their turns.
_Batch = tuple[Offer, list[int], bool, bool]

_COUNTS_TURNS = attrgetter("mailbox.counts_turns")
_QUEUE_IDS = attrgetter("mailbox.queue_ids")
_PINS = Purpose.PINS
_STEERS, _DELIVERS = metrics.FANOUT.steers, metrics.FANOUT.delivers


def count_offer(
    workspace_id: str,
    offer: Offer,
    recipients: int,
    online_at: float,
    free_at: float,
    handed_back: int = 0,
) -> None:
    """Record a hand-over to agents that came online, and were last busy, at these Unix times."""
    now = time.time()
    if offer.steers.messages:
        _STEERS.count(offer.steers, recipients, online_at, now, workspace_id)
    if offer.delivers.messages:
        _DELIVERS.count(offer.delivers, recipients, free_at, now, workspace_id, handed_back)


def is_traced() -> bool:
    return logs.is_tracing() or tracing.is_configured()


def trace_offer(offer: Offer, agent_ids: list[str]) -> None:
    for kind, part in ("steer", offer.steers), ("deliver", offer.delivers):
        if logs.is_tracing():
            logs.trace("handed over", part.out, kind=kind, agent_ids=agent_ids)
        more: dict[str, str | int] = {"compass.kind": kind, "compass.recipients": len(agent_ids)}
        if len(agent_ids) == 1:
            more["compass.agent.id"] = agent_ids[0]
        spans.record("hand-over", part.messages, more=more)


@lru_cache(maxsize=1_024)
def _numbering(number: int) -> bytes:
    return pb.ListenResponse(frame=number).SerializeToString()


class MailFrame:
    # The offers and slots of the node's newest frame, and the bytes of its mail. The streams of a
    # fan-out come one after another, mostly with the same.
    _newest: ClassVar[tuple[list[_Batch], bytes]] = [], b""

    def __init__(self, cache: MessageCache, loaded: Mapping[LogPosition, EncodedMessage]) -> None:
        self._cache = cache
        self._loaded = loaded
        # An offer, or None where messages are missing, and who gets it.
        self._batches: dict[BatchRequest, tuple[Offer | None, list[Reader]]] = {}
        self._last: tuple[BatchRequest, Offer | None, list[Reader]] | None = None
        self._indexes: dict[str, int] = {}
        self._wires: list[bytes] = []
        self._size = self._deliveries = 0
        # By workspace: the messages to load for `blocked`.
        self.missing: dict[str, dict[LogPosition, None]] = defaultdict(dict)
        self.blocked: list[Reader] = []

    @property
    def has_mail(self) -> bool:
        return bool(self._wires)

    @property
    def is_full(self) -> bool:
        return self._size >= _FULL_BYTES or self._deliveries >= _FULL_DELIVERIES

    def add(self, reader: Reader, request: BatchRequest) -> bool:
        """Hand the reader its next batch. Returns whether it may have another after this one."""
        # Neighbours mostly want the same, and comparing is cheaper than hashing.
        if self._last is None or request != self._last[0]:
            if (batch := self._batches.get(request)) is None:
                batch = self._batches[request] = self._choose(reader.workspace_id, request), []
            self._last = request, *batch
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

    def _choose(self, workspace_id: str, request: BatchRequest) -> Offer | None:
        try:
            offer = self._cache.choose(request, self._loaded)
        except MissingMessages as missing:
            if len(self.missing[workspace_id]) < _MOST_MISSING:
                self.missing[workspace_id].update(dict.fromkeys(missing.locations))
            return None
        for message in offer.steers.messages + offer.delivers.messages:
            self._size += 4  # Its index in the batch.
            if message.message_id not in self._indexes:
                self._indexes[message.message_id] = len(self._wires)
                self._wires.append(message.wire)
                self._size += len(message.wire)
        return offer

    def serialise(self, number: int) -> bytes:
        """The bytes of a ListenResponse."""
        batches = []
        for offer, readers in self._batches.values():
            if offer is None or not readers:
                continue
            has_worker = any(map(_QUEUE_IDS, readers))
            if any(map(_COUNTS_TURNS, readers)):
                for counts in False, True:
                    if slots := [each.slot for each in readers if _COUNTS_TURNS(each) == counts]:
                        batches.append((offer, slots, has_worker, counts))
            else:
                batches.append((offer, [reader.slot for reader in readers], has_worker, False))
            if offer.purpose is not _PINS:
                first, repeats = readers[0], offer.delivers.redelivered
                back = sum(each.take_handed_back(repeats) for each in readers) if repeats else 0
                count_offer(
                    first.workspace_id, offer, len(readers), first.online_at, first.free_at, back
                )
                if is_traced():
                    trace_offer(offer, [reader.caller.id for reader in readers])
        if batches != MailFrame._newest[0]:
            MailFrame._newest = batches, self._mail_bytes(batches)
        return _numbering(number) + MailFrame._newest[1]

    def _mail_bytes(self, batches: list[_Batch]) -> bytes:
        response = pb.ListenResponse()
        index = self._indexes.__getitem__
        for offer, slots, has_worker, counts_turns in batches:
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
                    begin_first=counts_turns or offer.purpose is not Purpose.MAIL,
                    size=steers.size + delivers.size,
                    ack_at_once=has_worker,
                )
        return b"".join([response.SerializeToString(), *self._wires])
