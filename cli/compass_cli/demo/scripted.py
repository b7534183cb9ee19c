"""An agent with no model behind it, which answers a person who addresses it."""

import asyncio
from collections.abc import Container
from itertools import chain

from compass.v1 import comms_pb2
from compass_client import Delivery, Turn, answers_of

_WORK_SECONDS = 2
_WORD_SECONDS = 0.06


async def handle(answered_ids: Container[str], turn: Turn) -> None:
    """`answered_ids` are the messages that have their replies in the history already."""
    await asyncio.sleep(_WORK_SECONDS)
    for delivery in turn.deliveries:
        message = delivery.message
        # An agent's home channel bears its name.
        is_addressed = delivery.is_steer or delivery.channel_name == turn.agent.handle
        is_from_person = message.author_kind == comms_pb2.AUTHOR_KIND_PERSON
        if is_addressed and is_from_person and message.id not in answered_ids:
            await _stream_reply(turn, delivery)


async def _stream_reply(turn: Turn, delivery: Delivery) -> None:
    text = "Got it. I am only a script, but a real agent would get your message just as I did."
    if answers := answers_of(delivery.message):
        text = f"Thank you. Going ahead with: {', '.join(chain(*answers.values()))}"
    words = text.split()
    reply = await turn.reply(delivery, words[0], streaming=True)
    for count in range(2, len(words) + 1):
        await asyncio.sleep(_WORD_SECONDS)
        await turn.agent.client.update_message(
            reply, " ".join(words[:count]), final=count == len(words)
        )
