"""A channel's page."""

from starlette.responses import Response

from compass.v1 import comms_pb2 as pb
from compass_web.console.names import read_names
from compass_web.console.pages.conversation.thread import read_conversation
from compass_web.console.visit import Visit, page


async def _channel(visit: Visit) -> Response:
    channel = await visit.client.get_channel(visit.path("id"))
    is_dm = channel.kind != pb.CHANNEL_KIND_CHANNEL
    title = (await read_names(visit)).of_dm(channel) if is_dm else channel.name
    context = await read_conversation(visit, channel)
    return visit.render("channel.html", title=title, is_dm=is_dm, **context)


ROUTES = [page("/channels/{id}", _channel)]
