"""A channel's page."""

from contextlib import suppress

from starlette.responses import Response

from compass.v1 import comms_pb2 as pb
from compass_client import NotFound
from compass_web.console.names import is_dm, plain_name, read_names
from compass_web.console.pages.conversation.thread import read_conversation
from compass_web.console.visit import Visit, page


async def _may_join(visit: Visit, channel: pb.Channel) -> bool:
    if not (channel.private or channel.has_rules):
        return True
    with suppress(NotFound):
        return (await visit.client.get_channel_access(channel)).kept_by_caller
    return False


async def _channel(visit: Visit) -> Response:
    channel = await visit.client.get_channel(visit.path("id"))
    title = (await read_names(visit)).of_dm(channel) if is_dm(channel) else plain_name(channel)
    is_member = visit.me.id in channel.member_account_ids
    return visit.render(
        "channel.html",
        title=title,
        is_dm=is_dm(channel),
        queue=await visit.client.get_queue(channel) if channel.queue and is_member else None,
        may_join=not is_member and await _may_join(visit, channel),
        **await read_conversation(visit, channel),
    )


ROUTES = [page("/channels/{id}", _channel)]
