"""What an agent is handed, and how it is read off the wire."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic

from typing_extensions import TypeVar

from compass.names import author_name
from compass.v1 import comms_pb2, delivery_pb2
from compass_client._content import text_of

# A parameter, since an `Agent` has a `Client`, which makes batches.
AgentT = TypeVar("AgentT", default=Any)


@dataclass(frozen=True, slots=True)
class Delivery:
    """One message for an agent. Agents on a stream share it, so leave `message` unchanged."""

    id: str
    message: comms_pb2.Message
    channel_name: str
    topic_name: str
    is_steer: bool
    redelivered: bool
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
            object.__setattr__(self, "_text", text := text_of(self.message))
        return text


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
    # The ids that an ack must leave out. Copies made by `replace` share it.
    _rejected: dict[AgentT, set[str]] = field(default_factory=dict, repr=False, compare=False)


def fetched_batch(response: delivery_pb2.FetchResponse) -> Batch:
    deliveries: list[Delivery] = []
    pins: list[Delivery] = []
    for each in response.deliveries:
        delivery = _delivery(each, each.kind == delivery_pb2.DELIVERY_KIND_STEER, each.redelivered)
        (pins if each.kind == delivery_pb2.DELIVERY_KIND_PIN else deliveries).append(delivery)
    return Batch((), tuple(deliveries), response.remaining, retry=False, pins=tuple(pins))


def batches_of(
    frame: delivery_pb2.ListenResponse, agents: Mapping[int, AgentT]
) -> Iterator[Batch[AgentT]]:
    """Each envelope is decoded once per frame, however many agents get it."""
    # Slices, because stepping through a repeated field takes twice as long.
    envelopes = frame.envelopes[:]
    decoded: dict[tuple[int, bool, bool], Delivery] = {}
    for batch in frame.batches[:]:
        repeats = set(batch.redelivered[:])
        deliveries = []
        for is_steer, indexes in ((True, batch.steers[:]), (False, batch.delivers[:])):
            for index in indexes:
                is_repeat = index in repeats
                variant = index, is_steer, is_repeat
                if (delivery := decoded.get(variant)) is None:
                    delivery = decoded[variant] = _delivery(envelopes[index], is_steer, is_repeat)
                deliveries.append(delivery)
        recipients = tuple(filter(None, map(agents.get, batch.slots[:])))
        pins = tuple([_delivery(envelopes[index], False, False) for index in batch.pins[:]])
        if recipients and (deliveries or pins):
            yield Batch(
                recipients, tuple(deliveries), batch.remaining, batch.retry, pins, batch.begin_first
            )


def _delivery(
    envelope: delivery_pb2.Envelope | delivery_pb2.Delivery, is_steer: bool, redelivered: bool
) -> Delivery:
    message = envelope.message
    return Delivery(
        message.id, message, envelope.channel_name, envelope.topic_name, is_steer, redelivered
    )
