"""What an agent is handed, and how it is read off the wire."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import chain
from operator import attrgetter
from typing import Any, Generic

from typing_extensions import TypeVar

from compass import tracing
from compass.names import author_name
from compass.v1 import comms_pb2, delivery_pb2
from compass_client._content import data_of, text_of
from compass_client._files import File, FileReader

# A parameter, since an `Agent` has a `Client`, which makes batches.
AgentT = TypeVar("AgentT", default=Any)

_HAS_FILES = attrgetter("_has_files")


# Not frozen, which would make it five times as slow to build.
@dataclass(slots=True)
class Delivery:
    """One message for an agent. Agents on a stream share it, so leave it unchanged."""

    id: str
    message: comms_pb2.Message
    channel_name: str
    topic_name: str
    is_steer: bool
    redelivered: bool
    # A delivery with files is not shared, since each agent reads them with its own key.
    _has_files: bool = field(default=False, repr=False, compare=False)
    _reader: FileReader | None = field(default=None, repr=False, compare=False)
    _text: str | None = field(default=None, init=False, repr=False, compare=False)

    @property
    def author(self) -> str:
        """The bare handle, which an agent may share with a person."""
        return self.message.author_handle

    @property
    def author_name(self) -> str:
        """A person's handle, or an agent's `owner/name`."""
        return author_name(self.message)

    @property
    def text(self) -> str:
        if (text := self._text) is None:
            text = self._text = text_of(self.message)
        return text

    @property
    def is_answer(self) -> bool:
        """It is a reply to a request of this agent's, which no wait took."""
        return self.message.is_answer

    @property
    def is_job(self) -> bool:
        """It is from a queue, and no other worker has it."""
        return self.message.is_job

    @property
    def deadline(self) -> datetime | None:
        """From then on it is handed to nobody."""
        unix_ms = self.message.deadline_unix_ms
        return datetime.fromtimestamp(unix_ms / 1000, UTC) if unix_ms else None

    @property
    def trace_context(self) -> dict[str, str]:
        """The W3C headers `traceparent` and `tracestate` of its post, as far as it has them."""
        return tracing.headers(self.message.trace)

    @property
    def data(self) -> Any:
        """A new copy each time, or None."""
        return data_of(self.message)

    @property
    def files(self) -> list[File]:
        return self._reader.files_of(self.message) if self._reader else []


@dataclass(frozen=True, slots=True)
class Batch(Generic[AgentT]):
    """The same deliveries, steers first, for each of `agents` (none, from `Client.fetch`)."""

    agents: Sequence[AgentT]
    deliveries: Sequence[Delivery]
    # How many more messages each agent is owed.
    remaining: int
    # The one message was in a failed turn.
    retry: bool
    # Pinned messages, for a reader that asked. They are context, and need no ack.
    pins: Sequence[Delivery] = ()
    # The agents have failed lately, so their turns must be on record.
    _begin_first: bool = field(default=False, repr=False, compare=False)
    # No less than the bytes of its messages.
    _size: int = field(default=0, repr=False, compare=False)
    # Their next job waits for its ack.
    _is_for_worker: bool = field(default=False, repr=False, compare=False)
    # The ids that an ack must leave out. Copies made by `replace` share it.
    _rejected: dict[AgentT, set[str]] = field(default_factory=dict, repr=False, compare=False)


def read_by(reader: FileReader, batch: Batch[AgentT]) -> Batch[AgentT]:
    """The same batch, unless it has files, which are then read with that client's key."""

    def bound(deliveries: Sequence[Delivery]) -> tuple[Delivery, ...]:
        return tuple(replace(d, _reader=reader) if d._has_files else d for d in deliveries)

    if not has_files(batch):
        return batch
    return replace(batch, deliveries=bound(batch.deliveries), pins=bound(batch.pins))


def has_files(batch: Batch[AgentT]) -> bool:
    return any(map(_HAS_FILES, chain(batch.deliveries, batch.pins)))


def fetched_batch(response: delivery_pb2.FetchResponse) -> Batch:
    deliveries: list[Delivery] = []
    pins: list[Delivery] = []
    for each, delivery in zip(response.deliveries, _delivers(response.deliveries), strict=True):
        delivery.is_steer = each.kind == delivery_pb2.DELIVERY_KIND_STEER
        delivery.redelivered = each.redelivered
        (pins if each.kind == delivery_pb2.DELIVERY_KIND_PIN else deliveries).append(delivery)
    return Batch((), tuple(deliveries), response.remaining, retry=False, pins=tuple(pins))


def batches_of(
    frame: delivery_pb2.ListenResponse, agents: Mapping[int, AgentT]
) -> Iterator[Batch[AgentT]]:
    """Each envelope is decoded once per frame, however many agents get it."""
    # Slices, because stepping through a repeated field takes twice as long.
    deliver_at = _delivers(frame.envelopes[:]).__getitem__
    variants: dict[tuple[int, bool, bool], Delivery] = {}

    def variant(index: int, is_steer: bool, is_repeat: bool) -> Delivery:
        if (kind := (index, is_steer, is_repeat)) not in variants:
            variants[kind] = replace(deliver_at(index), is_steer=is_steer, redelivered=is_repeat)
        return variants[kind]

    for batch in frame.batches[:]:
        steers, delivers, repeats = batch.steers[:], batch.delivers[:], set(batch.redelivered[:])
        if steers or repeats:
            deliveries = tuple(
                variant(index, is_steer, index in repeats)
                for is_steer, indexes in ((True, steers), (False, delivers))
                for index in indexes
            )
        else:
            deliveries = tuple(map(deliver_at, delivers))
        recipients = tuple(filter(None, map(agents.get, batch.slots[:])))
        pins = tuple(map(deliver_at, batch.pins[:]))
        if recipients and (deliveries or pins):
            about = batch.remaining, batch.retry, pins, batch.begin_first, batch.size
            yield Batch(recipients, deliveries, *about, batch.ack_at_once)


def _delivers(envelopes: Iterable[delivery_pb2.Envelope | delivery_pb2.Delivery]) -> list[Delivery]:
    """Each as a first offer that steers nobody."""
    deliveries = []
    for each in envelopes:
        message = each.message
        delivery = Delivery(message.id, message, each.channel_name, each.topic_name, False, False)
        if len(blocks := message.blocks) == 1 and (text := blocks[0].text):
            delivery._text = text
        else:
            delivery._has_files = any(block.HasField("file") for block in blocks)
        deliveries.append(delivery)
    return deliveries
