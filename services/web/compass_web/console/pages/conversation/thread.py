"""A channel's conversation, with its topics and pins."""

import asyncio
from typing import Any

from starlette.responses import Response

from compass.v1 import comms_pb2 as pb
from compass_client import NotFound
from compass_web.console.bands import membership
from compass_web.console.mentions import read_mentions
from compass_web.console.names import is_dm, read_names
from compass_web.console.pages.channels.members import read_members
from compass_web.console.pages.conversation.history import read_history
from compass_web.console.pages.conversation.posting import to_topic
from compass_web.console.pages.conversation.receipts import read_receipts
from compass_web.console.pages.conversation.standing import read_standings
from compass_web.console.visit import Visit, action


async def read_conversation(visit: Visit, channel: pb.Channel) -> dict[str, Any]:
    """What `conversation.html` shows of a channel."""
    joined = membership(channel, visit.me.id)
    context: dict[str, Any] = {"channel": channel, "membership": joined, "panel": ""}
    if joined == "none":
        return context
    topics = {
        each.id: each for each in await visit.client.list_topics(channel, include_archived=True)
    }
    # A topic that was merged away leaves its readers in the whole channel.
    topic = topics.get(visit.query("topic"))
    entries = sorted(channel.pinned_entries, key=lambda entry: entry.position)
    panel = visit.query("panel")
    shown_pins = entries if panel == "pins" else entries[:1]
    history = await read_history(visit, channel, topic.id if topic else "")
    pins = await asyncio.gather(*(visit.client.get_message(e.message_id) for e in shown_pins))
    context.update(
        topics=topics,
        topic=topic,
        panel=panel,
        history=history,
        pinned_ids={entry.message_id for entry in entries},
        pins=pins,
        mentions=await read_mentions(visit.client, [*history.messages, *pins]),
        standings=await read_standings(visit.client, history.messages),
        may_request=await _may_request(visit, channel),
        may_rename_topic=topic and await _may_change_topics(visit, channel),
    )
    if panel == "receipts":
        context["receipts"] = await read_receipts(visit, visit.query("message"))
    elif panel == "members":
        context.update(await read_members(visit, channel))
    return context


async def _may_request(visit: Visit, channel: pb.Channel) -> bool:
    """In a queue, or in the viewer's own DM with an agent, who brings its owner along."""
    if not is_dm(channel):
        return channel.queue
    return any(
        {visit.me.id, each.id, each.agent.owner_user_id} == set(channel.member_account_ids)
        for each in (await read_names(visit)).members(channel)
    )


async def _may_change_topics(visit: Visit, channel: pb.Channel) -> bool:
    if not (visit.is_admin or channel.owner_account_id in ("", visit.me.id)):
        return False
    if channel.private or channel.has_rules:
        return (await visit.client.get_channel_access(channel)).kept_by_caller
    return True


async def _rename_topic(visit: Visit) -> Response:
    channel_id, topic_id = visit.path("id"), visit.path("topic")
    topics = await visit.client.list_topics(channel_id, include_archived=True)
    if (topic := next((each for each in topics if each.id == topic_id), None)) is None:
        raise NotFound("This topic has been merged into another.")
    if name := visit.edits(name=topic.name).get("name"):
        topic = await visit.client.update_topic(channel_id, topic_id, name=name)
    return visit.done("Renamed.") if topic.id == topic_id else to_topic(topic.id)


async def _pins(visit: Visit) -> Response:
    if unpinned := visit.field("unpin"):
        await visit.client.unpin(visit.path("id"), unpinned)
    else:
        await visit.client.pin(visit.path("id"), visit.field("pin"))
    return visit.done()


ROUTES = [
    action("/channels/{id}/topics/{topic}", _rename_topic),
    action("/channels/{id}/pins", _pins),
]
