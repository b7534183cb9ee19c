"""Who is in a channel, and what each is delivered."""

from typing import Any

from starlette.responses import Response

from compass.names import fold
from compass.v1 import comms_pb2 as pb
from compass_client import InvalidArgument, NotFound
from compass_web.console.names import Names, kind_of, read_names
from compass_web.console.pages.channels.rights import read_rights, with_their_agents
from compass_web.console.pages.channels.typed_names import names_in
from compass_web.console.visit import Visit, action

_MEMBERS_SHOWN = 200


def matching_members(
    visit: Visit, names: Names, channel: pb.Channel
) -> list[tuple[str, str, pb.Account]]:
    """The name, kind and account of those that the page's filter leaves."""
    typed = fold(visit.query("member")).lstrip("@")
    members = [(names.of(each), kind_of(each), each) for each in names.members(channel)]
    return [each for each in members if typed in each[0]]


async def read_members(visit: Visit, channel: pb.Channel) -> dict[str, Any]:
    """What `panel_members.html` shows."""
    names = await read_names(visit)
    matching = matching_members(visit, names, channel)
    return {
        "members": matching[:_MEMBERS_SHOWN],
        "more_members": len(matching[_MEMBERS_SHOWN:]),
        "may": await read_rights(visit, names, channel),
    }


async def _update(visit: Visit) -> Response:
    await visit.client.update_members(
        visit.path("id"),
        add=visit.fields("add"),
        subscribe=visit.fields("subscribe"),
        unsubscribe=visit.fields("unsubscribe"),
    )
    return visit.done()


async def _add(visit: Visit) -> Response:
    if not (added := names_in(visit, "names")):
        raise InvalidArgument("Nobody is named. Type the name of a person or an agent.")
    await visit.client.update_members(
        visit.path("id"),
        add=added,
        subscribe=added if visit.field("subscribed") else (),
        convert_to=visit.field("channel_name"),
    )
    return visit.done("Added.")


async def _take_out(visit: Visit, member_id: str) -> None:
    """One that has gone already is no error, so a second try is harmless."""
    try:
        channel = await visit.client.get_channel(visit.path("id"))
    except NotFound:
        if member_id == visit.me.id:
            return
        raise
    names = await read_names(visit)
    if leaving := with_their_agents(names, channel, member_id):
        await visit.client.update_members(channel, remove=map(names.of, leaving))


async def _remove(visit: Visit) -> Response:
    await _take_out(visit, visit.field("member"))
    return visit.done("Removed.")


async def _leave(visit: Visit) -> Response:
    await _take_out(visit, visit.me.id)
    return visit.redirect("/channels")


ROUTES = [
    action("/channels/{id}/members", _update),
    action("/channels/{id}/members/add", _add),
    action("/channels/{id}/members/remove", _remove),
    action("/channels/{id}/leave", _leave),
]
