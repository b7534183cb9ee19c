"""Who is in a channel."""

from typing import Any

from starlette.responses import Response

from compass.v1 import comms_pb2 as pb
from compass_web.console.names import kind_of, read_names
from compass_web.console.visit import Visit, action

_MEMBERS_SHOWN = 200


async def read_members(visit: Visit, channel: pb.Channel) -> dict[str, Any]:
    names, typed = await read_names(visit), visit.query("member").lower().lstrip("@")
    members = [(names.of(each), kind_of(each), each.id) for each in names.members(channel)]
    matching = [each for each in members if typed in each[0]]
    return {
        "members": matching[:_MEMBERS_SHOWN],
        "more_members": len(matching[_MEMBERS_SHOWN:]),
        "subscriber_ids": set(channel.subscriber_account_ids),
    }


async def _members(visit: Visit) -> Response:
    await visit.client.update_members(
        visit.path("id"),
        add=visit.fields("add"),
        subscribe=visit.fields("subscribe"),
        unsubscribe=visit.fields("unsubscribe"),
    )
    return visit.done()


ROUTES = [action("/channels/{id}/members", _members)]
