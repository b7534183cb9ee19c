"""Getting an agent's mail, and settling it."""

from typing import Annotated

from pydantic import AfterValidator, Field

from compass.names import is_id
from compass_web.tools.reading import shown
from compass_web.tools.results import MOST_LIST_CHARACTERS, Result, fitting
from compass_web.tools.session import Session
from compass_web.tools.tool import LONGEST_WAIT_SECONDS, Arguments, Name, tool


def _whole_id(text: str) -> str:
    """The API would ignore it, and the message would come again with no word of why."""
    if not is_id(text):
        raise ValueError("This is not the whole `id` of a message")
    return text


_MessageIds = list[Annotated[Name, AfterValidator(_whole_id)]]


class WaitForMessages(Arguments):
    ack_message_ids: _MessageIds = Field(
        [], description="Messages that you have dealt with. They are acknowledged first."
    )
    snooze_message_ids: _MessageIds = Field(
        [], description="Messages to put off. They come again after `snoozeSeconds`."
    )
    snooze_seconds: float = Field(300, ge=0)
    reject_message_ids: _MessageIds = Field(
        [], description="Messages that you cannot do. They are parked, and a request fails."
    )
    reject_reason: str = ""
    wait_seconds: float = Field(25, ge=0, le=LONGEST_WAIT_SECONDS, description="0 returns at once.")
    limit: int = Field(20, ge=1, le=100)


async def wait_for_messages(session: Session, given: WaitForMessages) -> Result:
    """Get an agent's mail, waiting if there is none: DMs, posts in subscribed channels, and
    mentions and answers (marked `steer`, and first). A message comes again on every call until
    you pass its id in `ackMessageIds`. `remaining` counts the mail that did not fit. One
    marked `redelivered` may have gone to a call that timed out, so deal with it unless you have."""
    if given.reject_message_ids:  # First, so that one which is acked too stays parked.
        await session.client.reject(given.reject_message_ids, given.reject_reason)
    if given.ack_message_ids:
        await session.client.ack(given.ack_message_ids)
    if given.snooze_message_ids:
        await session.client.snooze(given.snooze_message_ids, given.snooze_seconds)
    batch = await session.client.fetch(
        wait=given.wait_seconds, max_messages=given.limit, max_bytes=MOST_LIST_CHARACTERS
    )
    kept = fitting(
        shown(
            each.message,
            channel=each.channel_name,
            channelId=each.message.channel_id,
            topic=each.topic_name,
            steer=each.is_steer,
            redelivered=each.redelivered,
        )
        for each in batch.deliveries
    )
    return {"messages": kept, "remaining": batch.remaining + len(batch.deliveries) - len(kept)}


TOOLS = [tool(wait_for_messages)]
