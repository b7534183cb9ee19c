"""Which mentions a page highlights: those that steered somebody."""

from collections.abc import Iterable
from dataclasses import dataclass

from compass.v1.comms_pb2 import Message
from compass_client import Client
from compass_core.rules.mentions import may_mention


@dataclass(frozen=True)
class Mentions:
    names_by_message: dict[str, frozenset[str]]
    # No event tells that a message has been routed, so the page reads itself again.
    are_pending: bool

    def of(self, message: Message) -> frozenset[str]:
        return self.names_by_message.get(message.id, frozenset())


async def read_mentions(client: Client, messages: Iterable[Message]) -> Mentions:
    # Routing also marks a reply as late.
    asked = [
        each
        for each in messages
        if each.reply_to_message_id or any(may_mention(block.text) for block in each.blocks)
    ]
    found = await client.list_resolved_mentions(asked) if asked else []
    return Mentions(
        {each.message_id: frozenset(each.names) for each in found},
        any(each.pending for each in found),
    )
