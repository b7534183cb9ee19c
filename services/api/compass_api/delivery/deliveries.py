"""An offer in the form that the unary RPCs return."""

from collections.abc import Iterator

from compass.v1 import delivery_pb2 as pb
from compass_core.mail.offers import NO_OFFER, Offer


def deliveries_of(offer: Offer, pins: Offer = NO_OFFER) -> Iterator[pb.Delivery]:
    for kind, part in (
        (pb.DELIVERY_KIND_STEER, offer.steers),
        (pb.DELIVERY_KIND_DELIVER, offer.delivers),
        (pb.DELIVERY_KIND_PIN, pins.delivers),
    ):
        for message in part.messages:
            (envelope,) = pb.ListenResponse.FromString(message.wire).envelopes
            yield pb.Delivery(
                message=envelope.message,
                kind=kind,
                redelivered=message.message_id in part.redelivered,
                channel_name=envelope.channel_name,
                topic_name=envelope.topic_name,
            )


def remaining_after(offer: Offer) -> int:
    return min(offer.remaining, 2**32 - 1)
