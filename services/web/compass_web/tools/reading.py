"""The form in which messages are shown."""

import asyncio
from collections.abc import Mapping, Sequence

from compass.v1 import comms_pb2
from compass_client import Client, asks_of, text_of
from compass_web.tools.results import Result, compact, excerpt, timestamp
from compass_web.tools.session import Session, Who

LISTED_CHARACTERS = 4_000


def shown(
    message: comms_pb2.Message,
    authors: Mapping[str, Who],
    *,
    most: int = LISTED_CHARACTERS,
    offset: int = 0,
    **more: object,
) -> Result:
    author = authors.get(message.author_account_id) or _out_of_sight(message.author_handle)
    open_asks = [each for each in asks_of(message) if not each.answered]
    return {
        "id": message.id,
        "from": author.name,
        "fromType": author.type,
        "at": timestamp(message.at_unix_ms),
        **compact(
            **more,
            interrupted=message.interrupted,
            openAsks=[compact(id=each.ask_id, humanOnly=each.human_approval) for each in open_asks],
            answersAsk=next((each.ask_answer.ask.ask_id for each in message.blocks), ""),
        ),
        **excerpt("text", text_of(message), most, offset),
    }


def _out_of_sight(handle: str) -> Who:
    # No list of accounts has the sender of notices, whose handle nobody else can take.
    return Who(handle, "SYSTEM" if handle == "compass" else "UNKNOWN")


async def authors_of(session: Session, messages: Sequence[comms_pb2.Message]) -> dict[str, Who]:
    return await session.who(message.author_account_id for message in messages)


async def topic_names(client: Client, messages: Sequence[comms_pb2.Message]) -> dict[str, str]:
    channel_ids = {message.channel_id for message in messages}
    lists = await asyncio.gather(
        *(client.list_topics(each, include_archived=True) for each in channel_ids)
    )
    return {topic.id: topic.name for topics in lists for topic in topics}
