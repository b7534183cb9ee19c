"""The form in which messages are shown."""

import asyncio
import re
from collections.abc import Sequence

from compass.names import author_name
from compass.v1 import comms_pb2
from compass_client import Client, asks_of, data_of, text_of
from compass_web.tools.results import Result, compact, encode, excerpt, timestamp

LISTED_CHARACTERS = 4_000
_LISTED_DATA_CHARACTERS = 4_000
# JSON may hold half of a surrogate pair as an escape, but the MCP SDK cannot send one as a value.
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
_AUTHOR_TYPES = {
    comms_pb2.AUTHOR_KIND_PERSON: "USER",
    comms_pb2.AUTHOR_KIND_AGENT: "AGENT",
    comms_pb2.AUTHOR_KIND_SERVICE: "SERVICE",
    comms_pb2.AUTHOR_KIND_SYSTEM: "SYSTEM",
}


def shown(
    message: comms_pb2.Message,
    *,
    most: int = LISTED_CHARACTERS,
    offset: int = 0,
    **more: object,
) -> Result:
    open_asks = [each for each in asks_of(message) if not each.answered]
    files = [block.file for block in message.blocks if block.HasField("file")]
    return {
        "id": message.id,
        "from": author_name(message),
        "fromType": _AUTHOR_TYPES.get(message.author_kind, "UNKNOWN"),
        "at": timestamp(message.at_unix_ms),
        **compact(
            **more,
            replyTo=message.reply_to_message_id,
            editOf=message.edited_message_id,
            files=[{"id": each.id, "name": each.name, "size": each.size} for each in files],
            isJob=message.is_job,
            isRequest=message.is_request,
            isAnswer=message.is_answer,
            late=message.late,
            reminder=message.reminder,
            deadline=message.deadline_unix_ms and timestamp(message.deadline_unix_ms),
            interrupted=message.interrupted,
            openAsks=[compact(id=each.ask_id, humanOnly=each.human_approval) for each in open_asks],
            answersAsk=next((each.ask_answer.ask.ask_id for each in message.blocks), ""),
        ),
        **_words_and_data(message, most, offset),
    }


def _words_and_data(message: comms_pb2.Message, most: int, offset: int) -> Result:
    """Data that cannot be shown as a value follows the text, and is paged with it."""
    text, data = text_of(message), "".join(block.data_json for block in message.blocks)
    if len(data) > _LISTED_DATA_CHARACTERS or _HALF_CHARACTER.search(encode(data_of(message))):
        return {**excerpt("text", f"{text}\n\n[Its data follows.]\n{data}", most, offset)}
    return {**excerpt("text", text, most, offset), **({"data": data_of(message)} if data else {})}


async def topic_names(client: Client, messages: Sequence[comms_pb2.Message]) -> dict[str, str]:
    channel_ids = {message.channel_id for message in messages}
    lists = await asyncio.gather(
        *(client.list_topics(each, include_archived=True) for each in channel_ids)
    )
    return {topic.id: topic.name for topics in lists for topic in topics}
