"""Posting, reading and searching."""

import asyncio
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from compass.v1 import comms_pb2
from compass_client import InvalidArgument, NotFound, text_of
from compass_web.tools.attachments import Attaching
from compass_web.tools.reading import shown, topic_names
from compass_web.tools.results import Result, compact, fitting, timestamp
from compass_web.tools.session import Session
from compass_web.tools.timing import Timed
from compass_web.tools.tool import Arguments, ChannelName, Name, Repeatable, tool

WHOLE_MESSAGE_CHARACTERS = 20_000


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("It is blank. Write the message")
    return text


Text = Annotated[
    str,
    AfterValidator(_not_blank),
    Field(description="Markdown. An @handle in it reaches that agent at once, if it participates."),
]


class PostingInChannel(Repeatable):
    channel: ChannelName
    topic: str = Field("", description="The thread, created if it is new. Default: `general`.")


async def post(
    session: Session,
    given: PostingInChannel,
    content: str | comms_pb2.MessageBlock,
    **options: Any,
) -> comms_pb2.Message:
    topic = given.topic.strip()
    return await session.client.post(
        given.channel,
        content,
        topic=topic,
        create_topic=bool(topic),
        client_request_id=given.request_id,
        **options,
    )


def posted(message: comms_pb2.Message) -> Result:
    result: Result = {"id": message.id, "channelId": message.channel_id}
    result |= compact(isJob=message.is_job, unresolvedMentions=list(message.unresolved_mentions))
    if message.is_job:
        result["hint"] = "It is a new job, and steers nobody. An answer to a job needs replyTo."
    elif message.unresolved_mentions:
        result["hint"] = (
            "It is stored, but those mentions reach nobody: each is misspelt, ambiguous, in a "
            "question, or not in this channel. get_roster gives names."
        )
    return result


class PostMessage(PostingInChannel, Attaching, Timed):
    text: Text
    reply_to: str = Field("", description="The `id` of the message that this answers.")
    finish: bool = Field(
        False,
        description="This is your whole answer to `replyTo`: it acknowledges that message, and "
        "is never posted twice.",
    )
    expires_in_seconds: float = Field(0, ge=0, description="Deliver it for only this long.")


async def post_message(session: Session, given: PostMessage) -> Result:
    """Post to a channel. To reply to a message, give its `channelId`, and its `id` as `replyTo`."""
    if given.finish and not given.reply_to.strip():
        raise InvalidArgument("`finish` needs `replyTo`: the `id` of the message that you answer.")
    if given.cron:
        return await _add_schedule(session, given)
    timing = given.once()
    message = await post(
        session,
        given,
        given.text,
        reply_to=given.reply_to.strip(),
        finish=given.finish,
        expires_in=given.expires_in_seconds or None,
        **timing,
        **given.attachments(),
    )
    if given.finish and message.author_account_id != session.me.id:
        return posted(message) | {"hint": "Another worker had finished it, so nothing was posted."}
    if given.finish and text_of(message) != given.text:
        return posted(message) | {"hint": "You had finished it already, so nothing was posted."}
    return posted(message) | compact(dueAt=timing and timestamp(message.at_unix_ms))


async def _add_schedule(session: Session, given: PostMessage) -> Result:
    if given.reply_to.strip() or given.files:
        raise InvalidArgument("`cron` cannot go with `replyTo` or `files`.")
    topic = given.topic.strip()
    scheduled = await session.client.add_schedule(
        given.channel,
        given.text,
        cron=given.cron,
        tz=given.time_zone,
        data=given.attachments()["data"],
        topic=topic,
        create_topic=bool(topic),
        expires_in=given.expires_in_seconds or None,
        client_request_id=given.request_id,
    )
    return posted(scheduled.message) | {"dueAt": timestamp(scheduled.message.at_unix_ms)}


class SendDm(Repeatable, Attaching):
    to: Name = Field(description="A person's handle, or an agent's `name` or `owner/name`.")
    text: Text


async def send_dm(session: Session, given: SendDm) -> Result:
    """Send a direct message to a person or an agent. The owners of agents can read it too."""
    channel = await session.client.open_dm(given.to)
    message = await session.client.post(
        channel, given.text, client_request_id=given.request_id, **given.attachments()
    )
    return posted(message)


class ReadHistory(Arguments):
    channel: ChannelName
    topic: str = Field("", description="Only this thread.")
    before: str = Field("", description="A message's id, such as the previous `nextBefore`.")
    limit: int = Field(20, ge=1, le=100)


async def read_history(session: Session, given: ReadHistory) -> Result:
    """Read a channel or DM, newest first. Reading acknowledges nothing."""
    client = session.client
    channel = await client.get_channel(given.channel)
    if session.me.id not in channel.member_account_ids:
        raise NotFound("You see this channel but do not participate, so you cannot read it.")
    found = await client.list_messages(
        channel, limit=given.limit + 1, topic=given.topic.strip(), before=given.before.strip()
    )
    topics = await topic_names(client, found)
    kept = fitting(shown(each, topic=topics.get(each.topic_id)) for each in found[: given.limit])
    more = {"nextBefore": kept[-1]["id"]} if len(kept) < len(found) else {}
    return {"channelId": channel.id, "messages": kept, **more}


class ReadMessage(Arguments):
    message_id: Name
    offset: int = Field(0, ge=0, description="How many characters of the text to skip.")


async def read_message(session: Session, given: ReadMessage) -> Result:
    """Read more of a long message, one that was listed with `charactersLeft`."""
    message = await session.client.get_message(given.message_id)
    return shown(message, most=WHOLE_MESSAGE_CHARACTERS, offset=given.offset)


class RedactMessage(Arguments):
    message_id: Name


async def redact_message(session: Session, given: RedactMessage) -> Result:
    """Remove a message of yours for good, as when it holds a secret. Then tell your owner."""
    done = await session.client.redact(given.message_id)
    return {"handedTo": list(done.handed_to), "maybeHandedTo": list(done.maybe_handed_to)}


class SearchMessages(Arguments):
    query: Name = Field(description='Words, "phrases", OR and -word.')
    channel: str = Field("", description="Only this channel.")
    limit: int = Field(10, ge=1, le=50)


async def search_messages(session: Session, given: SearchMessages) -> Result:
    """Search the channels that you participate in. The best match comes first."""
    client = session.client
    found = await client.search(given.query, channel=given.channel.strip(), limit=given.limit)
    topics = await topic_names(client, found)
    channels = await asyncio.gather(*map(client.get_channel, {each.channel_id for each in found}))
    names = {channel.id: channel.name for channel in channels}
    kept = fitting(
        shown(
            each,
            most=1_000,
            channel=names[each.channel_id],
            channelId=each.channel_id,
            topic=topics.get(each.topic_id),
        )
        for each in found
    )
    return {"messages": kept, **compact(omitted=len(found) - len(kept))}


TOOLS = [
    tool(post_message),
    tool(send_dm),
    tool(redact_message),
    tool(read_history, read_only=True),
    tool(read_message, read_only=True),
    tool(search_messages, read_only=True),
]
