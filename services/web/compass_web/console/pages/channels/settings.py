"""A channel's settings: its name, place and policy, and archiving it."""

import asyncio

from starlette.responses import Response

from compass.v1 import comms_pb2 as pb
from compass.v1.channel_access_pb2 import ACCESS_LEVEL_DENY
from compass_client import InvalidArgument, NotFound
from compass_web.console.names import Names, as_name, is_dm, read_names
from compass_web.console.pages.channels.members import matching_members
from compass_web.console.pages.channels.rights import read_rights
from compass_web.console.pages.paging import sheet
from compass_web.console.visit import Visit, action, page


async def _read(visit: Visit) -> tuple[pb.Channel, Names]:
    return await asyncio.gather(visit.client.get_channel(visit.path("id")), read_names(visit))


def _stored(channel: pb.Channel, names: Names) -> dict[str, str]:
    """The settings as their fields hold them."""
    anchor, owner = map(names.accounts.get, (channel.parent_agent_id, channel.owner_account_id))
    return {
        "name": channel.name,
        "anchor": names.of(anchor) if anchor else "",
        "owner": names.of(owner) if owner else "",
        "subscription": "mandatory" if channel.mandatory_subscription else "optional",
    }


async def _show(visit: Visit) -> Response:
    channel, names = await _read(visit)
    if visit.me.id not in channel.member_account_ids:
        raise NotFound("Only its members see a channel's settings. Join it first.")
    return visit.render(
        "channels/settings.html",
        channel=channel,
        title=names.of_channel(channel),
        is_dm=is_dm(channel),
        stored=_stored(channel, names),
        deny=ACCESS_LEVEL_DENY,
        may=await read_rights(visit, names, channel),
        members=sheet(visit, matching_members(visit, names, channel)),
    )


async def _rename(visit: Visit) -> Response:
    channel = await visit.client.get_channel(visit.path("id"))
    if edits := visit.edits(as_name, name=channel.name):
        channel = await visit.client.update_channel(channel, name=edits["name"])
    return visit.done(f"It is named #{channel.name}.")


async def _move(visit: Visit) -> Response:
    channel, names = await _read(visit)
    if edits := visit.edits(as_name, anchor=_stored(channel, names)["anchor"]):
        anchor = edits["anchor"].strip()
        if channel.membership_mode and not anchor:
            raise InvalidArgument("This channel follows an agent's tree. Name one of your agents.")
        await visit.client.move_channel(channel, anchor=anchor)
    return visit.done("Saved.")


async def _set_policy(visit: Visit) -> Response:
    stored = _stored(*await _read(visit))
    if edits := visit.edits(as_name, owner=stored["owner"], subscription=stored["subscription"]):
        policy = stored | edits
        await visit.client.set_channel_policy(
            visit.path("id"),
            owner=policy["owner"].strip(),
            mandatory=policy["subscription"] == "mandatory",
        )
    return visit.done("Saved.")


async def _convert(visit: Visit) -> Response:
    channel = await visit.client.get_channel(visit.path("id"))
    if channel.membership_mode:
        await visit.client.convert_channel(channel)
    return visit.done("Its members no longer follow the tree.")


async def _archive(visit: Visit) -> Response:
    archived = visit.field("archived") == "yes"
    channel = await visit.client.update_channel(visit.path("id"), archived=archived)
    return visit.done(f"#{channel.name} is {'archived' if archived else 'back'}.")


ROUTES = [
    page("/channels/{id}/settings", _show),
    action("/channels/{id}/name", _rename),
    action("/channels/{id}/place", _move),
    action("/channels/{id}/policy", _set_policy),
    action("/channels/{id}/convert", _convert),
    action("/channels/{id}/archive", _archive),
]
