"""Finding one message, and the form in which messages are shown."""

import asyncio
from collections.abc import Mapping, Sequence

from compass.v1 import comms_pb2
from compass_client import Client, NotFound, asks_of, text_of
from compass_web.tools.results import Result, compact, excerpt, timestamp
from compass_web.tools.session import Session, Who

LISTED_CHARACTERS = 4_000
_PAGE = 200


def shown(
    message: comms_pb2.Message,
    authors: Mapping[str, Who],
    *,
    most: int = LISTED_CHARACTERS,
    offset: int = 0,
    **more: object,
) -> Result:
    author = authors.get(message.author_account_id, Who(message.author_handle, "UNKNOWN"))
    open_asks = [each for each in asks_of(message) if not each.answered]
    return {
        "id": message.id,
        "from": author.name,
        "fromType": author.type,
        "at": timestamp(message.at_unix_ms),
        **compact(
            **more,
            openAsks=[compact(id=each.ask_id, humanOnly=each.human_approval) for each in open_asks],
            answersAsk=next((each.ask_answer.ask.ask_id for each in message.blocks), ""),
        ),
        **excerpt("text", text_of(message), most, offset),
    }


async def authors_of(session: Session, messages: Sequence[comms_pb2.Message]) -> dict[str, Who]:
    return await session.who(message.author_account_id for message in messages)


async def topic_names(client: Client, messages: Sequence[comms_pb2.Message]) -> dict[str, str]:
    channel_ids = {message.channel_id for message in messages}
    lists = await asyncio.gather(
        *(client.list_topics(each, include_archived=True) for each in channel_ids)
    )
    return {topic.id: topic.name for topics in lists for topic in topics}


async def find_message(client: Client, channel: str, message_id: str) -> comms_pb2.Message:
    """The API reads by page, so this goes back through the channel as far as the message."""
    found = await client.get_channel(channel)
    # Refuses an id that is not in the channel, without reading the whole of it.
    await client.list_messages(found, limit=1, before=message_id)
    before = ""
    while messages := await client.list_messages(found, limit=_PAGE, before=before):
        for message in messages:
            if message.id == message_id.lower():
                return message
        before = messages[-1].id
    raise NotFound("The channel has no such message that you can read. Check both ids.")
