"""A channel's conversation, and posting to it."""

import asyncio
from typing import Any

from starlette.responses import JSONResponse, Response

from compass.v1 import comms_pb2 as pb
from compass_client import InvalidArgument
from compass_web.console.bands import membership
from compass_web.console.history import read_history
from compass_web.console.mentions import read_mentions
from compass_web.console.names import kind_of, read_names
from compass_web.console.pages.channels.members import read_members
from compass_web.console.pages.conversation.messages import read_receipts
from compass_web.console.visit import Visit, action, page

_MOST_WARNED_OF = 5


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
    context.update(
        topics=topics,
        topic=topic,
        panel=panel,
        history=await read_history(visit, channel, topic.id if topic else ""),
        pinned_ids={entry.message_id for entry in entries},
        pins=await asyncio.gather(*(visit.client.get_message(e.message_id) for e in shown_pins)),
    )
    shown = *context["history"].messages, *context["pins"]
    context["mentions"] = await read_mentions(visit.client, shown)
    if panel == "receipts":
        context["receipts"] = await read_receipts(visit, visit.query("message"))
    elif panel == "members":
        context.update(await read_members(visit, channel))
    return context


async def _mentionable(visit: Visit) -> Response:
    channel, names = await asyncio.gather(
        visit.client.get_channel(visit.path("id")), read_names(visit)
    )
    members = [each for each in names.members(channel) if each.id != visit.me.id]
    choices = [(names.of(each), each.agent.role or kind_of(each)) for each in members]
    return JSONResponse([*choices, ("agents", "every agent here")])


async def _post(visit: Visit) -> Response:
    if not visit.field("text").strip():
        raise InvalidArgument("The message is empty. Write something first.")
    message = await visit.client.post(
        visit.path("id"),
        visit.field("text"),
        topic=visit.field("topic").strip(),
        create_topic=bool(visit.field("topic").strip()),
        client_request_id=visit.field("request_id"),
    )
    if mentions := message.unresolved_mentions[:_MOST_WARNED_OF]:
        return visit.warn(
            f"Posted, but @{', @'.join(mentions)} steered nobody. Each must name one agent that is "
            "in this channel."
        )
    return visit.done()


async def _pins(visit: Visit) -> Response:
    if unpinned := visit.field("unpin"):
        await visit.client.unpin(visit.path("id"), unpinned)
    else:
        await visit.client.pin(visit.path("id"), visit.field("pin"))
    return visit.done()


ROUTES = [
    page("/channels/{id}/mentionable", _mentionable),
    action("/channels/{id}/messages", _post),
    action("/channels/{id}/pins", _pins),
]
